weft_tests(sm weft::sm)

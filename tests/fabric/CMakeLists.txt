weft_tests(fabric weft::fabric)

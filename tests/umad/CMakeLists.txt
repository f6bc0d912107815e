weft_tests(umad weft::umad)

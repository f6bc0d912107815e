weft_tests(mad weft::mad)

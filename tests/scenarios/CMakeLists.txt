weft_tests(scenarios weft::scenarios)

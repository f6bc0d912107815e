weft_tests(cm weft::cm weft::sim)

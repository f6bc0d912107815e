weft_tests(sim weft::sim)

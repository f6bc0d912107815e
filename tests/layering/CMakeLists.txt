weft_tests(layering)

weft_tests(dev)

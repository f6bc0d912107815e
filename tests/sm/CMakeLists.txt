weft_tests(sm weft::sm weft::hca_model)

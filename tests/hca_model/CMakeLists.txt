weft_tests(hca_model weft::hca_model)

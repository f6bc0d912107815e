weft_library(hca_model PUBLIC weft::fabric PRIVATE absl::inlined_vector)

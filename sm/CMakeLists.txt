weft_library(sm PUBLIC weft::mad absl::inlined_vector)

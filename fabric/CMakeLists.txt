weft_library(fabric PUBLIC absl::btree weft::mad weft::sim)

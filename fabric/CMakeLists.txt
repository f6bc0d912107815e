weft_library(fabric PUBLIC weft::mad weft::sim)

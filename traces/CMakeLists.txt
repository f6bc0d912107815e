weft_library(traces PUBLIC weft::mad)

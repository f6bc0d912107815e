weft_library(cm PUBLIC weft::mad)

add_subdirectory(preload)

weft_library(programs EXCEPT preload/ PUBLIC weft::hca_model weft::cm PRIVATE absl::time)

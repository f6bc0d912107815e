weft_library(test_support PUBLIC weft::mad weft::sim GTest::gmock)
set_source_files_properties(files.cc PROPERTIES COMPILE_DEFINITIONS
  "WEFT_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";WEFT_BINARY_DIR=\"${PROJECT_BINARY_DIR}\"")

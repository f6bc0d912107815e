weft_tests(scenarios weft::scenarios)
if(CMAKE_BUILD_TYPE STREQUAL "Debug")
  set_source_files_properties(data_test.cc PROPERTIES COMPILE_DEFINITIONS WEFT_SLOW_BUILD)
endif()

add_subdirectory(preload)

weft_library(programs EXCEPT preload/ PUBLIC weft::hca_model weft::cm PRIVATE absl::time)
target_compile_definitions(weft_programs PRIVATE
  WEFT_VERSION="${PROJECT_VERSION}" WEFT_VERSION_MAJOR=${PROJECT_VERSION_MAJOR}
  WEFT_VERSION_MINOR=${PROJECT_VERSION_MINOR} WEFT_VERSION_PATCH=${PROJECT_VERSION_PATCH})

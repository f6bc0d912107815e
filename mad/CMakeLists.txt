find_package(ZLIB REQUIRED)

weft_library(mad
  EXCEPT umad/
  PUBLIC absl::any_invocable absl::flat_hash_map absl::flat_hash_set absl::function_ref absl::span
         absl::status absl::statusor absl::str_format absl::strings
  PRIVATE absl::cleanup ZLIB::ZLIB)

add_subdirectory(umad)

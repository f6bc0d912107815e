find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

weft_library(cli
  EXCEPT main.cc
  PUBLIC weft::scenarios weft::umad
  PRIVATE absl::time nlohmann_json::nlohmann_json)

add_executable(weft main.cc)
target_compile_definitions(weft PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(weft PRIVATE weft::cli CLI11::CLI11)

find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

weft_library(cli
  EXCEPT main.cc .*flags.cc
  PUBLIC weft::programs weft::scenarios weft::umad
  PRIVATE absl::time nlohmann_json::nlohmann_json)
weft_page(cli check/page fabric_page_template.h kFabricPageTemplate
  fabric layout picture panels main)
# `weft console` is a client too.
target_sources(weft_cli PRIVATE ../programs/preload/connection.cc)

file(GLOB_RECURSE flags CONFIGURE_DEPENDS flags.cc)
add_executable(weft main.cc ${flags})
target_compile_definitions(weft PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_link_libraries(weft PRIVATE weft::cli CLI11::CLI11)
add_dependencies(weft weft_dropin)
# A run makes many small allocations. The sanitizers have an allocator of their own.
pkg_check_modules(TcMalloc IMPORTED_TARGET libtcmalloc_minimal)
if(TcMalloc_FOUND AND NOT WEFT_SANITIZE)
  target_link_libraries(weft PRIVATE PkgConfig::TcMalloc)
endif()

# `weft` finds the library at the same place in the build folder and in a prefix.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/weft)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/scenarios/library ${PROJECT_BINARY_DIR}/share/weft/library SYMBOLIC)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/scenarios/library DESTINATION share/weft)
# `weft guest` builds its driver for the kernel that it is given.
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/programs/guest ${PROJECT_BINARY_DIR}/share/weft/guest SYMBOLIC)
install(DIRECTORY ../programs/guest/boot ../programs/guest/driver DESTINATION share/weft/guest
        USE_SOURCE_PERMISSIONS PATTERN .clang-tidy EXCLUDE)

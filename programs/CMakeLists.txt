add_subdirectory(preload)

# A refusal names the system call.
find_file(WEFT_SYSTEM_CALLS NAMES asm/unistd_64.h asm-generic/unistd.h REQUIRED)
file(STRINGS ${WEFT_SYSTEM_CALLS} calls REGEX "^#define __NR_[a-z0-9_]+ [0-9]+$")
list(TRANSFORM calls REPLACE "#define __NR_(.+) (.+)" "{\\2, \"\\1\"},\n")
list(JOIN calls "" calls)
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/programs/time/system_call_names.inc CONTENT "${calls}")

pkg_check_modules(Dw REQUIRED IMPORTED_TARGET libdw)
weft_library(programs EXCEPT preload/ PUBLIC weft::hca_model weft::cm PRIVATE absl::time PkgConfig::Dw)
target_include_directories(weft_programs SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_compile_definitions(weft_programs PRIVATE
  WEFT_VERSION="${PROJECT_VERSION}" WEFT_VERSION_MAJOR=${PROJECT_VERSION_MAJOR}
  WEFT_VERSION_MINOR=${PROJECT_VERSION_MINOR} WEFT_VERSION_PATCH=${PROJECT_VERSION_PATCH})

pkg_check_modules(RdmaCore REQUIRED IMPORTED_TARGET GLOBAL libibumad libibverbs)

weft_library(umad
  PUBLIC weft::mad PkgConfig::RdmaCore
  PRIVATE absl::cleanup absl::hash)

# libibmad and libibverbs judge how link rates are encoded.
pkg_check_modules(rate_judges REQUIRED IMPORTED_TARGET libibmad libibverbs)

weft_tests(fabric weft::fabric PkgConfig::rate_judges)

# This program is itself a client, with the drop-in for its libibumad.
weft_tests(dropin weft_dropin)
add_dependencies(dropin_test weft)
find_library(SYSTEM_LIBIBUMAD ibumad REQUIRED)
target_compile_definitions(dropin_test PRIVATE WEFT_SYSTEM_LIBIBUMAD="${SYSTEM_LIBIBUMAD}")

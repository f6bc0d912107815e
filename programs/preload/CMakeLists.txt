# Stock programs load it, so it takes nothing of ours and never has sanitizers.
weft_sources(sources)
add_library(weft_dropin SHARED ${sources})
set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/libibumad.map)
set_target_properties(weft_dropin PROPERTIES
  OUTPUT_NAME ibumad SOVERSION 3 LINK_DEPENDS ${symbols}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/weft)
target_include_directories(weft_dropin PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(weft_dropin PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_compile_options(weft_dropin PRIVATE -fno-sanitize=all
  $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize-coverage=inline-8bit-counters,pc-table>)
target_link_options(weft_dropin PRIVATE
  -fno-sanitize=all LINKER:--version-script=${symbols} LINKER:--no-undefined LINKER:-Bsymbolic)
install(TARGETS weft_dropin LIBRARY DESTINATION lib/weft NAMELINK_SKIP)

# Stock programs load these, so they take nothing of ours and never have sanitizers.
function(weft_preloaded_library name)
  add_library(${name} SHARED ${ARGN})
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/weft)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${name} PRIVATE -fno-sanitize=all
    $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize-coverage=inline-8bit-counters,pc-table>)
  target_link_options(${name} PRIVATE -fno-sanitize=all LINKER:--no-undefined LINKER:-Bsymbolic)
  install(TARGETS ${name} LIBRARY DESTINATION lib/weft NAMELINK_SKIP)
endfunction()

# libibumad.so.3, in place of the machine's.
weft_sources(sources rdma/ time/)
weft_preloaded_library(weft_dropin ${sources})
set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/libibumad.map)
set_target_properties(weft_dropin PROPERTIES OUTPUT_NAME ibumad SOVERSION 3 LINK_DEPENDS ${symbols})
target_compile_definitions(weft_dropin PRIVATE WEFT_VERSION="${PROJECT_VERSION}")
target_link_options(weft_dropin PRIVATE LINKER:--version-script=${symbols})

# libweft-rdma.so, beneath the machine's libibverbs and librdmacm. It comes first into every process,
# so it must not bring the machine's libstdc++ to a program that has a newer one of its own.
file(GLOB sources CONFIGURE_DEPENDS rdma/*.cc)
weft_preloaded_library(weft_rdma connection.cc ${sources})
set(symbols ${CMAKE_CURRENT_SOURCE_DIR}/rdma/exports.map)
set_target_properties(weft_rdma PROPERTIES
  OUTPUT_NAME weft-rdma CXX_VISIBILITY_PRESET hidden UNITY_BUILD OFF LINK_DEPENDS ${symbols})
target_compile_options(weft_rdma PRIVATE -fno-exceptions -U_FORTIFY_SOURCE)
target_link_options(weft_rdma PRIVATE -static-libstdc++
  LINKER:--exclude-libs,ALL LINKER:--gc-sections LINKER:--as-needed LINKER:--version-script=${symbols})
add_dependencies(weft_dropin weft_rdma)

# libweft-time.so, which holds a program in virtual time. It starts before libc does.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  file(GLOB sources CONFIGURE_DEPENDS time/*.cc)
  weft_preloaded_library(weft_time ${sources})
  set_target_properties(weft_time PROPERTIES OUTPUT_NAME weft-time CXX_VISIBILITY_PRESET hidden)
  target_compile_options(weft_time PRIVATE
    -fno-exceptions -fno-stack-protector -U_FORTIFY_SOURCE -U_GLIBCXX_ASSERTIONS)
  target_link_options(weft_time PRIVATE -static-libgcc LINKER:--exclude-libs,ALL LINKER:--as-needed
    LINKER:-z,initfirst LINKER:-z,now LINKER:--version-script=${symbols})
  add_dependencies(weft_dropin weft_time)
endif()

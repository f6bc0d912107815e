# Built by `./dev bench` alone. The lint build lists it for clang-tidy.
find_package(benchmark QUIET)
if(benchmark_FOUND)
  add_executable(inner_loops EXCLUDE_FROM_ALL inner_loops.cc)
  target_compile_options(inner_loops PRIVATE -O2)
  target_link_libraries(inner_loops PRIVATE weft::sm weft::hca_model benchmark::benchmark_main)
endif()

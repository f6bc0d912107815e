# Five rdma_cm programs, each with one bug for `weft explore` to find. They need only librdmacm.
cmake_minimum_required(VERSION 3.25)
project(weft_example_programs LANGUAGES CXX)

foreach(name event_order reconnect thread_race missing_timeout buffer_reuse)
  add_executable(${name} ${name}.cc)
  target_compile_features(${name} PRIVATE cxx_std_20)
  target_compile_options(${name} PRIVATE -g -UNDEBUG)
  target_link_libraries(${name} PRIVATE rdmacm ibverbs)
endforeach()

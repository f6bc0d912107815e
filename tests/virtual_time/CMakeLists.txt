# Programs under test are other people's, so none has our sanitizers. One has its own.
set_directory_properties(PROPERTIES COMPILE_OPTIONS "" LINK_OPTIONS "")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/test_programs)
add_subdirectory(${PROJECT_SOURCE_DIR}/examples/programs examples)
add_executable(probe probe.cc)
add_executable(overrun overrun.cc)
target_compile_options(overrun PRIVATE -O0 -g -fsanitize=address)
target_link_options(overrun PRIVATE -fsanitize=address)

# A search makes the same calls as the other tests do, many times over.
set(names emulation statements stock)
if(NOT WEFT_SANITIZE)
  list(APPEND names search)
endif()
foreach(name IN LISTS names)
  add_test(NAME virtual_time.${name} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(virtual_time.${name} PROPERTIES TIMEOUT 600 COST 10 ENVIRONMENT WEFT_BUILD=${CMAKE_BINARY_DIR})
endforeach()

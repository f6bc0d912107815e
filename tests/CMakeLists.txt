find_package(GTest REQUIRED)
include(GoogleTest)

# Optimising test bodies costs more time than it saves.
add_compile_options(-O0)

if(WEFT_PRECOMPILE)
  add_library(weft_precompiled_tests OBJECT ${PROJECT_BINARY_DIR}/precompiled.cc)
  get_target_property(headers weft_precompiled PRECOMPILE_HEADERS)
  target_precompile_headers(weft_precompiled_tests PRIVATE ${headers} <gmock/gmock.h> <gtest/gtest.h>)
  target_link_libraries(weft_precompiled_tests PRIVATE GTest::gmock)
endif()

add_subdirectory(support)

# The current folder as the test program NAME_test, linked with the libraries ARGN.
function(weft_tests name)
  weft_sources(sources)
  add_executable(${name}_test ${sources})
  target_link_libraries(${name}_test PRIVATE ${ARGN} weft::test_support GTest::gmock_main)
  if(WEFT_PRECOMPILE)
    target_precompile_headers(${name}_test REUSE_FROM weft_precompiled_tests)
  endif()
  gtest_discover_tests(${name}_test TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
                       DISCOVERY_TIMEOUT 60 PROPERTIES TIMEOUT 600)
endfunction()

file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
list(TRANSFORM folders REPLACE /CMakeLists.txt "")
list(REMOVE_ITEM folders support)
foreach(folder IN LISTS folders)
  add_subdirectory(${folder})
endforeach()

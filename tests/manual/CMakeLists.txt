# Weft as its users meet it. These run other programs, which a sanitizer would add nothing to; but
# only its build has the fuzzers, which the docs show too.
if(NOT WEFT_SANITIZE)
  set(names docs fabric_page install page shell)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  set(names shell)
endif()
foreach(name IN LISTS names)
  add_test(NAME manual.${name} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(manual.${name} PROPERTIES TIMEOUT 600 COST 60 ENVIRONMENT WEFT_BUILD=${PROJECT_BINARY_DIR})
  if(NOT name STREQUAL docs)
    set_tests_properties(manual.${name} PROPERTIES LABELS slow)
  endif()
endforeach()

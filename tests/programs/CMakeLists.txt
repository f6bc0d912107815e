# Debian's verbs and rdma_cm programs on the fabric. The server is what a sanitizer can judge, and the
# first two show it all that the others do.
set(names stock faults)
if(NOT WEFT_SANITIZE)
  list(APPEND names pyverbs middleware)
endif()
foreach(name IN LISTS names)
  add_test(NAME programs.${name} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
  set_tests_properties(programs.${name} PROPERTIES TIMEOUT 600 COST 20 ENVIRONMENT WEFT_BUILD=${PROJECT_BINARY_DIR})
  if(NOT name STREQUAL stock)
    set_tests_properties(programs.${name} PROPERTIES LABELS slow)
  endif()
endforeach()

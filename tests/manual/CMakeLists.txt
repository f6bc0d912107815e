# Weft as its users meet it. These run other programs, which a sanitizer would add nothing to.
if(NOT WEFT_SANITIZE)
  foreach(name docs install page)
    add_test(NAME manual.${name} COMMAND /usr/bin/python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/${name}_test.py)
    set_tests_properties(manual.${name} PROPERTIES TIMEOUT 600 COST 60 ENVIRONMENT WEFT_BUILD=${PROJECT_BINARY_DIR})
  endforeach()
endif()

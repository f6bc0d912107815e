# Emulation without KVM is slow enough as it is, so the sanitizer build leaves these tests out.
if(NOT WEFT_SANITIZE)
  add_test(NAME interop.LinuxCm
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/linux_cm_test.py $<TARGET_FILE:weft>)
  set_tests_properties(interop.LinuxCm PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77 COST 150 LABELS slow)
  foreach(part Management Data)
    add_test(NAME interop.LinuxNode.${part}
             COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/linux_node_test.py $<TARGET_FILE:weft> ${part})
    set_tests_properties(interop.LinuxNode.${part} PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77 COST 150 LABELS slow)
  endforeach()
endif()

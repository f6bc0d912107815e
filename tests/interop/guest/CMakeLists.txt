# Emulation without KVM is slow enough as it is, so the sanitizer build leaves this test out.
if(NOT WEFT_SANITIZE)
  add_test(NAME interop.LinuxCm
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/linux_cm_test.py $<TARGET_FILE:weft>)
  set_tests_properties(interop.LinuxCm PROPERTIES TIMEOUT 900 SKIP_RETURN_CODE 77 COST 150 LABELS slow)
endif()

# No test by itself: the tests in interop/ run it with a stand-in behind libibumad.
add_executable(umad_contract umad_backend.cc ../hca_model/transport_contract.cc)
target_link_libraries(umad_contract PRIVATE weft::umad weft::test_support GTest::gmock_main)
if(WEFT_PRECOMPILE)
  target_precompile_headers(umad_contract REUSE_FROM weft_precompiled_tests)
endif()

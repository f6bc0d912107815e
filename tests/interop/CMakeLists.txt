pkg_check_modules(IbMad REQUIRED IMPORTED_TARGET libibmad)
pkg_check_modules(Pcap REQUIRED IMPORTED_TARGET libpcap)
# OpenSM's headers name each other from within this folder.
find_path(OPENSM_INCLUDE_DIR iba/ib_types.h PATH_SUFFIXES infiniband REQUIRED)

weft_tests(interop weft::traces weft::sim PkgConfig::IbMad PkgConfig::Pcap)
target_include_directories(interop_test SYSTEM PRIVATE ${OPENSM_INCLUDE_DIR})
# They also define macros that would break the other files of a unity build.
set_source_files_properties(opensm_types_test.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

target_link_libraries(interop_test PRIVATE weft::fabric)
add_dependencies(interop_test weft umad_contract sa_replay)

add_subdirectory(guest)

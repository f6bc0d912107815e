# What `cmake --install` and CPack deliver, beyond the targets that install themselves.
include(CMakePackageConfigHelpers)

# Each of these is a promise to keep it working, so only what the fixture needs is here.
foreach(header
    cm/connection_manager.h cm/endpoint.h cm/id.h cm/protocol.h
    fixture/fabric_test.h fixture/search.h fixture/simulation.h
    mad/address.h mad/agent.h mad/env.h mad/events.h mad/ids.h mad/sa_client.h mad/transport.h mad/verbs.h
    mad/support/handle.h mad/support/strong_int.h mad/support/time.h
    mad/wire/cm_messages.h mad/wire/common_attributes.h mad/wire/field.h mad/wire/mad.h
    mad/wire/sa_records.h mad/wire/smp_attributes.h
    sm/routing/engine.h)
  get_filename_component(folder ${header} DIRECTORY)
  install(FILES ../${header} DESTINATION include/weft/${folder})
endforeach()

foreach(name mad umad sim cm sm fabric hca_model programs traces trace_proto scenarios scenario_proto verdict_proto fixture)
  set_target_properties(weft_${name} PROPERTIES EXPORT_NAME ${name})
  install(TARGETS weft_${name} EXPORT weft ARCHIVE DESTINATION lib/weft INCLUDES DESTINATION include/weft)
endforeach()
target_compile_features(weft_mad INTERFACE cxx_std_20)
install(TARGETS weft EXPORT weft)
install(EXPORT weft NAMESPACE weft:: FILE weft-targets.cmake DESTINATION lib/cmake/weft)

set(MODULE_FOLDER lib/weft)
configure_package_config_file(weft-config.cmake.in weft-config.cmake
  INSTALL_DESTINATION lib/cmake/weft PATH_VARS MODULE_FOLDER NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO)
write_basic_package_version_file(weft-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/weft-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/weft-config-version.cmake
        DESTINATION lib/cmake/weft)

install(FILES weft.1 DESTINATION share/man/man1)
install(FILES completion.sh DESTINATION share/bash-completion/completions RENAME weft)
install(FILES weft-sm.service DESTINATION lib/systemd/system)
install(PROGRAMS explore-on-slurm.sh DESTINATION share/weft)
install(FILES ../README.md ../CHANGELOG.md DESTINATION share/doc/weft)
install(DIRECTORY ../docs ../examples DESTINATION share/doc/weft)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The Weft project")
set(CPACK_PACKAGE_DESCRIPTION
  "Replays races of InfiniBand's Communication Manager and Subnet Manager on a\nsimulated fabric, and runs the same code on real ports.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The drop-in has the real library's name, which hides that need from dpkg-shlibdeps. libibverbs
# loads its provider by name.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libibumad3, ibverbs-providers")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ibverbs-utils, infiniband-diags, rdmacm-utils")
# For `weft guest`, and for find_package(weft).
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "busybox-static, cpio, kmod, linux-headers-amd64, make, qemu-system-x86, xz-utils, \
cmake, g++, pkg-config, libabsl-dev, libdw-dev, libgtest-dev, libibumad-dev, \
libibverbs-dev, libpcap0.8-dev, libprotobuf-dev, libxxhash-dev, zlib1g-dev")
include(CPack)

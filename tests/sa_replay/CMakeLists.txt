# The differential test of the SA, in tests/interop, runs this on the drop-in.
add_executable(sa_replay sa_replay.cc)
target_link_libraries(sa_replay PRIVATE PkgConfig::RdmaCore)
target_include_directories(sa_replay PRIVATE ${PROJECT_SOURCE_DIR})

weft_library(sim
  EXCEPT module/
  PUBLIC absl::any_invocable absl::flat_hash_map absl::inlined_vector absl::int128 absl::node_hash_map
    absl::span absl::statusor absl::strings
  PRIVATE ${CMAKE_DL_LIBS})

# SimGrid is loaded at a process's first flow: linking it would slow the start of every command.
pkg_check_modules(SIMGRID REQUIRED IMPORTED_TARGET simgrid)
# Other versions build routing zones by other calls.
if(SIMGRID_VERSION VERSION_LESS 3.32 OR SIMGRID_VERSION VERSION_GREATER_EQUAL 3.37)
  message(FATAL_ERROR "Weft builds with SimGrid 3.32 to 3.36, but found ${SIMGRID_VERSION}. "
    "Install one of those, and put the folder of its simgrid.pc in PKG_CONFIG_PATH.")
endif()
add_library(weft_simgrid MODULE module/simgrid_engine.cc module/solve_schedule.cc)
target_include_directories(weft_simgrid PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_simgrid PRIVATE PkgConfig::SIMGRID)
set_target_properties(weft_simgrid PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(weft_sim weft_simgrid)
install(TARGETS weft_simgrid LIBRARY DESTINATION lib/weft)
set_source_files_properties(sharing_engine.cc PROPERTIES
  COMPILE_DEFINITIONS WEFT_BUILD_DIR="${PROJECT_BINARY_DIR}" SKIP_PRECOMPILE_HEADERS ON)

weft_library(sim
  EXCEPT module/
  PUBLIC absl::any_invocable absl::span absl::statusor absl::strings
  PRIVATE ${CMAKE_DL_LIBS})

# SimGrid is loaded at a process's first flow: linking it would slow the start of every command.
pkg_check_modules(SIMGRID REQUIRED IMPORTED_TARGET simgrid)
add_library(weft_simgrid MODULE module/simgrid_engine.cc)
target_include_directories(weft_simgrid PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(weft_simgrid PRIVATE PkgConfig::SIMGRID)
set_target_properties(weft_simgrid PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
add_dependencies(weft_sim weft_simgrid)
install(TARGETS weft_simgrid LIBRARY DESTINATION lib/weft)
set_source_files_properties(sharing_engine.cc PROPERTIES
  COMPILE_DEFINITIONS WEFT_BUILD_DIR="${PROJECT_BINARY_DIR}" SKIP_PRECOMPILE_HEADERS ON)

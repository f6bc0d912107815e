cmake_minimum_required(VERSION 3.25)
project(weft VERSION 0.1.0 DESCRIPTION "A deterministic InfiniBand fabric simulator" LANGUAGES CXX)

option(WEFT_WERROR "Treat compiler warnings as errors" OFF)
option(WEFT_SANITIZE "Build with ASan and UBSan" OFF)
option(WEFT_PRECOMPILE "Precompile the standard library and Abseil headers" OFF)
option(BUILD_TESTING "Build the tests" ON)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_package(absl REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Protobuf REQUIRED)

find_program(WEFT_CCACHE ccache)
if(WEFT_CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${WEFT_CCACHE})
endif()
include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold WEFT_HAS_MOLD)
if(WEFT_HAS_MOLD)
  # If it forks, it ends before its child has closed the program, which then cannot be started.
  add_link_options(-fuse-ld=mold LINKER:--no-fork)
endif()

add_compile_options(
  -Wall -Wextra -Wshadow -Wnon-virtual-dtor -Woverloaded-virtual -Wimplicit-fallthrough
  -Wno-missing-field-initializers  # Designated initialisers leave fields at their defaults.
  -ffp-contract=off                # Fused arithmetic would round differently between machines.
  $<$<BOOL:${WEFT_WERROR}>:-Werror>)
# GCC would copy and clear a MAD with `rep movs` and `rep stos`, which are slow to start.
include(CheckCXXCompilerFlag)
set(by_vectors vector_loop:512:noalign,libcall:-1:noalign)
check_cxx_compiler_flag(-mmemcpy-strategy=${by_vectors} WEFT_HAS_MEMCPY_STRATEGY)
if(WEFT_HAS_MEMCPY_STRATEGY AND NOT WEFT_SANITIZE)
  add_compile_options(-mmemcpy-strategy=${by_vectors} -mmemset-strategy=${by_vectors})
endif()
if(WEFT_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS WEFT_SANITIZE)
  add_link_options(-fsanitize=address,undefined)
  # One unit a target, since each unit pays again to instrument the templates that it uses.
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
  if(CMAKE_CXX_COMPILER_ID STREQUAL Clang)
    # What libFuzzer steers by. Tracing comparisons too would make every test much slower.
    add_compile_options(-fsanitize-coverage=inline-8bit-counters,pc-table)
  endif()
endif()

if(WEFT_PRECOMPILE)
  file(CONFIGURE OUTPUT precompiled.cc CONTENT "")
  add_library(weft_precompiled OBJECT ${PROJECT_BINARY_DIR}/precompiled.cc)
  target_precompile_headers(weft_precompiled PRIVATE
    <algorithm> <chrono> <deque> <filesystem> <functional> <map> <memory> <optional> <set>
    <sstream> <string> <variant> <vector> <absl/container/flat_hash_map.h>
    <absl/container/flat_hash_set.h> <absl/functional/any_invocable.h> <absl/status/statusor.h>
    <absl/strings/str_cat.h> <absl/strings/str_format.h> <absl/strings/str_join.h>
    <absl/strings/str_split.h> <absl/types/span.h>)
endif()

# A file that a mutant patches stays out of the unity files, so that each mutant costs one small
# compilation.
set(WEFT_MUTATED_SOURCES)
file(GLOB patches CONFIGURE_DEPENDS tests/mutants/*.patch)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${patches})
foreach(patch IN LISTS patches)
  file(STRINGS ${patch} lines REGEX "^[+][+][+] b/")
  list(TRANSFORM lines REPLACE "^[+]+ b/([^\t]*).*" "${PROJECT_SOURCE_DIR}/\\1")
  list(APPEND WEFT_MUTATED_SOURCES ${lines})
endforeach()

# Sets `result` to the sources under the current folder, but for those in the subfolders ARGN.
function(weft_sources result)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cc)
  foreach(excluded IN LISTS ARGN)
    list(FILTER sources EXCLUDE REGEX "^${excluded}")
  endforeach()
  set_source_files_properties(${WEFT_MUTATED_SOURCES} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

# The current folder as the library weft::NAME.
function(weft_library name)
  cmake_parse_arguments(ARG "" "" "PUBLIC;PRIVATE;EXCEPT" ${ARGN})
  weft_sources(sources ${ARG_EXCEPT})
  add_library(weft_${name} STATIC ${sources})
  add_library(weft::${name} ALIAS weft_${name})
  target_include_directories(weft_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
  target_link_libraries(weft_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
  if(WEFT_PRECOMPILE)
    target_precompile_headers(weft_${name} REUSE_FROM weft_precompiled)
  endif()
endfunction()

# Every generated header: all that clang-tidy needs to be built.
add_custom_target(weft_generated)

# The code for `schema`, a .proto file in the current folder, as the library weft::NAME. Its header
# is included as "FOLDER/SCHEMA.pb.h", and counts as a system header: it is not ours to lint.
function(weft_proto name schema)
  set(generated ${PROJECT_BINARY_DIR}/generated)
  file(MAKE_DIRECTORY ${generated})
  file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/${schema})
  string(REGEX REPLACE "\\.proto$" ".pb" stem ${generated}/${path})
  add_custom_command(OUTPUT ${stem}.cc ${stem}.h DEPENDS ${schema} VERBATIM
    COMMAND protobuf::protoc --cpp_out=${generated} -I${PROJECT_SOURCE_DIR}
            ${PROJECT_SOURCE_DIR}/${path})
  add_custom_target(weft_${name}_code DEPENDS ${stem}.h)
  add_dependencies(weft_generated weft_${name}_code)
  add_library(weft_${name} STATIC ${stem}.cc)
  add_dependencies(weft_${name} weft_${name}_code)
  add_library(weft::${name} ALIAS weft_${name})
  target_include_directories(weft_${name} SYSTEM PUBLIC $<BUILD_INTERFACE:${generated}>)
  target_link_libraries(weft_${name} PUBLIC protobuf::libprotobuf)
endfunction()

# Puts FOLDER/page.css and the scripts ARGN into FOLDER/page.html, and that into `constant` of a
# header, which the library weft::NAME includes as "NAME/HEADER".
function(weft_page name folder header constant)
  list(TRANSFORM ARGN REPLACE "(.+)" "${folder}/\\1.js" OUTPUT_VARIABLE scripts)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS
    ${folder}/page.html ${folder}/page.css ${scripts})
  file(READ ${folder}/page.css STYLE)
  set(SCRIPT)
  foreach(script IN LISTS scripts)
    file(READ ${script} text)
    string(APPEND SCRIPT "${text}")
  endforeach()
  file(READ ${folder}/page.html page)
  string(CONFIGURE "${page}" PAGE @ONLY)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/generated/${name}/${header} @ONLY CONTENT
    "#pragma once\ninline constexpr char ${constant}[] = R\"weft_page(@PAGE@)weft_page\";\n")
  target_include_directories(weft_${name} SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
endfunction()

foreach(folder mad sim cm sm fabric hca_model programs traces scenarios fixture cli packaging)
  add_subdirectory(${folder})
endforeach()

# Instrumented code takes three times as long to compile when it is optimised, which pays only
# where the tests spend their time.
if(WEFT_SANITIZE)
  foreach(name mad sim cm sm fabric hca_model traces scenarios)
    target_compile_options(weft_${name} PRIVATE -O1)
  endforeach()
  # As one unit, it would keep one core busy long after the other had finished.
  set_target_properties(weft_scenarios PROPERTIES UNITY_BUILD_BATCH_SIZE 72)
endif()

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()

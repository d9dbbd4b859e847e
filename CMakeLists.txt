cmake_minimum_required(VERSION 3.20)
project(baton VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Upgrades Kubernetes operators so that two versions never fight")

option(BATON_WERROR "Treat warnings as errors" OFF)
option(BUILD_TESTING "Build the unit tests (needs cmocka)" OFF)
option(BATON_FUZZ "Build the fuzz targets (needs clang)" OFF)
set(BATON_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

add_compile_options(-Wall -Wextra -Wshadow -Wvla -Wformat=2 -Wstrict-prototypes
                    -Wmissing-prototypes -fstack-protector-strong)
add_compile_definitions(_GNU_SOURCE BATON_VERSION="${PROJECT_VERSION}")
add_link_options(-pie LINKER:-z,relro,-z,now)
if(BATON_WERROR)
  add_compile_options(-Werror)
endif()
if(BATON_SANITIZE)
  add_compile_options(-fsanitize=${BATON_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${BATON_SANITIZE})
else()
  add_compile_options($<$<NOT:$<CONFIG:Debug>>:-U_FORTIFY_SOURCE>
                      $<$<NOT:$<CONFIG:Debug>>:-D_FORTIFY_SOURCE=2>)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBS REQUIRED IMPORTED_TARGET libcurl>=7.80 libevent_core>=2.1.12 libevent_extra
                  libevent_openssl libnghttp2 openssl>=3 jansson>=2.14 yaml-0.1)

# embed_files(TABLE FOLDER GLOB...) writes TABLE.c, a table of base/embedded.h with those files.
function(embed_files table folder)
  list(TRANSFORM ARGN PREPEND ${folder}/)
  file(GLOB files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/${folder} ${ARGN})
  set(entries "")
  foreach(name ${files})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${name})
    file(READ ${folder}/${name} bytes HEX)
    string(REGEX REPLACE "(..)" "\\\\x\\1" bytes "${bytes}")
    string(APPEND entries "    { \"${name}\", \"${bytes}\" },\n")
  endforeach()
  file(CONFIGURE OUTPUT ${table}.c CONTENT [[
#include "base/embedded.h"
const struct embedded_file @table@[] = {
@entries@    { 0 },
};
]] @ONLY)
endfunction()
embed_files(deploy_files deploy *.yaml agent/*.yaml crds/*.yaml rbac/*.yaml)
embed_files(profile_files profiles *.yaml)

# Everything but main(), for the program and the tests to link.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/cli/main\\.c$")
add_library(baton-core STATIC ${sources} ${PROJECT_BINARY_DIR}/deploy_files.c
                              ${PROJECT_BINARY_DIR}/profile_files.c)
target_include_directories(baton-core PUBLIC include src)
target_link_libraries(baton-core PUBLIC PkgConfig::LIBS Threads::Threads m)

add_executable(baton src/cli/main.c)
target_link_libraries(baton PRIVATE baton-core)
add_custom_command(TARGET baton POST_BUILD
                   COMMAND ${CMAKE_COMMAND} -E create_symlink baton kubectl-baton)

# libbaton. Only what the public headers declare is visible, and only what that needs is linked.
set(library_sources src/handoff/ownership.c src/gate/library.c src/gate/library_options.c)
add_library(baton-library SHARED ${library_sources})
set_target_properties(baton-library PROPERTIES OUTPUT_NAME baton VERSION ${PROJECT_VERSION}
                                               SOVERSION 0 EXPORT_NAME baton)
target_include_directories(baton-library PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(baton-library PRIVATE baton-core)
set(symbol_versions ${PROJECT_SOURCE_DIR}/packaging/libbaton.map)
set_target_properties(baton-library PROPERTIES LINK_DEPENDS ${symbol_versions})
# It stays loaded, as jansson and libcurl keep pointers to its allocation functions.
target_link_options(baton-library PRIVATE LINKER:--as-needed LINKER:-z,nodelete
                    LINKER:--version-script=${symbol_versions})

include(packaging/install.cmake)

file(GLOB fuzz_targets CONFIGURE_DEPENDS tests/fuzz/*.c)
if(BATON_FUZZ)
  foreach(source ${fuzz_targets})
    get_filename_component(name ${source} NAME_WE)
    add_executable(fuzz_${name} ${source})
    target_link_libraries(fuzz_${name} PRIVATE baton-core)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  endforeach()
endif()

if(BUILD_TESTING)
  # Compiled with the tests too, so that they are linted.
  add_library(fuzz-objects OBJECT ${fuzz_targets})
  target_link_libraries(fuzz-objects PRIVATE baton-core)

  add_executable(reconcile examples/reconcile.c)
  target_link_libraries(reconcile PRIVATE baton-library)

  # ThreadSanitizer needs all of the code built for it, and mixes with no other sanitizer.
  set(threaded_sources ${sources})
  list(FILTER threaded_sources INCLUDE REGEX
       "/src/(base/|yaml/|kube/|runtime/metrics|gate/(client|condition|library|options))")
  add_executable(gate_probe_tsan tests/tools/gate_probe.c ${threaded_sources})
  set_target_properties(gate_probe_tsan PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_include_directories(gate_probe_tsan PRIVATE include src)
  target_compile_options(gate_probe_tsan PRIVATE -fno-sanitize=all -fsanitize=thread -O1)
  target_link_options(gate_probe_tsan PRIVATE -fno-sanitize=all -fsanitize=thread)
  target_link_libraries(gate_probe_tsan PRIVATE PkgConfig::LIBS Threads::Threads m)

  enable_testing()
  pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
  file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/test_*.c)
  foreach(source ${unit_tests})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE baton-core PkgConfig::CMOCKA)
    add_test(NAME ${name} COMMAND ${name})
  endforeach()
  foreach(allocator malloc calloc realloc strdup vasprintf tsearch)
    target_link_options(test_gate_memory PRIVATE LINKER:--wrap=${allocator})
  endforeach()
  target_link_options(test_gate_memory PRIVATE LINKER:--wrap=__vasprintf_chk)
  # Programs that the end-to-end tests run.
  file(GLOB tools CONFIGURE_DEPENDS tests/tools/*.c)
  foreach(source ${tools})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE baton-core)
  endforeach()
endif()

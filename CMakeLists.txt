cmake_minimum_required(VERSION 3.18)

file(STRINGS include/train/train.h version_line REGEX "#define TRAIN_VERSION \"")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(train VERSION ${version} LANGUAGES C
        DESCRIPTION "Ranks, metrics and checkpoints for programs that train over MPI")
set(TRAIN_SOVERSION 0) # moves only when the binary interface breaks

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" is_top_level)
option(TRAIN_BUILD_EXAMPLES "Build the examples (needs zlib)" ${is_top_level})
option(TRAIN_BUILD_TESTS "Build the tests and benchmarks (needs cmocka and pytest)" OFF)
option(TRAIN_WERROR "Treat compiler warnings as errors" OFF)
set(TRAIN_SANITIZE "" CACHE STRING "Sanitizers to build with, such as thread or address,undefined")
if(is_top_level AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The kind of build" FORCE)
endif()

include(GNUInstallDirs)
find_package(MPI REQUIRED COMPONENTS C)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(TRAIN_JANSSON REQUIRED IMPORTED_TARGET jansson>=2.11)
pkg_check_modules(TRAIN_HWLOC REQUIRED IMPORTED_TARGET hwloc>=2.1)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64)
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wundef -Wvla
                    $<$<COMPILE_LANGUAGE:C>:-Wpedantic>
                    $<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes>
                    $<$<BOOL:${TRAIN_WERROR}>:-Werror>)
if(TRAIN_SANITIZE)
  add_compile_options(-fsanitize=${TRAIN_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TRAIN_SANITIZE})
endif()

add_subdirectory(src)
add_subdirectory(src/cli)
add_subdirectory(launcher)
include(cmake/install.cmake)
if(TRAIN_BUILD_EXAMPLES OR TRAIN_BUILD_TESTS)
  add_subdirectory(examples)
endif()
if(TRAIN_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()

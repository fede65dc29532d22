pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

file(GLOB_RECURSE unit_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} unit/test_*.c)
foreach(source ${unit_tests})
  string(REGEX REPLACE "/test_(.*)\\.c" "/\\1" test_name ${source})
  string(REPLACE "/" "_" name ${test_name})
  add_executable(${name} ${source})
  target_include_directories(${name} PRIVATE unit)
  target_link_libraries(${name} PRIVATE trainrun_parts PkgConfig::CMOCKA)
  add_test(NAME ${test_name} COMMAND ${name})
  set_tests_properties(${test_name} PROPERTIES TIMEOUT 120)
endforeach()

add_subdirectory(fuzz)

file(GLOB verbs CONFIGURE_DEPENDS programs/*_verbs.c)
add_library(script_objects OBJECT programs/script.c ${verbs})
target_include_directories(script_objects PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(script_objects PUBLIC MPI::MPI_C Threads::Threads)
add_executable(script)
target_link_libraries(script PRIVATE script_objects train::train)
add_executable(script_with_mpi_spans)
target_link_libraries(script_with_mpi_spans PRIVATE train::mpi_spans script_objects train::train)
add_executable(script_with_faults programs/faults.c)
target_link_libraries(script_with_faults PRIVATE script_objects train_whole)
include(CheckLinkerFlag)
check_linker_flag(C -fsanitize=leak has_leak_sanitizer)
if(has_leak_sanitizer AND NOT TRAIN_SANITIZE)
  target_link_options(script_with_faults PRIVATE -fsanitize=leak)
endif()

add_executable(plugin_host programs/plugin_host.c)
target_include_directories(plugin_host PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(plugin_host PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

if(CMAKE_CXX_COMPILER_LOADED)
  add_executable(bindings_cpp programs/bindings.cpp)
  target_link_libraries(bindings_cpp PRIVATE train::train)
endif()
if(TARGET train::fortran)
  find_package(MPI COMPONENTS Fortran)
endif()
if(MPI_Fortran_HAVE_F08_MODULE)
  add_executable(bindings_fortran programs/bindings.f90)
  target_link_libraries(bindings_fortran PRIVATE train::fortran MPI::MPI_Fortran)
endif()

# Its arithmetic is not what is being tested, and would take minutes.
if(TRAIN_SANITIZE)
  set_source_files_properties(../examples/fashion_mnist/network.c TARGET_DIRECTORY fashion_mnist
                              PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)
endif()

add_library(mock_nvml SHARED programs/mock_nvml.c)
set_target_properties(mock_nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
                                           LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/nvml)

add_subdirectory(jobs)

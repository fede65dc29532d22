pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE trainrun_parts PkgConfig::CMOCKA)
  string(REPLACE "test_" "unit/" test_name ${name})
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

# Jobs are driven from Python. The first python3 on PATH may not be the one that has pytest.
find_program(TRAIN_PYTEST NAMES pytest-3 pytest REQUIRED)
file(GLOB job_tests CONFIGURE_DEPENDS jobs/test_*.py)
list(FILTER job_tests EXCLUDE REGEX test_shipping) # it builds afresh; see scripts/test-variant
foreach(source ${job_tests})
  get_filename_component(name ${source} NAME_WE)
  string(REPLACE "test_" "jobs/" test_name ${name})
  add_test(NAME ${test_name} COMMAND ${TRAIN_PYTEST} -q -rs -p no:cacheprovider ${source})
  set_tests_properties(${test_name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77
                       ENVIRONMENT "TEST_BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
endforeach()
set_tests_properties(jobs/scale PROPERTIES RUN_SERIAL ON) # its 64 ranks would starve any other test

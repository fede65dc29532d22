pkg_check_modules(TRAIN_LIBDW REQUIRED IMPORTED_TARGET libdw)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
list(FILTER sources EXCLUDE REGEX "/(main|describe|loopback)\\.c$")
add_library(trainrun_parts STATIC ${sources})
target_include_directories(trainrun_parts PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(trainrun_parts PUBLIC train_tools PkgConfig::TRAIN_HWLOC PkgConfig::TRAIN_LIBDW util)
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
# Debian keeps several MPIs side by side: mpicc.mpich goes with mpirun.mpich.
string(REGEX MATCH "\\.(mpich|openmpi)$" mpi_suffix "${MPI_C_COMPILER}")
target_compile_definitions(trainrun_parts PRIVATE INSTALLED_LIBRARY_DIR="${bin_to_lib}"
                                                  DEFAULT_MPIRUN="mpirun${mpi_suffix}"
                                                  MPI_SPANS_LIBRARY="$<TARGET_SONAME_FILE_NAME:train_mpi>")

add_library(train_loopback MODULE loopback/loopback.c)
target_compile_definitions(train_loopback PRIVATE _GNU_SOURCE)
target_link_libraries(train_loopback PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(train_loopback PROPERTIES PREFIX "" OUTPUT_NAME loopback
                                                LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/libtrain)
# mpirun has no sanitizer's runtime.
if(TRAIN_SANITIZE OR TRAIN_FUZZ)
  target_compile_options(train_loopback PRIVATE -fno-sanitize=all)
  target_link_options(train_loopback PRIVATE -fno-sanitize=all)
endif()
install(TARGETS train_loopback DESTINATION ${CMAKE_INSTALL_LIBDIR}/libtrain)

add_executable(trainrun main.c)
add_executable(train::trainrun ALIAS trainrun)
target_link_libraries(trainrun PRIVATE trainrun_parts)
add_dependencies(trainrun train_mpi train_check train_rescue train_loopback)
install(TARGETS trainrun)

add_executable(describe_settings describe/describe.c)
target_link_libraries(describe_settings PRIVATE train_core)
set_target_properties(describe_settings PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

function(describe_settings form template output)
  add_custom_command(OUTPUT ${output} COMMAND describe_settings ${form} ${template} > ${output}
                     DEPENDS describe_settings ${template} VERBATIM)
endfunction()

set(man_page ${CMAKE_CURRENT_BINARY_DIR}/trainrun.1)
set(completion ${CMAKE_CURRENT_BINARY_DIR}/trainrun.bash)
describe_settings(man ${PROJECT_SOURCE_DIR}/docs/man/trainrun.1.in ${man_page})
describe_settings(bash ${CMAKE_CURRENT_SOURCE_DIR}/describe/trainrun.bash.in ${completion})
add_custom_target(trainrun_descriptions ALL DEPENDS ${man_page} ${completion})
install(FILES ${man_page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${completion} DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME trainrun)

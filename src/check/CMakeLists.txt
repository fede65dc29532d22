# A program of its own, since trainrun links no MPI.
add_executable(train_check main.c probes.c report.c)
target_link_libraries(train_check PRIVATE train_whole train_tools)
set_target_properties(train_check PROPERTIES OUTPUT_NAME check
                                             RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/libtrain)
install(TARGETS train_check DESTINATION ${CMAKE_INSTALL_LIBDIR}/libtrain)

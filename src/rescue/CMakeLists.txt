# A program of its own, since trainrun links no MPI.
add_executable(train_rescue main.c)
target_link_libraries(train_rescue PRIVATE train_whole)
set_target_properties(train_rescue PROPERTIES OUTPUT_NAME rescue
                                             RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/libtrain)
install(TARGETS train_rescue DESTINATION ${CMAKE_INSTALL_LIBDIR}/libtrain)

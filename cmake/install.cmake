include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/train)

install(TARGETS train train_reader train_mpi EXPORT train_shared)
install(TARGETS train_static EXPORT train_static)
install(DIRECTORY include/train TYPE INCLUDE PATTERN *.in EXCLUDE)
install(FILES ${PROJECT_BINARY_DIR}/train.f90 DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/train)
install(FILES LICENSE CHANGELOG.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/libtrain)

install(EXPORT train_shared NAMESPACE train:: FILE trainTargets.cmake DESTINATION ${package_dir})
install(EXPORT train_static NAMESPACE train:: FILE trainStaticTargets.cmake DESTINATION ${package_dir})
configure_package_config_file(cmake/trainConfig.cmake.in trainConfig.cmake
                              INSTALL_DESTINATION ${package_dir} PATH_VARS CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(trainConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/trainConfig.cmake ${PROJECT_BINARY_DIR}/trainConfigVersion.cmake
              cmake/trainFortran.cmake
        DESTINATION ${package_dir})

# The .pc finds the prefix from its own place, so the tree may be moved or given --prefix late.
file(RELATIVE_PATH pc_to_libdir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_LIBDIR})
file(RELATIVE_PATH pc_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN MPI_C_LIBRARIES " " mpi_libraries)
configure_file(cmake/train.pc.in train.pc @ONLY)
configure_file(cmake/train-reader.pc.in train-reader.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/train.pc ${PROJECT_BINARY_DIR}/train-reader.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

install(DIRECTORY docs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/libtrain PATTERN man EXCLUDE)
install(FILES docs/man/libtrain.3 DESTINATION ${CMAKE_INSTALL_MANDIR}/man3)
install(FILES docs/man/train-trial.5 DESTINATION ${CMAKE_INSTALL_MANDIR}/man5)
install(FILES docs/man/trainctl.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)

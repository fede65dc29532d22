add_library(train_mpi SHARED mpi_spans.c)
add_library(train::mpi_spans ALIAS train_mpi)
target_include_directories(train_mpi PRIVATE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(train_mpi PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(train_mpi PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${TRAIN_SOVERSION}
                                           EXPORT_NAME mpi_spans C_VISIBILITY_PRESET hidden)
set(exports ${PROJECT_SOURCE_DIR}/cmake/libtrain_mpi.map)
set_target_properties(train_mpi PROPERTIES LINK_DEPENDS ${exports})
target_link_options(train_mpi PRIVATE LINKER:--version-script=${exports})
# It is preloaded into shells too, which have no sanitizer's runtime.
if(TRAIN_SANITIZE)
  target_compile_options(train_mpi PRIVATE -fno-sanitize=all)
  target_link_options(train_mpi PRIVATE -fno-sanitize=all)
endif()

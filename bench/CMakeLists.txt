set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

foreach(name allreduce failure flight_recorder footprint histogram logging many_saves polling recovery snapshots spans state)
  add_executable(bench_${name} ${name}.c)
  target_link_libraries(bench_${name} PRIVATE train::train MPI::MPI_C Threads::Threads)
endforeach()

target_include_directories(bench_flight_recorder PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(bench_flight_recorder PRIVATE ${CMAKE_DL_LIBS})

add_executable(bench_empty_mpi empty_mpi.c)
target_include_directories(bench_empty_mpi PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(bench_empty_mpi PRIVATE MPI::MPI_C)

add_executable(bench_scale scale.c)
target_include_directories(bench_scale PRIVATE ${PROJECT_SOURCE_DIR}/tests/unit/aggregate)
target_link_libraries(bench_scale PRIVATE train_core)

add_executable(bench_scale_state scale_state.c)
target_link_libraries(bench_scale_state PRIVATE train_core)

foreach(name search search_winner)
  add_executable(bench_${name} ${name}.c)
  target_link_libraries(bench_${name} PRIVATE train_core)
endforeach()

add_executable(bench_plain_read plain_read.c)

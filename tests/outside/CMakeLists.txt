# A user's project, which tests/jobs/shipping/test_packaging.py builds against an installed libtrain.
cmake_minimum_required(VERSION 3.18)
project(outside C CXX Fortran)
find_package(train 0.1 REQUIRED COMPONENTS static)

add_executable(shared_program ../../examples/minimal.c)
target_link_libraries(shared_program PRIVATE train::train)
add_executable(static_program ../../examples/minimal.c)
target_link_libraries(static_program PRIVATE train::train_static)
add_executable(cpp_program ../../examples/line_fit.cpp)
target_link_libraries(cpp_program PRIVATE train::train)
add_executable(fortran_program ../../examples/line_fit.f90)
target_link_libraries(fortran_program PRIVATE train::fortran)

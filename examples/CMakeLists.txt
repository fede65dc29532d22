add_executable(minimal minimal.c)
target_link_libraries(minimal PRIVATE train::train)

add_executable(fashion_mnist fashion_mnist/main.c fashion_mnist/dataset.c fashion_mnist/network.c)
target_compile_options(fashion_mnist PRIVATE -O3)
target_link_libraries(fashion_mnist PRIVATE train::train ZLIB::ZLIB m)

# The transformer's arithmetic needs nothing of libtrain.
add_library(transformer_model STATIC transformer/adam.c transformer/generate.c transformer/layers.c
                                     transformer/model.c transformer/text.c)
target_compile_options(transformer_model PRIVATE -O3)
target_link_libraries(transformer_model PUBLIC m)
add_executable(transformer transformer/main.c transformer/parameters.c)
target_link_libraries(transformer PRIVATE transformer_model train::train)

add_executable(read_trial read_trial.c)
target_link_libraries(read_trial PRIVATE train::reader)

add_executable(read_tensors read_tensors.c)
target_link_libraries(read_tensors PRIVATE train::reader)

if(CMAKE_CXX_COMPILER_LOADED)
  add_executable(line_fit_cpp line_fit.cpp)
  target_compile_features(line_fit_cpp PRIVATE cxx_std_11)
  target_link_libraries(line_fit_cpp PRIVATE train::train)
endif()

if(TARGET train::fortran)
  add_executable(line_fit_fortran line_fit.f90)
  target_link_libraries(line_fit_fortran PRIVATE train::fortran)
endif()

find_program(TRAIN_NVCC nvcc)
if(TRAIN_NVCC AND NOT TRAIN_SANITIZE)
  include(CheckLanguage)
  check_language(CUDA)
endif()
if(CMAKE_CUDA_COMPILER)
  set_property(DIRECTORY PROPERTY COMPILE_OPTIONS "") # nvcc takes none of the C compiler's
  enable_language(CUDA)
  add_executable(cuda_fit cuda_fit.cu)
  target_link_libraries(cuda_fit PRIVATE train::train)
  get_filename_component(toolkit ${TRAIN_NVCC}/../.. ABSOLUTE)
  find_path(TRAIN_NCCL_INCLUDE_DIR nccl.h HINTS ${toolkit}/include)
  find_library(TRAIN_NCCL_LIBRARY nccl HINTS ${toolkit}/lib)
  if(TRAIN_NCCL_INCLUDE_DIR AND TRAIN_NCCL_LIBRARY)
    target_compile_definitions(cuda_fit PRIVATE WITH_NCCL)
    target_include_directories(cuda_fit PRIVATE ${TRAIN_NCCL_INCLUDE_DIR})
    target_link_libraries(cuda_fit PRIVATE ${TRAIN_NCCL_LIBRARY})
  endif()
endif()

add_executable(minimal minimal.c)
target_link_libraries(minimal PRIVATE train::train)

add_executable(fashion_mnist fashion_mnist/main.c fashion_mnist/dataset.c fashion_mnist/network.c)
target_compile_options(fashion_mnist PRIVATE -O3)
target_link_libraries(fashion_mnist PRIVATE train::train ZLIB::ZLIB m)

add_executable(read_trial read_trial.c)
target_link_libraries(read_trial PRIVATE train::reader)

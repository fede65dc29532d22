# The package is put together in the build tree's python/libtrain, for PYTHONPATH, and installed.
set(TRAIN_PYTHON_DIR lib/python3/dist-packages CACHE STRING "Where the Python package goes, relative to the prefix")
set(package ${PROJECT_BINARY_DIR}/python/libtrain)
get_filename_component(installed ${TRAIN_PYTHON_DIR}/libtrain ABSOLUTE BASE_DIR ${CMAKE_INSTALL_PREFIX})
file(RELATIVE_PATH package_to_lib ${installed} ${CMAKE_INSTALL_FULL_LIBDIR})

# It keeps to Python's stable ABI, so one build serves every version from 3.10 on.
add_library(train_python MODULE native.c worker_signals.c)
set_target_properties(train_python PROPERTIES OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so
                                              LIBRARY_OUTPUT_DIRECTORY ${package})
target_include_directories(train_python PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(train_python SYSTEM PRIVATE ${Python3_INCLUDE_DIRS})
target_link_libraries(train_python PRIVATE rt) # for timers, before glibc 2.34
target_compile_definitions(train_python PRIVATE INSTALLED_LIBRARY_DIR="${package_to_lib}" SOVERSION=${TRAIN_SOVERSION})
target_compile_options(train_python PRIVATE -fno-plt)
target_link_libraries(train_python PRIVATE ${CMAKE_DL_LIBS})
add_dependencies(train_python train train_reader)

file(GLOB_RECURSE modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/libtrain
     libtrain/*.py libtrain/*.pyi libtrain/py.typed)
foreach(module ${modules})
  get_filename_component(folder ${module} DIRECTORY)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/libtrain/${module} ${package}/${module} SYMBOLIC COPY_ON_ERROR)
  install(FILES libtrain/${module} DESTINATION ${TRAIN_PYTHON_DIR}/libtrain/${folder})
endforeach()

install(TARGETS train_python LIBRARY DESTINATION ${TRAIN_PYTHON_DIR}/libtrain)

# The core builds without MPI and hwloc, and is all that the tools link.
set(core_parts base data_order terminal formats config platform site aggregate store tune metrics profiler rank remote api/reader)
set(mpi_parts comm runtime api)
set(dependencies Threads::Threads ${CMAKE_DL_LIBS} m)

# jansson, libyaml and zlib are loaded, not linked, so that their names and a program's never meet.
list(GET TRAIN_JANSSON_LINK_LIBRARIES 0 jansson_library)
list(GET ZLIB_LIBRARIES -1 zlib_library)
get_filename_component(jansson_directory ${jansson_library} DIRECTORY)
get_filename_component(zlib_directory ${zlib_library} DIRECTORY)
set_source_files_properties(formats/compression/deflate.c PROPERTIES COMPILE_DEFINITIONS TRAIN_ZLIB_DIRECTORY="${zlib_directory}")
set_source_files_properties(config/documents/yaml.c PROPERTIES COMPILE_DEFINITIONS TRAIN_YAML_DIRECTORY="${TRAIN_YAML_LIBDIR}")
if(jansson_library MATCHES "\\.a$")
  list(APPEND dependencies PkgConfig::TRAIN_JANSSON)
  set(TRAIN_JANSSON_FLAG -ljansson PARENT_SCOPE)
else()
  set_source_files_properties(base/libraries/jansson_calls.c PROPERTIES COMPILE_DEFINITIONS
                              TRAIN_JANSSON_DIRECTORY="${jansson_directory}")
endif()

function(train_object_library name)
  list(TRANSFORM ARGN APPEND "/*.c")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  if(TARGET train_core_objects)
    list(REMOVE_ITEM sources ${core_sources})
  endif()
  set(core_sources ${sources} PARENT_SCOPE)
  add_library(${name} OBJECT ${sources})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  # Fused multiply-adds would make merged digits depend on the compiler and the CPU.
  target_compile_options(${name} PRIVATE -ffp-contract=off -fno-math-errno -fno-plt
                                         -fno-semantic-interposition)
  # objcopy cannot make a name local in an object that was built for link-time optimisation.
  set_target_properties(${name} PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF)
  target_compile_options(${name} PRIVATE -fno-lto)
  target_include_directories(${name} SYSTEM PUBLIC ${TRAIN_JANSSON_INCLUDE_DIRS} PRIVATE ${ZLIB_INCLUDE_DIRS} ${TRAIN_YAML_INCLUDE_DIRS})
  target_link_libraries(${name} PUBLIC ${dependencies})
endfunction()

train_object_library(train_core_objects ${core_parts})
# It reaches the members of any struct by their offsets.
set_source_files_properties(base/schema.c PROPERTIES COMPILE_OPTIONS -fno-strict-aliasing)
if(TRAIN_NGHTTP2_FOUND)
  # Only its header: the library is loaded when it is first needed.
  target_compile_definitions(train_core_objects PRIVATE TRAIN_HAVE_NGHTTP2)
  target_include_directories(train_core_objects SYSTEM PRIVATE ${TRAIN_NGHTTP2_INCLUDE_DIRS})
endif()
train_object_library(train_mpi_objects ${mpi_parts})
target_link_libraries(train_mpi_objects PUBLIC MPI::MPI_C PkgConfig::TRAIN_HWLOC)
set(all_objects $<TARGET_OBJECTS:train_core_objects> $<TARGET_OBJECTS:train_mpi_objects>)

# For the tools and the tests, which use what the installed libraries hide.
add_library(train_core STATIC)
target_link_libraries(train_core PUBLIC train_core_objects)
file(GLOB tool_sources CONFIGURE_DEPENDS tools/*.c)
add_library(train_tools STATIC ${tool_sources})
target_link_libraries(train_tools PUBLIC train_core)
add_library(train_whole STATIC)
target_link_libraries(train_whole PUBLIC train_mpi_objects train_core)

add_library(train SHARED ${all_objects})
set(exports ${PROJECT_SOURCE_DIR}/cmake/libtrain.map)
set_target_properties(train PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${TRAIN_SOVERSION}
                                       LINK_DEPENDS ${exports})
# Exit and signal handlers point into the library, so dlclose must not unmap it.
target_link_options(train PRIVATE LINKER:-z,nodelete LINKER:--version-script=${exports})

# One object with only the public names left global, so that ours cannot clash with a program's.
add_custom_command(
  OUTPUT train.o
  COMMAND ${CMAKE_LINKER} -r -o train.o ${all_objects}
  COMMAND ${CMAKE_OBJCOPY} --localize-hidden train.o
  DEPENDS train_core_objects train_mpi_objects ${all_objects}
  COMMAND_EXPAND_LISTS VERBATIM)
add_library(train_static STATIC ${CMAKE_CURRENT_BINARY_DIR}/train.o)
set_target_properties(train_static PROPERTIES OUTPUT_NAME train LINKER_LANGUAGE C
                                              ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

foreach(library train train_static)
  add_library(train::${library} ALIAS ${library})
  target_include_directories(${library} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(${library} PRIVATE MPI::MPI_C PkgConfig::TRAIN_HWLOC ${dependencies})
endforeach()

# For programs that only read trials: the same calls as in libtrain, with no MPI and no hwloc.
add_library(train_reader SHARED $<TARGET_OBJECTS:train_core_objects>)
add_library(train::reader ALIAS train_reader)
set(reader_exports ${PROJECT_SOURCE_DIR}/cmake/libtrain_reader.map)
set_target_properties(train_reader PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${TRAIN_SOVERSION}
                                              EXPORT_NAME reader LINK_DEPENDS ${reader_exports})
target_link_options(train_reader PRIVATE LINKER:-z,nodelete LINKER:--version-script=${reader_exports})
target_include_directories(train_reader INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(train_reader PRIVATE ${dependencies})

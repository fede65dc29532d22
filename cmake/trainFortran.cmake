# A compiled module suits only the compiler that made it, so each project builds its own.
function(train_add_fortran_module source)
  if(TARGET train_fortran)
    return()
  endif()
  set(modules ${CMAKE_CURRENT_BINARY_DIR}/train_modules)
  add_library(train_fortran STATIC EXCLUDE_FROM_ALL ${source})
  add_library(train::fortran ALIAS train_fortran)
  set_target_properties(train_fortran PROPERTIES Fortran_MODULE_DIRECTORY ${modules}
                                                 POSITION_INDEPENDENT_CODE ON)
  target_include_directories(train_fortran INTERFACE ${modules})
  target_link_libraries(train_fortran PUBLIC train::train)
endfunction()

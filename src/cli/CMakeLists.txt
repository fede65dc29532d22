set(page_source ${CMAKE_CURRENT_BINARY_DIR}/report_page.c)
file(GLOB_RECURSE page_parts CONFIGURE_DEPENDS report/*.html report/*.css report/*.js)
add_custom_command(
  OUTPUT ${page_source}
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${page_source}
          -P ${PROJECT_SOURCE_DIR}/cmake/embed.cmake
  DEPENDS ${page_parts} ${PROJECT_SOURCE_DIR}/cmake/embed.cmake VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_executable(trainctl ${sources} ${page_source})
pkg_check_modules(TRAIN_CURL REQUIRED IMPORTED_TARGET libcurl)
target_link_libraries(trainctl PRIVATE train_tools PkgConfig::TRAIN_CURL)
install(TARGETS trainctl)
install(FILES trainctl.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME trainctl)

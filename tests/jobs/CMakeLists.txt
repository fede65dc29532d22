# Jobs are driven from Python. The first python3 on PATH may not be the one that has pytest.
find_program(TRAIN_PYTEST NAMES pytest-3 pytest REQUIRED)
configure_file(discover.cmake.in discover.cmake @ONLY)
set_property(DIRECTORY PROPERTY TEST_INCLUDE_FILES ${CMAKE_CURRENT_BINARY_DIR}/discover.cmake)

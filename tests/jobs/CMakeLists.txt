# Jobs are driven from Python. The first python3 on PATH may not be the one that has pytest.
find_program(TRAIN_PYTEST NAMES pytest-3 pytest REQUIRED)
file(GLOB job_tests CONFIGURE_DEPENDS test_*.py)
list(FILTER job_tests EXCLUDE REGEX test_shipping) # it builds afresh; see scripts/test-variant
foreach(source ${job_tests})
  get_filename_component(name ${source} NAME_WE)
  string(REPLACE "test_" "jobs/" test_name ${name})
  add_test(NAME ${test_name} COMMAND ${TRAIN_PYTEST} -q -rs -p no:cacheprovider ${source})
  set_tests_properties(${test_name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77
                       ENVIRONMENT "TEST_BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
endforeach()
set_tests_properties(jobs/scale PROPERTIES RUN_SERIAL ON) # its 64 ranks would starve any other test

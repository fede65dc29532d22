# Jobs are driven from Python. The first python3 on PATH may not be the one that has pytest.
find_program(TRAIN_PYTEST NAMES pytest-3 pytest REQUIRED)
file(GLOB_RECURSE job_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.py)
list(FILTER job_tests EXCLUDE REGEX "test_shipping|test_earlier_release|test_large_state|test_soak") # they are long; see scripts/test-variant
foreach(source ${job_tests})
  string(REGEX REPLACE "/test_(.*)\\.py" "/\\1" test_name jobs/${source})
  add_test(NAME ${test_name} COMMAND ${TRAIN_PYTEST} -q -rs -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/${source})
  set_tests_properties(${test_name} PROPERTIES TIMEOUT 600 SKIP_RETURN_CODE 77
                       ENVIRONMENT "TEST_BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
endforeach()
# `make test` leaves these to `make test-slow`, so that it takes only a few minutes.
set(slow cli/workspaces launcher/torchrun recovery/frozen_storage launcher/slurm_chains
         launcher/endings launcher/openmpi5 launcher/slurm profiler/live_requests profiler/tensorflow python/python_torch
         recovery/lost_hosts recovery/mismatch state/room state/state_faults state/timely_saves store/damage store/faults)
list(TRANSFORM slow PREPEND jobs/)
set_tests_properties(${slow} PROPERTIES LABELS slow)
set_tests_properties(jobs/library/scale PROPERTIES RUN_SERIAL ON) # its 64 ranks would starve any other test

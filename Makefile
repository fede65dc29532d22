# Shortcuts around CMake. Each first installs the Debian or Ubuntu packages that it lacks.
BUILD ?= build
export JOBS ?= $(shell nproc)

.PHONY: demo test test-slow test-gpu bench lint

demo:
	scripts/install-packages demo
	scripts/build $(BUILD)
	$(BUILD)/bin/trainrun -n 2 $(BUILD)/bin/fashion_mnist

test: LABEL = quick
test-slow: LABEL = slow
test test-slow:
	scripts/install-packages test
	scripts/build $(BUILD) -DTRAIN_BUILD_TESTS=ON
	scripts/run-ctest $(BUILD) --label-regex $(LABEL)

test-gpu:
	@nvidia-smi -L 2>/dev/null | grep GPU || { echo "test-gpu: no GPU was found, by nvidia-smi -L" >&2; exit 1; }
	scripts/install-packages test
	scripts/build $(BUILD) -DTRAIN_BUILD_TESTS=ON
	TEST_REAL_GPU=1 TEST_BUILD_DIR=$(abspath $(BUILD)) pytest-3 -s -x tests/jobs/gpu/test_any_driver.py

bench:
	scripts/install-packages test
	scripts/build $(BUILD) -DTRAIN_BUILD_TESTS=ON
	python3 bench/run.py $(BUILD) $(BENCH_FLAGS)

lint: BUILD = build-lint
lint:
	scripts/install-packages lint
	scripts/build $(BUILD) -DTRAIN_BUILD_TESTS=ON -DTRAIN_WERROR=ON
	scripts/lint $(BUILD)

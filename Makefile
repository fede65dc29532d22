# Shortcuts around CMake. Each first installs the Debian or Ubuntu packages that it lacks.
BUILD ?= build
JOBS ?= $(shell nproc)
# Most tests wait for much of their time.
TEST_JOBS ?= $(shell expr $(JOBS) + 1)

.PHONY: demo test test-slow bench lint

define build_with
	cmake -S . -B $(BUILD) $(1)
	cmake --build $(BUILD) --parallel $(JOBS) -- --no-print-directory
endef

demo:
	scripts/install-packages demo
	$(call build_with,)
	$(BUILD)/bin/trainrun -n 2 $(BUILD)/bin/fashion_mnist

test: SELECTION = --label-exclude slow
test-slow: SELECTION = --label-regex slow
test test-slow:
	scripts/install-packages test
	$(call build_with,-DTRAIN_BUILD_TESTS=ON)
	scripts/run-ctest $(BUILD) --parallel $(TEST_JOBS) $(SELECTION)

bench:
	scripts/install-packages test
	$(call build_with,-DTRAIN_BUILD_TESTS=ON)
	python3 bench/run.py $(BUILD) $(BENCH_FLAGS)

lint: BUILD = build-lint
lint:
	scripts/install-packages lint
	$(call build_with,-DTRAIN_BUILD_TESTS=ON -DTRAIN_WERROR=ON)
	scripts/lint $(BUILD)

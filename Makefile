# Each target makes the virtual environment that it needs.
PYTHON ?= python3
PYTEST_FLAGS ?=

comma := ,
SOURCES := pyproject.toml CMakeLists.txt \
	$(shell find cmake csrc shaders python tests/metal/double -type f ! -name '*.pyc' ! -name '*.so')
NATIVE := $(filter %.cpp %.mm %.h %.metal,$(SOURCES)) $(wildcard tests/msl_lint/include/*.h)
ON_LINUX := $(filter Linux,$(shell uname))
# NVRTC must be no newer than the driver.
CUDA_MAJOR := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA[A-Z ]* Version: *\([0-9]*\).*/\1/p')
CUDA_EXTRA := $(if $(CUDA_MAJOR),$(comma)cuda$(filter 12,$(CUDA_MAJOR)))

# The tests' double of Metal is Objective-C++, which only clang compiles.
CLANG ?= $(if $(ON_LINUX),$(lastword $(sort $(wildcard /usr/bin/clang++ /usr/bin/clang++-[1-9][0-9]))))
PYTEST := TINSMITH_TEST_CLANG="$(CLANG)" .venv/bin/pytest -n auto --maxprocesses 8

.PHONY: demo test test-metal quick lint format clean

demo: .venv-demo/installed
	.venv-demo/bin/tinsmith info
	.venv-demo/bin/tinsmith bench

test: .venv/installed
	$(PYTEST) $(if $(ON_LINUX),--nvrtc) $(if $(CLANG),--msl-lint) $(PYTEST_FLAGS)
	$(if $(CLANG),$(MAKE) test-metal,@echo "The MSL lint and the tests on the Metal double need Linux and clang, and did not run.")

test-metal: .venv/installed
	$(if $(CLANG),,$(error The Metal double needs Linux and clang; name one with CLANG=path))
	LD_LIBRARY_PATH="$(CURDIR)/build/dev/tests/metal/double" \
		$(PYTEST) --device metal --device metal-tight -k metal $(PYTEST_FLAGS)

quick: .venv/installed
	.venv/bin/pytest -q --device cpu -m 'not models' $(PYTEST_FLAGS)

lint: .venv/installed
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/clang-format --dry-run -Werror $(NATIVE)
	.venv/bin/python .ci/tidy.py build/dev

format: .venv/installed
	.venv/bin/ruff check --fix-only
	.venv/bin/ruff format
	.venv/bin/clang-format -i $(NATIVE)

clean:
	rm -rf .venv .venv-demo build

%/bin/pip:
	$(PYTHON) -m venv $*

.PRECIOUS: %/bin/pip

.venv-demo/installed: $(SOURCES) | .venv-demo/bin/pip
	.venv-demo/bin/pip install '.[bfloat16$(CUDA_EXTRA)]'
	touch $@

# Not isolated, so that a rebuild compiles only what changed and clang-tidy finds the headers.
.venv/installed: $(SOURCES) | .venv/bin/pip
	.venv/bin/pip install -q scikit-build-core nanobind cmake ninja
	PATH="$(CURDIR)/.venv/bin:$$PATH" .venv/bin/pip install -q --no-build-isolation \
		-C build-dir=build/dev -C cmake.define.TINSMITH_WERROR=ON \
		-C cmake.define.CMAKE_EXPORT_COMPILE_COMMANDS=ON \
		-C cmake.define.TINSMITH_METAL_DOUBLE=$(CLANG) \
		'.[examples,test,reference,lint$(CUDA_EXTRA)]'
	touch $@

# Each target makes the virtual environment that it needs.
PYTHON ?= python3
PYTEST_FLAGS ?=

comma := ,
SOURCES := pyproject.toml CMakeLists.txt \
	$(shell find cmake csrc shaders python tests/backends tests/capi tests/sanitized \
		-type f ! -name '*.pyc' ! -name '*.so' ! -path 'tests/*.py')
NATIVE := $(filter %.cpp %.mm %.h %.metal,$(SOURCES)) $(wildcard benchmarks/*.c) \
	$(wildcard examples/*/*.c examples/*/*.mm)
ON_LINUX := $(filter Linux,$(shell uname))
# NVRTC must be no newer than the driver.
CUDA_MAJOR := $(shell nvidia-smi 2>/dev/null | sed -n 's/.*CUDA[A-Z ]* Version: *\([0-9]*\).*/\1/p')
CUDA_EXTRA := $(if $(CUDA_MAJOR),$(comma)cuda$(filter 12,$(CUDA_MAJOR)))

# Clang 19 or later builds the tests' double of Metal, which is Objective-C++, and runs the MSL lint.
CLANG ?= $(if $(ON_LINUX),$(lastword $(sort $(wildcard /usr/bin/clang++-19 /usr/bin/clang++-[2-9][0-9]))))
ASAN := $(if $(CLANG),$(wildcard $(shell $(CLANG) -print-file-name=libclang_rt.asan-$(shell uname -m).so)))
QEMU := $(and $(CLANG),$(wildcard /usr/aarch64-linux-gnu/include/c++),$(shell command -v qemu-aarch64))
ACTIONLINT := $(or $(shell command -v actionlint),\
	$(if $(shell command -v micromamba),build/actionlint/bin/actionlint))

# The tests' build spends no time on optimising kernels that this CPU can't run.
UNRUNNABLE := $(if $(shell grep -sm1 avx512vl /proc/cpuinfo),,avx512)
# The newest instruction set stands for the others.
OLDER_KERNELS := tinsmith_(avx2$(if $(filter x86_64,$(shell uname -m)),|baseline))[.]dir
UNTIDIED := nanobind-static|_files.cpp|/tests/[a-z/_]*[.](cpp|mm)$$|$(OLDER_KERNELS)

# pip installs no bytecode, which would take longer than compiling the few modules that are used.
unexport PYTHONDONTWRITEBYTECODE
IN_VENV := PATH="$(CURDIR)/.venv/bin:$$PATH"
DEV := $(CURDIR)/build/dev
# Each core has a test process, so the references' own threads would only spin.
PYTEST := $(IN_VENV) TINSMITH_CLANG="$(CLANG)" TINSMITH_TEST_BUILD="$(DEV)" \
	TINSMITH_TEST_WHEELS="$(DEV)/wheels" OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
	pytest -n auto --maxprocesses 8 --dist worksteal --durations 10
ON_DOUBLE := LD_LIBRARY_PATH="$(DEV)/tests/backends/metal/double" $(PYTEST) --device metal -k metal
FRONT_SUITE := tests/graph $(patsubst %,tests/%.py,core/test_dlpack core/test_tensor \
	python/test_foreign_arrays python/test_numpy) \
	tests/kernels/test_arguments.py
# Says what did not run, which is a failure in CI.
skipped = echo "$(1)"; test -z "$$TINSMITH_TEST_REQUIRE_TOOLS"

.PHONY: demo test test-devices test-metal test-programs test-sanitizers test-neon test-package \
	test-long quick docs lint format generate repeats pin clean

demo: .venv-demo/installed
	.venv-demo/bin/tinsmith info
	.venv-demo/bin/tinsmith bench

test: test-devices
	$(if $(CLANG),$(MAKE) test-metal,@$(call skipped,The MSL lint and test-metal did not run: they need Linux and clang 19.))
	$(if $(ASAN),$(MAKE) test-sanitizers,@$(call skipped,test-sanitizers did not run: it needs clang's runtime.))
	$(if $(QEMU),$(MAKE) test-neon,@$(call skipped,test-neon did not run: it needs qemu-user and C++ for arm64.))

test-devices: .venv/installed
	$(PYTEST) $(if $(ON_LINUX),--nvrtc) $(if $(CLANG),--msl-lint) $(PYTEST_FLAGS)

test-programs: .venv/built
	$(IN_VENV) cmake --build build/dev --target $(if $(ASAN),sanitized) $(if $(QEMU),neon)

test-metal: .venv/installed
	$(if $(CLANG),,$(error The Metal double needs Linux and clang; name one with CLANG=path))
	$(ON_DOUBLE) --device metal-tight --ignore tests/ops $(PYTEST_FLAGS)
	TINSMITH_TEST_M5=1 $(ON_DOUBLE) --device metal-tight tests/ops $(PYTEST_FLAGS)

# Python never frees all that it has, so only the native programs look for leaks.
test-sanitizers: .venv/installed test-programs
	$(if $(ASAN),,$(error The sanitizers need Linux, and clang with its runtime))
	cp -R python/tinsmith build/dev/tests/sanitized
	TINSMITH_TEST_SANITIZED="$(DEV)/tests/sanitized" PYTHONPATH="$(DEV)/tests/sanitized" \
		LD_PRELOAD="$(ASAN) libstdc++.so.6" ASAN_OPTIONS=detect_leaks=0:malloc_context_size=0 \
		TINSMITH_DEVICE=cpu $(PYTEST) --device cpu --sample -m 'not timed' \
		tests/kernels/test_source.py tests/sanitized tests/ops $(FRONT_SUITE) $(PYTEST_FLAGS)

test-neon: .venv/installed test-programs
	$(if $(QEMU),,$(error This needs Linux, clang, qemu-user and the C++ library for arm64))
	LD_LIBRARY_PATH="$(DEV)/tests/backends/neon" $(PYTEST) --device cpu-neon \
		tests/ops/test_*.py $(PYTEST_FLAGS)

test-long:
	$(MAKE) test PYTEST_FLAGS="--long $(PYTEST_FLAGS)"

test-package: .venv/installed
	$(PYTEST) tests/project/test_packaging.py --from-source $(PYTEST_FLAGS)

quick: .venv/installed
	.venv/bin/pytest -q --device cpu --sample -m 'not models' $(PYTEST_FLAGS)

docs: .venv/installed
	$(IN_VENV) mkdocs build --quiet

lint: .venv/installed $(filter build/%,$(ACTIONLINT))
	.venv/bin/python scripts/write_ops.py --check
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/clang-format --dry-run -Werror $(NATIVE)
	$(IN_VENV) run-clang-tidy.py -quiet -p build/dev -config-file .clang-tidy '^(?!.*($(UNTIDIED)))'
	$(or $(ACTIONLINT),@$(call skipped,The workflow was not checked: install actionlint or micromamba.))

format: .venv/installed
	.venv/bin/ruff check --fix-only
	.venv/bin/ruff format
	.venv/bin/clang-format -i $(NATIVE)

# It needs only clang-format, so an existing environment is not built again first.
generate: $(if $(wildcard .venv/installed),,.venv/installed)
	.venv/bin/python scripts/write_ops.py

repeats: .venv/installed
	$(PYTEST) -p support.find_repeats --device sim --device sim-tight -k sim tests/ops tests/graph

pin: .venv/installed
	PYTHONPATH=tests .venv/bin/python tests/project/test_public_surface.py

clean:
	rm -rf .venv .venv-demo build

build/actionlint/bin/actionlint:
	micromamba create -q -y -p "$(CURDIR)/build/actionlint" -c conda-forge actionlint=1.7.12

%/bin/pip:
	$(PYTHON) -m venv $*

.PRECIOUS: %/bin/pip

.venv-demo/installed: $(SOURCES) | .venv-demo/bin/pip
	.venv-demo/bin/pip install '.[$(subst $(comma),,$(CUDA_EXTRA))]'
	touch $@

# Not isolated, so that a rebuild compiles only what changed and clang-tidy finds the headers.
.venv/built: $(SOURCES) | .venv/bin/pip
	.venv/bin/pip install -q scikit-build-core nanobind 'apache-tvm-ffi<0.2' cmake ninja
	rm -rf build/dev/wheels
	$(IN_VENV) .venv/bin/pip wheel -q --no-build-isolation --no-deps --wheel-dir build/dev/wheels \
		--config-settings build-dir=build/dev --config-settings cmake.define.TINSMITH_WERROR=ON \
		--config-settings cmake.define.CMAKE_EXPORT_COMPILE_COMMANDS=ON \
		--config-settings cmake.define.TINSMITH_UNOPTIMIZED=$(UNRUNNABLE) \
		--config-settings cmake.define.TINSMITH_METAL_DOUBLE=$(CLANG) .
	touch $@

.venv/installed: .venv/built
	.venv/bin/pip install -q --force-reinstall --no-deps build/dev/wheels/*.whl
	.venv/bin/pip install -q --no-compile \
		"$$(echo build/dev/wheels/*.whl)[bench,coreml,docs,examples,test,reference,lint$(CUDA_EXTRA)]"
	touch $@

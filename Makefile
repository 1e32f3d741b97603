# A thin cover over CMakePresets.json. Each target first installs whatever it needs and lacks.

PYTHON ?= python3
JOBS ?= $(shell nproc)
RELEASE := $(CURDIR)/build/release

# For `make bench`: a Python that has the rivals already, and flags for `python -m bench`.
BENCH_PYTHON ?=
BENCH_FLAGS ?=
BENCH_VENV := build/bench/venv

# For `make bench-memory`: ONNX files, or folders of them.
NETWORKS ?= build/bench/networks

# For `make test-swap`: a Python that has the packages of the group 'swap' already.
SWAP_PYTHON ?=
SWAP_VENV := build/swap/venv

# For `make gpu-check`: a Python that has the packages of the group 'gpu' already.
GPU_PYTHON ?=
GPU_VENV := build/gpu/venv
CHECK_PYTHON = $(if $(GPU_PYTHON),$(shell command -v $(GPU_PYTHON)),$(CURDIR)/$(GPU_VENV)/bin/python)

# For `make dist`: where the packages go. Each Python builds with an environment of its own.
DIST ?= dist
DIST_VENV = $(CURDIR)/build/dist/$(shell $(PYTHON) -c \
  'import sysconfig; print(sysconfig.get_config_var("SOABI"))')

# For `make fuzz`, and for `make test-clang` and `make gpu-check`.
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?= npy onnx model aclnn
CMAKE_FLAGS ?=

# Debian's names.
LIBRARY_PACKAGES := g++ cmake ninja-build libhwy-dev libprotozero-dev
COMMAND_PACKAGES := $(LIBRARY_PACKAGES) libcli11-dev libfmt-dev libjpeg-dev libpng-dev
TEST_PACKAGES := $(COMMAND_PACKAGES) libgtest-dev libgmock-dev libbenchmark-dev pkg-config qemu-user
PYTHON_PACKAGES := ca-certificates python3-dev python3-venv
GPU_PACKAGES := $(LIBRARY_PACKAGES) $(PYTHON_PACKAGES) libgtest-dev libgmock-dev
LINT_PACKAGES := clang-format clang-tidy
OPENCV_PACKAGES := libgl1 libglib2.0-0
CROSS_PACKAGES := g++-aarch64-linux-gnu googletest qemu-user

CXX_FILES = $(wildcard $(shell git ls-files --cached --others --exclude-standard '*.h' '*.cc' '*.cu'))

# CUDA's toolkit is the one thing that no target installs. These files need its headers.
NVCC := $(shell command -v $(or $(CUDACXX),nvcc))
TOOLKIT_FILES := src/cuda/runtime.cc tests/cuda/mock_driver.cc tests/cuda/runtime_test.cc \
                 tests/cuda/stream_test.cc

TIDY = .venv/bin/python scripts/tidy.py --build build/release --jobs $(JOBS)

# The targets share a build folder, and each is parallel inside.
.NOTPARALLEL:
.PHONY: help demo build test lint format sanitize clean configure venv torch dist
.PHONY: test-races test-clang test-aarch64 test-no-avx test-packages test-swap fuzz
.PHONY: operator-table test-cuda gpu-check
.PHONY: bench bench-build bench-kernels bench-rivals bench-memory bench-report

help:
	@echo 'make demo      build the library, then pad and convolve with it'
	@echo 'make build     build everything into build/release'
	@echo 'make test      run the C++, Python and command-line tests'
	@echo 'make torch     install PyTorch, so that make test runs its tests too'
	@echo 'make lint      run clang-format, clang-tidy, ruff and mypy'
	@echo 'make format    reformat the C++ and Python code'
	@echo 'make sanitize  run the C++ tests under ASan and UBSan, and the streams under TSan'
	@echo 'make bench     time the kernels, then compare with ONNX Runtime, OpenVINO, ncnn and PyTorch'
	@echo 'make gpu-check run the tests of padding on an NVIDIA GPU, then time it beside PyTorch'
	@echo 'make dist      build an sdist and a manylinux wheel into dist/'
	@echo 'make clean     remove build/ and .venv/'
	@echo 'docs/architecture.md lists the longer checks: test-aarch64, fuzz and others.'

demo:
	@scripts/install-packages $(LIBRARY_PACKAGES)
	cmake --preset demo
	cmake --build --preset demo --parallel $(JOBS)
	build/release/bin/stridewise_demo

build: configure
	cmake --build --preset release --parallel $(JOBS)

test: build
	ctest --preset release --parallel $(JOBS)
	PYTHONPATH="$(RELEASE)/python" STRIDEWISE_COMMAND="$(RELEASE)/bin/stridewise" \
	  .venv/bin/python -m pytest

operator-table: build
	STRIDEWISE_REWRITE_PAGE=1 "$(RELEASE)/tests/graph/engine_test" --gtest_filter='OperatorTable.*'

lint: configure
	@scripts/install-packages $(LINT_PACKAGES)
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	@echo clang-format --dry-run && clang-format --dry-run --Werror $(CXX_FILES)
	@$(TIDY) $(filter-out $(TOOLKIT_FILES),$(filter %.cc,$(CXX_FILES)))

format: venv
	@scripts/install-packages clang-format
	.venv/bin/ruff format
	@clang-format -i $(CXX_FILES)

sanitize:
	@scripts/install-packages $(TEST_PACKAGES)
	cmake --preset sanitize
	cmake --build --preset sanitize --parallel $(JOBS)
	ctest --preset sanitize --parallel $(JOBS)
	cmake --preset threads
	cmake --build --preset threads --parallel $(JOBS)
	ctest --preset threads --parallel $(JOBS)

# Compiles and inspects the real kernels, and checks that the library still loads. It needs no GPU.
test-cuda: venv
ifeq ($(NVCC),)
	@echo 'There is no nvcc, so the CUDA back end is not compiled.'
else
	@scripts/install-packages $(LINT_PACKAGES)
	cmake --preset cuda
	cmake --build --preset cuda --parallel $(JOBS)
	$(RELEASE)/tests/cuda/cuda_library_test
	$(RELEASE)/tests/cuda/cuda_runtime_test
	$(NVCC) -ptx -arch=sm_90 -Isrc src/cuda/pad_kernel.cu -o $(RELEASE)/pad_kernel.ptx
	scripts/check-kernels $(RELEASE)/pad_kernel.ptx
	$(TIDY) $(TOOLKIT_FILES)
endif

# Pytest's plugins and the frameworks' warnings depend on the machine, so neither may fail the check.
gpu-check:
	@nvidia-smi --list-gpus 2>/dev/null || { echo 'There is no NVIDIA GPU to check.' >&2; exit 1; }
	@[ -n "$(NVCC)" ] || { echo "There is no nvcc: install CUDA's toolkit." >&2; exit 1; }
	@scripts/install-packages $(GPU_PACKAGES)
	@$(if $(GPU_PYTHON),,scripts/update-venv $(PYTHON) $(GPU_VENV) gpu)
	cmake --preset gpu -DPython_EXECUTABLE="$(CHECK_PYTHON)" $(CMAKE_FLAGS)
	cmake --build --preset gpu --parallel $(JOBS)
	build/gpu/tests/cuda/cuda_gpu_test
	PYTHONPATH=build/gpu/python PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 \
	  "$(CHECK_PYTHON)" -m pytest -W default tests/cuda
	PYTHONPATH=build/gpu/python "$(CHECK_PYTHON)" -m bench.gpu $(BENCH_FLAGS)

# The tests that are left out call fork, after which ThreadSanitizer allows no new thread.
test-races:
	@scripts/install-packages $(TEST_PACKAGES)
	cmake --preset races
	cmake --build --preset races --parallel $(JOBS)
	build/races/tests/runtime/runtime_tests \
	  --gtest_filter='BorrowedPool*:ParallelFor*:-*Fork*:*Caps*:*Processor*:*Tiny*'
	build/races/tests/stress/stress_test --gtest_filter='Concurrent*' --gtest_repeat=5
	build/races/tests/graph/engine_test --gtest_filter='LaterPlans*:StepQueue*'
	build/races/tests/ascend/operators/aclnn_tests --gtest_filter='*Streams*'
	build/races/tests/ascend/ge/ge_tests --gtest_filter='GeSession*'

test-clang:
	@scripts/install-packages $(TEST_PACKAGES) clang
	cmake --preset clang $(CMAKE_FLAGS)
	cmake --build --preset clang --parallel $(JOBS)
	ctest --test-dir build/clang --parallel $(JOBS) --output-on-failure --progress

# The second processor has no dot products.
test-aarch64:
	@scripts/install-packages $(LIBRARY_PACKAGES) $(CROSS_PACKAGES)
	cmake --preset aarch64
	cmake --build --preset aarch64 --parallel $(JOBS)
	scripts/run-emulated build/aarch64 '*' qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu neoverse-n1
	scripts/run-emulated build/aarch64 '*Integer*' qemu-aarch64 -L /usr/aarch64-linux-gnu -cpu cortex-a72

test-no-avx: build
	qemu-x86_64 -cpu Nehalem $(RELEASE)/bin/stridewise info | grep sse4
	scripts/run-emulated $(RELEASE) '*' qemu-x86_64 -cpu Nehalem

# The wheel is built from the sdist, which shows that the sdist is whole. auditwheel gives it the
# oldest manylinux tag that its symbols allow.
dist:
	@scripts/install-packages $(COMMAND_PACKAGES) $(PYTHON_PACKAGES)
	@scripts/update-venv $(PYTHON) "$(DIST_VENV)" dist
	rm -rf build/dist/raw
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) "$(DIST_VENV)/bin/python" -m build --outdir build/dist/raw \
	  -C cmake.define.STRIDEWISE_REQUIRE_NOTICES=ON
	PATH="$(DIST_VENV)/bin:$$PATH" auditwheel repair --wheel-dir "$(DIST)" build/dist/raw/*.whl
	cp build/dist/raw/*.tar.gz "$(DIST)"

test-packages: venv
	rm -rf build/dist/tested
	$(MAKE) dist DIST=build/dist/tested
	STRIDEWISE_DIST=build/dist/tested STRIDEWISE_PYTHON=$(PYTHON) \
	  .venv/bin/python -m pytest tests/packaging

# Other projects' warnings must not fail the check.
test-swap: configure
	@scripts/install-packages $(OPENCV_PACKAGES)
	@$(if $(SWAP_PYTHON),,scripts/update-venv $(PYTHON) $(SWAP_VENV) swap)
	cmake --build --preset release --parallel $(JOBS) --target stridewise_python
	PYTHONPATH="$(RELEASE)/python" $(or $(SWAP_PYTHON),$(SWAP_VENV)/bin/python) \
	  -m pytest -W default tests/swap

fuzz: venv
	@scripts/install-packages clang libclang-rt-dev
	cmake --preset fuzz
	cmake --build --preset fuzz --parallel $(JOBS)
	.venv/bin/python tests/fuzz/corpus.py build/fuzz/corpus
	for target in $(FUZZ_TARGETS); do \
	  build/fuzz/tests/fuzz/fuzz_$$target build/fuzz/corpus/$$target -artifact_prefix=build/fuzz/ \
	    -max_total_time=$(FUZZ_SECONDS) -max_len=4096 -timeout=30 || exit; \
	done

bench: bench-kernels bench-rivals

bench-kernels: bench-build
	$(RELEASE)/bin/stridewise_benchmarks --benchmark_min_time=0.01
	$(RELEASE)/bin/aclnn_benchmarks --benchmark_min_time=0.01

bench-rivals: bench-build
	@$(if $(BENCH_PYTHON),,scripts/update-venv $(PYTHON) $(BENCH_VENV) bench)
	PYTHONPATH="$(RELEASE)/python" $(or $(BENCH_PYTHON),$(BENCH_VENV)/bin/python) -m bench $(BENCH_FLAGS)

bench-memory: bench-build
	PYTHONPATH="$(RELEASE)/python" .venv/bin/python -m bench.memory $(NETWORKS) $(BENCH_FLAGS)

bench-report:
	$(PYTHON) -m bench.report build/bench/threads-*.json

bench-build: configure
	cmake --build --preset bench --parallel $(JOBS)

clean:
	rm -rf build .venv

configure: venv
	cmake --preset release

venv:
	@scripts/install-packages $(TEST_PACKAGES) $(PYTHON_PACKAGES)
	@scripts/update-venv $(PYTHON) .venv dev

torch: venv
	@scripts/update-venv $(PYTHON) .venv torch

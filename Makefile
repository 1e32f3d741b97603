# A thin cover over CMakePresets.json. Each target first installs whatever it needs and lacks.

PYTHON ?= python3
JOBS ?= $(shell nproc)
RELEASE := $(CURDIR)/build/release

# For `make bench`: a Python that has the rivals already, and flags for `python -m bench`.
BENCH_PYTHON ?=
BENCH_FLAGS ?=
BENCH_VENV := build/bench/venv

# Debian's names.
LIBRARY_PACKAGES := g++ cmake ninja-build libhwy-dev libprotozero-dev
TEST_PACKAGES := $(LIBRARY_PACKAGES) libcli11-dev libfmt-dev libstb-dev \
                 libgtest-dev libgmock-dev librapidcheck-dev libbenchmark-dev
PYTHON_PACKAGES := ca-certificates python3-dev python3-venv
LINT_PACKAGES := clang-format clang-tidy

CXX_FILES = $(wildcard $(shell git ls-files --cached --others --exclude-standard '*.h' '*.cc'))

# The targets share a build folder, and each is parallel inside.
.NOTPARALLEL:
.PHONY: help demo build test lint format sanitize clean configure venv
.PHONY: bench bench-build bench-kernels bench-rivals bench-report

help:
	@echo 'make demo      build the library, then pad and convolve with it'
	@echo 'make build     build everything into build/release'
	@echo 'make test      run the C++, Python and command-line tests'
	@echo 'make lint      run clang-format, clang-tidy, ruff and mypy'
	@echo 'make format    reformat the C++ and Python code'
	@echo 'make sanitize  run the C++ tests under ASan and UBSan, and the streams under TSan'
	@echo 'make bench     time the kernels, then compare with ONNX Runtime, OpenVINO and PyTorch'
	@echo 'make clean     remove build/ and .venv/'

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

lint: configure
	@scripts/install-packages $(LINT_PACKAGES)
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	@echo clang-format --dry-run && clang-format --dry-run --Werror $(CXX_FILES)
	@.venv/bin/python scripts/tidy.py --build build/release --jobs $(JOBS) $(filter %.cc,$(CXX_FILES))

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

bench: bench-kernels bench-rivals

bench-kernels: bench-build
	$(RELEASE)/bin/stridewise_benchmarks --benchmark_min_time=0.01
	$(RELEASE)/bin/aclnn_benchmarks --benchmark_min_time=0.01

bench-rivals: bench-build
	@$(if $(BENCH_PYTHON),,scripts/update-venv $(PYTHON) $(BENCH_VENV) bench)
	PYTHONPATH="$(RELEASE)/python" $(or $(BENCH_PYTHON),$(BENCH_VENV)/bin/python) -m bench $(BENCH_FLAGS)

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

# Each target sets up what it needs in .venv and build/, from Python, make and a C++ compiler.

PYTHON ?= python3
VENV := $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(PATH)
SITE = $(shell $(VENV)/bin/python -c "import sysconfig; print(sysconfig.get_path('platlib'))")
PIP := $(VENV)/bin/python -m pip --disable-pip-version-check --quiet
BUILD := build/main
# For example: make build CMAKE_OPTIONS=-DORTHOFIT_ISAS=baseline
CMAKE_OPTIONS ?=
CPP_FILES = $(shell find cpp bench examples -name '*.cpp' -o -name '*.hpp')

.PHONY: demo test bench lint format build test-python test-cpp test-install clean

demo: build
	$(VENV)/bin/python examples/co2.py

test: test-cpp test-install test-python

bench: build .venv/has-bench
	cmake --build $(BUILD) --target eigen_peer latency
	$(VENV)/bin/python bench/run.py $(BENCH_OPTIONS)
	@echo; $(BUILD)/bench/latency

lint: .venv/has-lint
	ruff check .
	ruff format --check .
	mypy
	@clang-format --dry-run --Werror $(CPP_FILES)

format: .venv/has-lint
	ruff check --fix-only --quiet .
	ruff format --quiet .
	@clang-format -i $(CPP_FILES)

# An editable install. It keeps its build tree, so only what changed is compiled again.
build: .venv/has-build
	@echo "Building orthofit; the first time takes a few minutes."
	@$(PIP) install --no-build-isolation --no-deps --editable . -Cbuild-dir=$(BUILD) \
	  -Cbuild.targets=_core -Ccmake.define.ORTHOFIT_TESTS=ON -Ccmake.define.ORTHOFIT_BENCH=ON \
	  $(addprefix -Ccmake.args=,$(CMAKE_OPTIONS))

test-python: build .venv/has-test
	@for isa in $$(python -c "import orthofit; print(*orthofit.build_info()['available_isas'])"); do \
	  echo "ORTHOFIT_ISA=$$isa pytest"; ORTHOFIT_ISA=$$isa pytest -q || exit 1; \
	done

test-cpp: build
	cmake --build $(BUILD)
	ctest --test-dir $(BUILD) --output-on-failure

test-install: test-cpp
	sh cpp/tests/consume_installed.sh $(BUILD) $(SITE)

clean:
	rm -rf build .venv

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv
	$(PIP) install "pip>=25.1"

.venv/has-%: pyproject.toml | .venv/pyvenv.cfg
	$(PIP) install --group $*
	@touch $@

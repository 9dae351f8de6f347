# Each target sets up what it needs in .venv and build/, from Python, make and a C++ compiler.

PYTHON ?= python3
VENV := $(CURDIR)/.venv
export PATH := $(VENV)/bin:$(PATH)
SITE = $(shell $(VENV)/bin/python -c "import sysconfig; print(sysconfig.get_path('platlib'))")
PIP := $(VENV)/bin/python -m pip --disable-pip-version-check --quiet
BUILD := build/main
# For example: make build CMAKE_OPTIONS=-DORTHOFIT_ISAS=baseline
CMAKE_OPTIONS ?=
SETTINGS = $(addprefix cmake.args=,$(CMAKE_OPTIONS))
IN_BUILD_TREE = --no-build-isolation --no-deps -Cbuild-dir=$(BUILD) -Cbuild.targets=_core \
  -Ccmake.define.ORTHOFIT_TESTS=ON -Ccmake.define.ORTHOFIT_BENCH=ON $(addprefix -C,$(SETTINGS))
# With QUICK=1, test-wheel, test-sdist and test-git build only the baseline, and optimise only
# its kernels.
QUICK_SETTINGS := cmake.build-type=Quick cmake.define.CMAKE_CXX_FLAGS_QUICK=-DNDEBUG \
  cmake.define.ORTHOFIT_ISAS=baseline
PACKAGE_SETTINGS = $(addprefix --config-setting=,$(SETTINGS) $(if $(QUICK),$(QUICK_SETTINGS)))
CPP_FILES = $(shell find cpp bench examples -name '*.cpp' -o -name '*.hpp')

# Other builds of the C++ tests, each inside examples/cpp by add_subdirectory. Outside the kernels
# they are not release builds, which keeps Eigen's assertions and shortens the build.
VARIANTS := test-address test-address-quick test-thread test-clang test-aarch64
SANITIZERS := -g1 -fsanitize=address,undefined -fno-sanitize-recover=all
# The checks of each pointer take a third of the time to compile. Without them the address sanitizer
# still sees each load and store.
QUICK_SANITIZERS := $(SANITIZERS) -Og -fno-sanitize=null,alignment,vptr,pointer-overflow,object-size
test-address: VARIANT = -DCMAKE_CXX_FLAGS="$(SANITIZERS)"
test-address-quick: VARIANT = -DCMAKE_CXX_FLAGS="$(QUICK_SANITIZERS)" -DORTHOFIT_ISAS=baseline
test-thread: VARIANT = -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_CXX_FLAGS="-g1 -fsanitize=thread" \
  -DCMAKE_EXE_LINKER_FLAGS=-Wl,--allow-multiple-definition  # both it and the tests define new
test-clang: VARIANT = -DCMAKE_CXX_COMPILER=clang++ -DORTHOFIT_WERROR=ON
test-aarch64: VARIANT = --toolchain $(CURDIR)/cmake/aarch64.cmake -DORTHOFIT_WERROR=ON
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)

.PHONY: demo test bench accuracy docs lint format stubs build clean test-python test-cpp test-install \
  $(VARIANTS) test-no-avx test-archives test-wheel test-sdist test-git wheel-platforms

demo: build
	$(VENV)/bin/python examples/co2.py

test: test-cpp test-install test-python

bench: build .venv/has-bench
	cmake --build $(BUILD) --target eigen_peer latency
	$(VENV)/bin/python bench/run.py $(BENCH_OPTIONS)

accuracy: build .venv/has-test
	$(VENV)/bin/python bench/accuracy.py

docs: build .venv/has-test .venv/has-docs
	mkdocs build --strict --site-dir $(CURDIR)/build/site

lint: .venv/has-lint
	ruff check .
	ruff format --check .
	mypy
	@clang-format --dry-run --Werror $(CPP_FILES)

format: .venv/has-lint
	ruff check --fix-only --quiet .
	ruff format --quiet .
	@clang-format -i $(CPP_FILES)

# Run this after a change to cpp/bindings. The file is committed, because lint runs before a build.
stubs: build .venv/has-lint
	python -c "from orthofit import _core; print(_core.generate_stub())" > $(BUILD)/_core.pyi
	ruff format --quiet --config pyproject.toml $(BUILD)/_core.pyi
	cp $(BUILD)/_core.pyi python/orthofit/_core.pyi

# An editable install. It keeps its build tree, so only what changed is compiled again.
build: .venv/has-build
	@echo "Building orthofit; the first time takes a few minutes."
	@$(PIP) install $(IN_BUILD_TREE) --editable .

# Each worker imports every peer library, so more than a few cost memory and gain little.
test-python: build .venv/has-test
	@for isa in $$(python -c "import orthofit; print(*orthofit.build_info()['available_isas'])"); do \
	  echo "ORTHOFIT_ISA=$$isa pytest"; \
	  ORTHOFIT_ISA=$$isa pytest -q --numprocesses auto --maxprocesses 4 || exit 1; \
	done

test-cpp: build
	cmake --build $(BUILD)
	ctest --test-dir $(BUILD) --output-on-failure --parallel $(JOBS)

test-install: test-cpp
	sh cpp/tests/consume_installed.sh $(BUILD) $(SITE)

$(VARIANTS): test-%: .venv/has-build
	cmake -S examples/cpp -B build/$* -G Ninja -DORTHOFIT_SOURCE=$(CURDIR) -DORTHOFIT_TESTS=ON \
	  -DCMAKE_PREFIX_PATH=$(SITE) $(VARIANT) $(CMAKE_OPTIONS)
	cmake --build build/$* --parallel $(JOBS)
	ctest --test-dir build/$* --output-on-failure --no-tests=error --parallel $(JOBS)

# An AVX instruction ends the program on these processors. NumPy needs the second.
test-no-avx: test-cpp
	qemu-x86_64 -cpu qemu64 $(BUILD)/cpp/tests/orthofit_tests
	OPENBLAS_CORETYPE=Nehalem qemu-x86_64 -cpu Nehalem $(VENV)/bin/python examples/co2.py

define check_dist
python .ci/check_archives.py dist/*.tar.gz dist/*.whl
sh .ci/install_and_run.sh $(PYTHON) dist/*.whl
endef

# This packs the wheel from the build tree, so nothing is compiled again.
test-archives: build .venv/has-package
	rm -rf dist
	python -m build --sdist
	$(PIP) wheel $(IN_BUILD_TREE) --wheel-dir dist .
	$(check_dist)

# This builds the wheel from the source archive.
test-wheel: .venv/has-package
	rm -rf dist
	python -m build $(PACKAGE_SETTINGS)
	$(check_dist)

test-sdist: .venv/has-package
	rm -rf dist
	python -m build --sdist
	sh .ci/install_and_run.sh $(PYTHON) dist/*.tar.gz $(PACKAGE_SETTINGS)

test-git:
	sh .ci/install_and_run.sh $(PYTHON) git+file://$(CURDIR)@$$(git rev-parse HEAD) $(PACKAGE_SETTINGS)

wheel-platforms: .venv/has-package
	for platform in linux macos; do cibuildwheel --print-build-identifiers --platform $$platform || exit 1; done

clean:
	rm -rf build dist .venv

.venv/pyvenv.cfg:
	$(PYTHON) -m venv .venv
	$(PIP) install "pip>=25.1"

.venv/has-%: pyproject.toml | .venv/pyvenv.cfg
	$(PIP) install --group $*
	@touch $@

PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check $(PIP_FLAGS)
C_FILES := $(sort $(shell find csrc -name '*.[ch]'))
CYTHON_FILES := $(wildcard pipeline/_runtime/*/*.pyx pipeline/_runtime/*/*.pxd)
NATIVE := setup.py $(C_FILES) $(CYTHON_FILES)
WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wvla -Werror
CODECS := JPEG PNG DEFLATE WEBP

sources_in = $(wildcard $(1:%=csrc/%/*.c))
JPEG_SOURCES := $(call sources_in,base data codecs/jpeg)
PNG_SOURCES := $(call sources_in,base data codecs/png)
NEON_SOURCES := $(call sources_in,base data scheduler program) \
	$(addprefix csrc/kernels/image/,resize.c bilinear_neon.c fixed_filters.c strips.c)
FORMAT_SOURCES := $(call sources_in,base data scheduler formats program) \
	$(call sources_in,kernels/audio kernels/records kernels/text) csrc/kernels/image/exif.c
SANITIZING_CC := $(CC) -std=c11 -O1 -g $(WARNINGS) -D_GNU_SOURCE -Icsrc \
	-fsanitize=address,undefined -fno-sanitize-recover=all
ARM_CC := aarch64-linux-gnu-gcc -static -std=c11 -O3 -ffp-contract=off $(WARNINGS) -D_GNU_SOURCE \
	-Icsrc $(ARM_FLAGS)
FUZZ ?= 0 1000000000 1200

WRAPPED := malloc calloc realloc strndup free mmap PyMem_Calloc open read pread pthread_create
SANITIZE_address := -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZE_thread := -fsanitize=thread
STRESS ?= 0 1000000000 600
ENDINGS ?= 0 1000

OLDEST := 3.11
NEWEST := 3.15
GPU_PYTHON ?= 3.12
CODEC_PACKAGES := libjpeg-turbo libpng libdeflate libwebp-base zlib
ARM_TOOLS := $(abspath build/arm-tools)
WHEEL_PYTHON ?= $(shell $(PYTHON) -c 'import sys; print("%d.%d" % sys.version_info[:2])')
CREATE = command -v micromamba >/dev/null || { echo "this needs micromamba on the PATH"; exit 1; }; \
	micromamba create --yes --quiet --prefix $(abspath $(@D)) -c conda-forge
ifeq ($(shell uname),Darwin)
BUNDLER := delocate
else
BUNDLER := auditwheel patchelf
SYSROOT := sysroot_linux-$(subst x86_,,$(shell uname -m))=2.28
endif

.PHONY: demo test test-all test-integration test-installs fuzz fuzz-arm stress lint
.PHONY: soak wheel wheel-arm test-arm gpu-bundle api docs golden bench bench-ops bench-rules clean

demo: $(VENV)/built
	mkdir -p build
	$(BIN)/python examples/demo.py --timeline build/demo-timeline.png $(if $(DATA),"$(DATA)")

test: $(VENV)/built
	$(BIN)/pytest $(TESTS)

test-all: test test-integration

test-integration: $(VENV)/built $(VENV)/frameworks build/seaweedfs/installed
	$(BIN)/pytest tests/integration

test-installs: $(VENV)/built $(VENV)/frameworks build/python-$(NEWEST)/installed \
		build/free-threaded/installed
	$(MAKE) gpu-bundle GPU_PYTHON=$(OLDEST)
	OLDEST_PYTHON=$(abspath build/toolchain-$(OLDEST)/bin/python) \
	FREE_THREADED_PYTHON=$(abspath build/free-threaded/bin/python) \
	NEWEST_PYTHON=$(abspath build/python-$(NEWEST)/bin/python) $(BIN)/pytest tests/installs

# The long forms of the tests that .ci/run runs in short form.
soak: fuzz stress
	PIPELINE_PROGRAMS=0:100000 $(MAKE) test TESTS=tests/test_programs.py
	INSTALLED_TESTS=tests $(MAKE) test-installs

# FUZZ is the first seed, the most inputs and the most seconds.
fuzz: build/fuzz-jpeg build/fuzz-png build/fuzz-formats
	build/fuzz-jpeg $(FUZZ)
	build/fuzz-png $(FUZZ)
	build/fuzz-formats $(FUZZ)

build/fuzz-jpeg: tests/fuzz/jpeg.c tests/fuzz/images.h $(C_FILES)
	mkdir -p build
	$(SANITIZING_CC) -DPL_WITH_JPEG $< $(JPEG_SOURCES) -ljpeg -lpthread -o $@

build/fuzz-png: tests/fuzz/png.c tests/fuzz/images.h $(C_FILES)
	mkdir -p build
	$(SANITIZING_CC) -DPL_WITH_PNG -DPL_WITH_DEFLATE $< $(PNG_SOURCES) -lpng -ldeflate -lz -lpthread -o $@

# The NEON forms, under emulation. On Debian it needs gcc-aarch64-linux-gnu, qemu-user and
# libjpeg62-turbo-dev:arm64.
fuzz-arm:
	mkdir -p build
	$(ARM_CC) -DPL_WITH_JPEG tests/fuzz/jpeg.c $(JPEG_SOURCES) -ljpeg -o build/fuzz-jpeg-arm
	$(ARM_CC) tests/fuzz/neon.c $(NEON_SOURCES) -lm -o build/fuzz-neon-arm
	qemu-aarch64 build/fuzz-jpeg-arm $(FUZZ)
	qemu-aarch64 build/fuzz-neon-arm

build/fuzz-formats: tests/fuzz/formats.c $(C_FILES)
	mkdir -p build
	$(SANITIZING_CC) $< $(FORMAT_SOURCES) -lz -lm -lpthread -o $@

# STRESS is the first seed, the most pipelines and the most seconds, for each sanitizer.
# ENDINGS is the first seed, and how many programs are stopped at a random moment.
stress: build/stress-address/built build/stress-thread/built
	$(BIN)/python -m tests.stress address $(STRESS)
	$(BIN)/python -m tests.stress thread $(STRESS)
	$(BIN)/python -m tests.stress.endings $(ENDINGS)

build/stress-%/built: $(VENV)/built tests/stress/faults.c
	mkdir -p $(@D)
	$(CC) -std=c11 -O1 $(WARNINGS) -D_GNU_SOURCE -shared -fPIC tests/stress/faults.c -o $(@D)/libfaults.so
	@CFLAGS="$(SANITIZE_$*) -fno-omit-frame-pointer -U_FORTIFY_SOURCE" \
	LDFLAGS="$(SANITIZE_$*) $(WRAPPED:%=-Wl,--wrap=%) -Wl,--no-as-needed $(abspath $(@D))/libfaults.so -Wl,--allow-shlib-undefined" \
		$(BIN)/python setup.py --quiet build_ext --build-lib $(@D) --build-temp $(@D)/objects
	touch $@

lint: $(VENV)/built $(VENV)/linters
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(BIN):$$PATH" cython-lint $(CYTHON_FILES)
	$(BIN)/mypy
	$(BIN)/stubtest --mypy-config-file pyproject.toml --ignore-disjoint-bases --ignore-missing-stub \
		pipeline._runtime
	$(BIN)/python -m tools.check_constructors
	$(BIN)/lint-imports --no-cache
	$(BIN)/python -m tools.check_layers
	for source in $(filter %.c,$(C_FILES)); do \
		$(CC) -std=c11 -O2 $(WARNINGS) -D_GNU_SOURCE $(CODECS:%=-DPL_WITH_%) -Icsrc \
			-c $$source -o /dev/null || exit 1; \
	done

wheel: dist/built-$(WHEEL_PYTHON)

dist/built-%: build/toolchain-%/installed pyproject.toml $(NATIVE) $(shell find pipeline -name '*.py' -o -name '*.pyi')
	micromamba run --prefix $(abspath $(<D)) python tools/build_wheel.py dist
	touch $@

# A cross compiler builds it, and Python runs under QEMU. On Debian that needs qemu-user.
wheel-arm: build/arm/installed $(VENV)/built
	PATH="$(abspath build/arm/bin):$(ARM_TOOLS)/bin:$$PATH" PIPELINE_TRANSLATIONS=$(abspath build/cython) \
	CC=$(ARM_TOOLS)/bin/aarch64-conda-linux-gnu-gcc build/arm/bin/python tools/build_wheel.py dist/arm

# The tests run beside the installed wheel, and not in the checkout.
test-arm:
	rm -rf build/arm-tests
	build/arm/bin/python -m pip install --quiet --force-reinstall --no-deps dist/arm/*.whl
	build/arm/bin/python -m pip install --quiet --no-compile "$$(ls dist/arm/*.whl)[test]"
	mkdir build/arm-tests
	cp -r bench docs examples tests tools *.md pyproject.toml build/arm-tests
	cd build/arm-tests && ../arm/bin/python -m pytest --timeout=3000 $(TESTS)

gpu-bundle: $(VENV)/built
	$(MAKE) wheel WHEEL_PYTHON=$(GPU_PYTHON)
	$(BIN)/python -m tools.gpu_bundle $(GPU_PYTHON) dist/gpu-bundle $(if $(PHOTOS),--photos "$(PHOTOS)")

api: $(VENV)/built
	$(BIN)/python -m tools.api_page > docs/api.md
	$(BIN)/python -m tools.api_page --new-names tests/formats/released-names.txt

docs: $(VENV)/linters
	$(BIN)/mkdocs build --strict --quiet
	@echo "To read it: $(BIN)/python -m http.server --bind 127.0.0.1 --directory build/site"

golden: $(VENV)/built $(VENV)/frameworks
	$(BIN)/python -m tests.golden.record $(NAMES)

bench-rules: $(VENV)/built
	$(BIN)/python -m bench.rules $(RULES)

bench-ops: $(VENV)/built .venv-peers/installed
	.venv-peers/bin/python -m bench.ops $(OPS) $(if $(PHOTOS),--photos "$(PHOTOS)")

bench: $(VENV)/built .venv-peers/installed $(if $(WORKLOADS),,bench-rules bench-ops)
	$(BIN)/python -m bench $(WORKLOADS) $(if $(PHOTOS),--photos "$(PHOTOS)")

clean:
	rm -rf build dist $(VENV) .venv-* pipeline/_runtime/*.so pipeline/_runtime/*/*.so pipeline/_runtime/*.dylib

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP) "setuptools>=77" "Cython>=3.1" "numpy>=2.0"
	$(PIP) --no-build-isolation --editable ".[test]"
	touch $@

$(VENV)/built: $(VENV)/installed $(NATIVE)
	@if [ -n "$$(find $(NATIVE) -newer $<)" ]; then \
		$(BIN)/python setup.py --quiet build_ext --inplace; \
	fi
	touch $@

$(VENV)/linters: $(VENV)/installed
	$(PIP) cython-lint import-linter "mkdocs<2" mkdocs-material mypy ruff
	touch $@

$(VENV)/frameworks: $(VENV)/installed tests/integration/requirements.txt
	$(PIP) --requirement tests/integration/requirements.txt
	touch $@

.PRECIOUS: build/toolchain-%/installed
build/toolchain-%/installed:
	@$(CREATE) python=$* pip c-compiler $(SYSROOT) $(CODEC_PACKAGES)
	$(@D)/bin/python -m pip install --quiet build $(BUNDLER)
	touch $@

build/arm-tools/installed:
	@$(CREATE) gcc_impl_linux-aarch64 sysroot_linux-aarch64=2.28 patchelf
	touch $@

build/arm/installed: build/arm-tools/installed
	@$(CREATE) --platform linux-aarch64 --no-pyc python=$(OLDEST) pip $(CODEC_PACKAGES)
	tools/emulate_python.sh $(@D)/bin/python $(ARM_TOOLS)/aarch64-conda-linux-gnu/sysroot
	$(@D)/bin/python -m pip install --quiet --no-compile build auditwheel
	touch $@

build/free-threaded/installed:
	@$(CREATE) python-freethreading=3.14
	touch $@

build/seaweedfs/installed:
	@$(CREATE) "seaweedfs>=4.18"
	touch $@

build/python-%/installed:
	@$(CREATE) python=$* pip
	touch $@

.venv-peers/installed: bench/peers.txt
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement bench/peers.txt
	touch $@

# Each target sets up what it needs in .venv. They need Python 3.11 or later and a C++17 compiler.
PYTHON ?= python3
BIN := .venv/bin
NATIVE := $(shell find runtime -path runtime/build -prune -o -name node_modules -prune -o \
	\( -name '*.cc' -o -name '*.h' -o -name '*.inc' -o -name '*.cmake' -o -name CMakeLists.txt \) -print)

# Containers often set this, and each of the tests' many processes would then compile its imports anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-slow lint dist

demo: .venv/installed
	$(BIN)/edgeflow demo -o build/demo

test: .venv/installed-checks
	$(BIN)/pytest -n auto --dist loadfile

test-slow: .venv/installed-checks
	$(BIN)/pytest -m slow

lint: .venv/installed-checks
	PATH="$(CURDIR)/$(BIN):$$PATH" .ci/lint

# The packages of a release, in dist/. TARGETS="linux-x86_64 wasm" builds only those.
dist: build/dist-tools/installed
	build/dist-tools/bin/python -m packages $(if $(TARGETS),--targets $(TARGETS)) $(DIST_FLAGS)

build/dist-tools/installed: packages/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml $(NATIVE) | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-checks: pyproject.toml $(NATIVE) | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --editable '.[test,lint]'
	touch $@ .venv/installed

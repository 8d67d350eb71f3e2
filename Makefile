PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python
PYTEST = $(BIN)/pytest -n 2 --dist loadfile $(PYTEST_FLAGS)

# Without cached bytecode, each of the tests' many processes compiles TensorFlow anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: generate test test-all test-sweeps lint lint-types lint-style
.PHONY: golden typecheck-matrix bench clean

generate: .venv/.installed
	$(BIN)/opwright generate --then-check

# After the lint, whose cache the tests' own runs of mypy start from.
test: lint
	$(PYTEST)

# The files under make/ add to this.
test-all: test test-sweeps

test-sweeps: generate .venv/.test-tools
	$(PYTEST) -m sweep

# mypy keeps one core busy, and the rest take the other.
lint: generate .venv/.test-tools
	$(MAKE) --no-print-directory --jobs 2 lint-types lint-style

lint-types:
	$(BIN)/mypy

# The sweeps hold the generated files against black.
lint-style:
	$(BIN)/ruff check . generated/opwright_tf
	$(BIN)/black --check --quiet .
	$(BIN)/lint-imports --no-logo

# Takes the generator's present output as the expected one. Read the diff.
golden: generate .venv/.test-tools
	$(BIN)/python -m tests.generator.test_golden

typecheck-matrix: generate .venv/.test-tools
	$(BIN)/python -m tests.conformance.matrix

bench: generate .venv/.test-tools
	$(BIN)/python -m benchmarks $(PARTS)

clean:
	rm -rf .venv build dist site generated/opwright_proto generated/opwright_tf

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv

# The editable install compiles the schemas.
.venv/.installed: pyproject.toml hatch_build.py $(wildcard proto/opwright_proto/*.proto) | $(BIN)/uv
	$(INSTALL) --reinstall-package opwright --editable .
	touch $@

.venv/.test-tools: pyproject.toml | .venv/.installed
	$(INSTALL) --group test
	touch $@

include $(wildcard make/*.mk)

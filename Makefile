PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python

.PHONY: generate test lint clean

generate: .venv/.installed
	$(BIN)/opwright generate
	$(BIN)/opwright check

test: .venv/.test-tools generate lint
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/.test-tools
	$(BIN)/ruff check . generated/opwright_tf
	$(BIN)/mypy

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

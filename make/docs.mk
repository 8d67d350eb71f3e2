.PHONY: docs

# Builds the manual into site/.
docs: .venv/.docs-tools
	$(BIN)/mkdocs build

.venv/.docs-tools: pyproject.toml | .venv/.installed
	$(INSTALL) --group docs
	touch $@

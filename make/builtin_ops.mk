.PHONY: builtin-ops

# Refreshes the runtime's extract of the registry. A test fails while it is stale.
builtin-ops: .venv/.installed
	$(BIN)/opwright generate
	$(BIN)/python make/builtin_ops.py

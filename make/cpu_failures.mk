.PHONY: cpu-failures

# Refreshes what the docstrings know to fail on a CPU. A sweep fails while it is stale.
cpu-failures: generate .venv/.test-tools
	$(BIN)/python -m tests.registry.test_cpu_failures
	$(BIN)/opwright generate

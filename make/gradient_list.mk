.PHONY: gradient-list

# Refreshes what the docstrings know of opwright_grad's rules. A test fails while it is stale.
gradient-list: generate .venv/.test-tools
	$(BIN)/python -m tests.registry.test_gradient_list

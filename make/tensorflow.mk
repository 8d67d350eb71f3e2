OLDEST := build/oldest-tensorflow

.PHONY: test-oldest-tensorflow
test-all: test-oldest-tensorflow

# We call parts of TensorFlow that are private, so each end of the range that the README
# claims is tested. `make test` covers the newest.
test-oldest-tensorflow: $(OLDEST)/.installed generate
	PYTHONPATH=runtime:codegen:generated $(OLDEST)/bin/python -m pytest \
	    tests/eager/test_eager.py tests/eager/test_tracing.py tests/eager/test_session.py

$(OLDEST)/.installed: pyproject.toml make/tensorflow.mk | .venv/.test-tools
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(OLDEST)
	$(BIN)/uv pip install --quiet --python $(OLDEST)/bin/python \
	    --requirements pyproject.toml 'tensorflow-cpu==2.20.*' hypothesis pytest
	touch $@

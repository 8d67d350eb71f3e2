.PHONY: registry

GPU_BUILD := build/gpu-tensorflow

# Refreshes our copy of TensorFlow's op signatures and kernels from the installed release.
# Only the wheel `tensorflow` lists the GPU's kernels, so it gets an environment.
registry: .venv/.test-tools
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(GPU_BUILD)
	$(BIN)/uv pip install --quiet --python $(GPU_BUILD)/bin/python tensorflow==$$( \
	    $(BIN)/python -c 'import tensorflow; print(tensorflow.__version__)')
	$(BIN)/opwright dump tensorflow --kernels --python $(GPU_BUILD) \
	    --exclude proto/registry/excluded.txt \
	    --output proto/registry/ops/kernels.pbtxt
	$(BIN)/opwright dump tensorflow --no-prose \
	    --exclude proto/registry/excluded.txt \
	    --retired proto/registry/ops/retired.pbtxt \
	    --output proto/registry/ops/tensorflow.pbtxt

# Wraps the op libraries of a third-party wheel. It pins a TensorFlow of its own, so it
# gets an environment of its own, and stays out of CI.
TEXT := build/tensorflow-text
TEXT_PYTHON := PYTHONPATH=runtime:codegen:generated:$(TEXT) $(TEXT)/venv/bin/python

.PHONY: test-tensorflow-text
test-all: test-tensorflow-text
test-tensorflow-text: $(TEXT)/.installed .venv/.test-tools
	$(TEXT_PYTHON) tests/registry/tensorflow_text_ops.py $(TEXT)
	$(BIN)/mypy --strict --cache-dir $(TEXT)/mypy $(TEXT)/text_ops

$(TEXT)/.installed: pyproject.toml | .venv/.installed
	$(BIN)/uv venv --quiet --allow-existing --python $(BIN)/python $(TEXT)/venv
	$(BIN)/uv pip install --quiet --python $(TEXT)/venv/bin/python \
	    --requirements pyproject.toml tensorflow-text
	touch $@

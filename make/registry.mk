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

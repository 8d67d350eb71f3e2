.PHONY: registry

# Refreshes our copy of TensorFlow's op signatures from the installed release.
registry: .venv/.test-tools
	$(BIN)/opwright dump tensorflow --no-prose \
	    --exclude proto/registry/excluded.txt \
	    --retired proto/registry/ops/retired.pbtxt \
	    --output proto/registry/ops/tensorflow.pbtxt

# Other releases of TensorFlow, and op libraries that pin one. Each has an environment of
# its own under build/, and stays out of CI.
OLDEST := build/tensorflow-2.15
BETWEEN := build/tensorflow-2.18
TEXT := build/tensorflow-text
IO := build/tensorflow-io
ON_OUR_PATH := PYTHONPATH=$(CURDIR)/runtime:$(CURDIR)/codegen:$(CURDIR)/generated

# TensorFlow 2.15 has no wheel for a later Python. The addons do not load in tensorflow-cpu.
$(OLDEST)/.installed: ITS_PYTHON = 3.11
$(OLDEST)/.installed: WANTED = 'tensorflow==2.15.*' tensorflow-addons
$(BETWEEN)/.installed: ITS_PYTHON = 3.11
$(BETWEEN)/.installed: WANTED = 'tensorflow-cpu==2.18.*'
$(TEXT)/.installed: ITS_PYTHON = $(BIN)/python
$(TEXT)/.installed: WANTED = tensorflow-text
$(IO)/.installed: ITS_PYTHON = 3.11
$(IO)/.installed: WANTED = 'tensorflow-cpu==2.16.*' 'tensorflow-io==0.37.*'

.PHONY: test-old-tensorflows test-op-libraries
test-all: test-old-tensorflows test-op-libraries

# We call parts of TensorFlow that are private, so the range that the README claims is
# tested at its start and in its middle. `make test` covers its end.
RUNNING_TESTS := tests/eager $(patsubst %,tests/authors/test_%.py, \
    hooks libraries names python_ops typed_raw_ops)
test-old-tensorflows: $(OLDEST)/.installed $(BETWEEN)/.installed generate
	$(ON_OUR_PATH) $(OLDEST)/bin/python -m pytest $(RUNNING_TESTS)
	$(ON_OUR_PATH) $(BETWEEN)/bin/python -m pytest $(RUNNING_TESTS)

test-op-libraries: $(OLDEST)/.installed $(TEXT)/.installed $(IO)/.installed \
    generate .venv/.test-tools
	$(BIN)/python -m tests.authors.third_party tensorflow_addons $(OLDEST)
	$(BIN)/python -m tests.authors.third_party tensorflow_text $(TEXT)
	$(BIN)/python -m tests.authors.third_party tensorflow_io $(IO)

build/tensorflow-%/.installed: pyproject.toml make/tensorflow.mk | .venv/.installed
	$(BIN)/uv venv --quiet --clear --python $(ITS_PYTHON) $(@D)
	$(BIN)/uv pip install --quiet --python $(@D)/bin/python \
	    --requirements pyproject.toml filelock hypothesis pytest $(WANTED)
	touch $@

"""Models to test on: public ones, and ones that TensorFlow exports during the run.

    @pytest.mark.parametrize("name", EVERY_MODEL)
    def test_something(name, tmp_path_factory):
        model = read_model(model_path(name, tmp_path_factory))

An exported model is a SavedModel folder whose `serving_default` signature takes
`example_inputs(name)`. `frozen_convolution` is a GraphDef, from `x:0` to `Identity:0`.
"""

import os

import numpy as np
import pytest
from filelock import FileLock

from tests.support.paths import REFERENCE, needs_reference

REFERENCE_MODELS = {
    name.partition(".")[0]: REFERENCE / "models" / name
    for name in (
        "mnist.pb",
        "lstm_v1.pbtxt",
        "kmeans.meta",
        "counter",
        "guesslang",
        "keras_lstm",
    )
}


def _ramp(*shape):
    return np.linspace(-1, 1, np.prod(shape), dtype=np.float32).reshape(shape)


_INPUTS = {
    "convolution": _ramp(2, 8, 8, 1),
    "frozen_convolution": _ramp(2, 8, 8, 1),
    "lstm": _ramp(2, 5, 3),
    "control_flow": np.array(27, np.int32),
    "dataset": np.arange(10, dtype=np.int64),
    "strings": np.array([b"The quick, brown fox", "Grüße  aus Köln".encode()], object),
    "lookup": np.array([b"pear", b"apple", b"quince"], object),
}
EXPORTED_MODELS = tuple(_INPUTS)
EVERY_MODEL = (
    *(pytest.param(name, marks=needs_reference) for name in REFERENCE_MODELS),
    *EXPORTED_MODELS,
)


def reference_marks(name):
    is_large = name in ("guesslang", "keras_lstm", "lstm_v1")
    return [needs_reference, pytest.mark.sweep] if is_large else [needs_reference]


# For a slow test: every model, but the largest only in `make test-all`.
SOME_MODELS = (
    *(pytest.param(name, marks=reference_marks(name)) for name in REFERENCE_MODELS),
    *EXPORTED_MODELS,
)


def example_inputs(name):
    """What an exported model takes, by the names in its signature."""
    return {"x": _INPUTS[name]}


def model_path(name, tmp_path_factory):
    """Where a model is. The first test of a run to ask for one exports it."""
    if name in REFERENCE_MODELS:
        return REFERENCE_MODELS[name]
    run_folder = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        run_folder = run_folder.parent
    path = run_folder / "exported_models" / name
    path.parent.mkdir(exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            # Imported late, so that collecting tests does not load TensorFlow.
            from tests.support import exports

            draft = path.with_suffix(".draft")
            getattr(exports, name)(draft, _INPUTS[name])
            draft.rename(path)
    return path

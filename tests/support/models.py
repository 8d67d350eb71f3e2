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
# Every public model that has weights.
WEIGHTED_MODELS = {
    name: REFERENCE / "models" / name
    for name in (
        "counter",
        "guesslang",
        "keras_lstm",
        "half_plus_two",
        "half_plus_two_gpu",
        "regression",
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
_INPUTS |= {
    "keras_convolution": _ramp(2, 8, 8, 1),
    "keras_recurrent": _ramp(2, 5, 3),
    "keras_embedding": np.array([[b"apple quince pear"], [b"fig"]], object),
    "partitioned": np.array([0, 6, 9], np.int64),
    "mutable_table": np.array([b"pear", b"quince"], object),
    "vocabulary_v1": np.array([b"pear", b"apple", b"quince"], object),
    "composite": np.array([b"a b", b"c"], object),
}
# Written by Keras 3's own `model.export`.
KERAS_MODELS = ("keras_convolution", "keras_recurrent", "keras_embedding")
MODELS_WITH_WEIGHTS = (
    *(pytest.param(name, marks=needs_reference) for name in WEIGHTED_MODELS),
    *KERAS_MODELS,
    "partitioned",
    "mutable_table",
    "vocabulary_v1",
)
# The signature to try and its inputs, where those are not the usual ones.
_CALLS = {
    "counter": ("get_counter", {}),
    "guesslang": ("predict", {"content": np.array([b"def f(x): return x"], object)}),
    "keras_lstm": ("serving_default", {"input_1": _ramp(2, 5, 3)}),
    "half_plus_two": ("serving_default", {"x": np.array([1], np.float32)}),
    "half_plus_two_gpu": ("serving_default", {"x": np.array([[1]], np.float32)}),
    "regression": ("w", {}),
}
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


def example_call(name):
    """The name of a signature of one of `MODELS_WITH_WEIGHTS`, and inputs for it."""
    return _CALLS.get(name) or ("serving_default", example_inputs(name))


def model_path(name, tmp_path_factory):
    """Where a model is. The first test of a run to ask for one exports it."""
    if public := REFERENCE_MODELS.get(name) or WEIGHTED_MODELS.get(name):
        return public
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

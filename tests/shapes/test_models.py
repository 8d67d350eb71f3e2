"""On real models: no warning, no contradiction, and TensorFlow's precision or more."""

import keras
import pytest

import opwright as ow
import opwright_tf
from tests.shapes.whole_models import compare
from tests.support import models
from tests.support.paths import needs_reference


def assert_as_good_as_tensorflow(name, path):
    counts, lines = compare(ow.Graph.load(path, opwright_tf).to_graph_def())
    print(f"\n{name}: {counts.total()} tensors, {dict(counts)}", *lines, sep="\n")
    assert not counts["warning"], lines
    assert not counts["contradicts"], lines
    assert counts["vaguer"] <= 0.005 * counts.total(), lines
    assert counts["equal"]


def public(name):
    is_small = name in ("mnist", "counter", "half_plus_two")
    marks = [needs_reference, *([] if is_small else [pytest.mark.sweep])]
    return pytest.param(name, marks=marks)


@pytest.mark.parametrize(
    "name",
    [
        *map(public, {**models.REFERENCE_MODELS, **models.WEIGHTED_MODELS}),
        "convolution",
        "control_flow",
        *(
            pytest.param(name, marks=pytest.mark.sweep)
            for name in ("lstm", "dataset", "strings", "lookup", *models.KERAS_MODELS)
        ),
    ],
)
def test_a_saved_model(name, tmp_path_factory):
    assert_as_good_as_tensorflow(name, models.model_path(name, tmp_path_factory))


def attention():
    layers = keras.layers
    tokens = keras.Input((16, 32))
    attended = layers.MultiHeadAttention(4, 8)(tokens, tokens, use_causal_mask=True)
    x = layers.LayerNormalization()(tokens + attended)
    y = layers.Dense(32)(layers.Dense(64, activation="gelu")(x))
    return keras.Model(tokens, layers.LayerNormalization()(x + y))


@pytest.mark.parametrize(
    ("name", "result"),
    [
        ("attention", (None, 16, 32)),
        pytest.param("MobileNetV2", (None, 1000), marks=pytest.mark.sweep),
        pytest.param("ResNet50", (None, 1000), marks=pytest.mark.sweep),
    ],
)
def test_a_keras_model_with_an_unknown_batch(name, result, tmp_path):
    application = getattr(keras.applications, name, None)
    model = application(weights=None) if application else attention()
    model.export(str(tmp_path), verbose=False)
    assert_as_good_as_tensorflow(name, tmp_path)
    (output,) = ow.Graph.load(tmp_path, opwright_tf).signature().outputs.values()
    assert output.static_shape == result

"""Models that TensorFlow wrote give its own outputs: in a session, and exported again."""

import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
import opwright_tf
from opwright_tf import Ops
from tests.support.loaders import LOADERS, assert_same, cpp, our_session, served
from tests.support.models import (
    KERAS_MODELS,
    MODELS_WITH_WEIGHTS,
    example_call,
    model_path,
)

pytestmark = pytest.mark.filterwarnings("ignore:The export leaves out")


def outputs(loader, source, name):
    signature, inputs = example_call(name)
    return served(loader, source, signature, **inputs)


@pytest.mark.parametrize("name", MODELS_WITH_WEIGHTS)
def test_it_runs_and_is_exported_again(name, tmp_path_factory, tmp_path):
    source = model_path(name, tmp_path_factory)
    expected = outputs(cpp, source, name)
    graph = ow.Graph.load(source, opwright_tf)
    assert_same(outputs(our_session, graph, name), expected)

    graph.export(tmp_path, {})
    assert_same(outputs(cpp, tmp_path, name), expected)
    extra = Ops(graph).variable(7.0, name="extra")
    signatures = {"extra": ow.Signature({}, {"y": extra.read()})}
    graph.export(tmp_path, signatures, weights="checkpoint")
    for loader in cpp, our_session:
        assert_same(outputs(loader, tmp_path, name), expected)
        assert served(loader, tmp_path, "extra") == {"y": 7}


@pytest.mark.sweep
@pytest.mark.parametrize("is_extended", [False, True])
@pytest.mark.parametrize("name", MODELS_WITH_WEIGHTS)
def test_every_loader_takes_the_export(name, is_extended, tmp_path_factory, tmp_path):
    source = model_path(name, tmp_path_factory)
    graph = ow.Graph.load(source, opwright_tf)
    one = {"one": ow.Signature({}, {"y": Ops(graph).constant(1)})}
    graph.export(tmp_path, one if is_extended else {})
    # TensorFlow 2's loader takes neither the original `counter` nor a missing GPU.
    is_too_old = name in ("counter", "half_plus_two_gpu")
    for loader in LOADERS[is_too_old:]:
        assert_same(outputs(loader, tmp_path, name), outputs(cpp, source, name))


@pytest.mark.parametrize("name", KERAS_MODELS)
def test_variables_and_weights_are_tensorflows(name, tmp_path_factory):
    source = model_path(name, tmp_path_factory)
    graph = ow.Graph.load(source, opwright_tf)
    weights = graph.weights()
    assert [*weights] == [*graph.variables]
    for theirs in tf.saved_model.load(str(source)).variables:
        ours = graph.variables[theirs.name.removesuffix(":0")]
        assert (ours.trainable, ours.dtype.name) == (
            theirs.trainable,
            theirs.dtype.name,
        )
        np.testing.assert_array_equal(weights[ours.name], theirs.numpy(), strict=True)

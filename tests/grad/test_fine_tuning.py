"""Models that TensorFlow exported: loaded, trained, exported and loaded by it again."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
import opwright_grad as grad
import opwright_tf
from tests.support.loaders import LOADERS, assert_same, python_v2, served
from tests.support.models import example_call, model_path
from tests.support.paths import needs_reference

IMAGES = np.random.default_rng(0).normal(size=(4, 6, 6, 1)).astype(np.float32)
RATE, STEPS = 0.05, 3


def network():
    keras.utils.set_random_seed(0)
    layers = [
        keras.Input(IMAGES.shape[1:]),
        keras.layers.Conv2D(3, 3),
        keras.layers.BatchNormalization(),
        keras.layers.ReLU(),
        keras.layers.Dropout(0.25),
        keras.layers.Flatten(),
        keras.layers.Dense(2),
    ]
    return keras.Sequential(layers)


def tuned_by_tensorflow(path, inputs):
    """The outputs after plain gradient descent on their mean distance from 1."""
    model = tf.saved_model.load(str(path))
    call = model.signatures["serving_default"]
    inputs = {key: tf.constant(value) for key, value in inputs.items()}
    for _ in range(STEPS):
        with tf.GradientTape() as tape:
            (y,) = call(**inputs).values()
            loss = tf.reduce_mean(tf.square(y - 1))
        variables = call.trainable_variables
        for variable, g in zip(variables, tape.gradient(loss, variables), strict=True):
            variable.assign_sub(RATE * tf.convert_to_tensor(g))
    return {key: y.numpy() for key, y in call(**inputs).items()}


def tune(path, inputs, out):
    """Does the same and exports it. Gives the outputs, and the variables that moved."""
    graph = ow.Graph.load(path, opwright_tf)
    ops, signature = opwright_tf.Ops(graph), graph.signatures["serving_default"]
    ((key, y),) = signature.outputs.items()
    loss = ops.math.mean(ops.reshape(ops.math.square(y - 1), [-1]), 0)
    variables = [v for v in graph.variables.values() if v.trainable]
    step = grad.SGD(ops, variables, RATE).minimize(ops, loss)
    feeds = {signature.inputs[name]: value for name, value in inputs.items()}
    with ow.Session(graph) as session:
        before = session.values()
        for _ in range(STEPS):
            session.run(step, feeds)
        after = session.values()
        graph.export(out, {}, values=after)
        outputs = {key: session.run(y, feeds)}
    moved = {name for name in after if not np.array_equal(before[name], after[name])}
    return outputs, moved, {variable.name for variable in variables}


def check_tuning(path, inputs, out, loaders=(python_v2,)):
    outputs, moved, trainable = tune(path, inputs, out)
    assert moved == trainable
    for key, expected in tuned_by_tensorflow(path, inputs).items():
        np.testing.assert_allclose(outputs[key], expected, 1e-3, 1e-4)
    for loader in loaders:
        assert_same(served(loader, out, **inputs), outputs)
    return trainable


def test_a_keras_export_with_batch_norm_and_dropout(tmp_path):
    spec = tf.TensorSpec([None, *IMAGES.shape[1:]], name="x")
    network().export(str(tmp_path / "in"), verbose=False, input_signature=[spec])
    trainable = check_tuning(tmp_path / "in", {"x": IMAGES}, tmp_path / "out", LOADERS)
    assert len(trainable) == 6


@pytest.mark.sweep
def test_an_endpoint_for_training_draws_and_updates_as_in_tensorflow(tmp_path):
    model, archive = network(), keras.export.ExportArchive()
    archive.track(model)
    spec = tf.TensorSpec([None, *IMAGES.shape[1:]], name="x")
    archive.add_endpoint("serve", lambda x: model(x, training=True), [spec])
    archive.write_out(str(tmp_path / "in"), verbose=False)
    outputs, moved, trainable = tune(tmp_path / "in", {"x": IMAGES}, tmp_path / "out")
    # The model itself moves its two running moments and its dropout's seed.
    assert len(moved - trainable) == 3
    for key, expected in tuned_by_tensorflow(tmp_path / "in", {"x": IMAGES}).items():
        np.testing.assert_allclose(outputs[key], expected, 1e-3, 1e-4)


@pytest.mark.parametrize(
    "name",
    [
        "keras_recurrent",
        pytest.param("keras_lstm", marks=[needs_reference, pytest.mark.sweep]),
        pytest.param("keras_convolution", marks=pytest.mark.sweep),
        pytest.param("keras_embedding", marks=pytest.mark.sweep),
    ],
)
def test_other_models(name, tmp_path, tmp_path_factory):
    _, inputs = example_call(name)
    assert check_tuning(model_path(name, tmp_path_factory), inputs, tmp_path / "out")


@pytest.mark.sweep
def test_a_copied_model_trains_and_then_freezes(ops, graph, tmp_path_factory):
    path = model_path("keras_recurrent", tmp_path_factory)
    model = ow.Graph.load(path, opwright_tf)
    signature, (_, inputs) = model.signatures["serving_default"], example_call(
        "keras_recurrent"
    )
    x = ops.constant(inputs["x"], ow.Float32)
    (y,) = model.copy_into(
        ops.with_sub_scope("net"),
        {signature.inputs["x"]: x},
        [*signature.outputs.values()],
    )
    loss = ops.math.mean(ops.math.square(y - 1), [0, 1])
    variables = [v for v in graph.variables.values() if v.trainable]
    step = grad.Adam(ops, variables, 0.05).minimize(ops, loss)
    (slope,) = grad.gradients(ops, loss, [x])
    with ow.Session(graph) as session:
        first, first_slope = session.run([loss, slope])
        for _ in range(STEPS):
            session.run(step)
        assert session.run(loss) < first
    frozen = graph.prune(slope).freeze(values={})
    with ow.Session(frozen) as session:
        found = session.run(frozen.operand(slope.name))
    np.testing.assert_allclose(found, first_slope, 1e-4, 1e-7)


def test_the_variables_to_train_are_those_that_a_gradient_reaches(ops, graph):
    used, held, unused = (ops.variable(1.0, name=x) for x in ("used", "held", "unused"))
    frozen = ops.variable(1.0, trainable=False)
    found = []

    def model(ops):
        y = used.read() * ops.stop_gradient(held.read()) * frozen.read()
        found.append(grad.trainable_variables(y))
        return y

    y = ops.call(ops.function(model, []))
    assert found == [grad.trainable_variables([y, y])] == [[used]]
    optimizer, count = grad.SGD(ops, [held, unused], 0.1), len(graph.operations)
    with pytest.raises(ow.ArgumentError, match=r"no gradient reaches any of .*'held'"):
        optimizer.minimize(ops, y)
    assert len(graph.operations) == count
    with pytest.raises(ow.ArgumentError, match="must be an operand"):
        grad.trainable_variables(used)
    with pytest.raises(ow.ArgumentError, match="Eager keeps no record"):
        grad.trainable_variables(opwright_tf.Ops(ow.Eager()).constant(1.0))

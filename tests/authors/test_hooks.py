"""What hooks into TensorFlow's own wrappers hooks into ours in the same way."""

from contextlib import contextmanager
from importlib import import_module

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.framework import op_callbacks
from tensorflow.python.ops import gen_math_ops

import opwright as ow
import opwright_tf
from tests.authors.test_typed_raw_ops import functions_of

IS_KERAS_2 = tf.__version__.startswith("2.15.")


@pytest.fixture(params=["TensorFlow's", "ours"])
def erf(request, raw):
    """TensorFlow's comes from the generator that `tf.load_op_library` uses."""
    return raw.math.erf if request.param == "ours" else gen_math_ops.erf


@pytest.fixture(params=["raw_ops", "tensorflow", "opwright"])
def log(request, raw):
    ops = opwright_tf.Ops(ow.Eager())
    return {
        "raw_ops": lambda x: tf.raw_ops.Log(x=x),
        "tensorflow": raw.math.log,
        "opwright": lambda x: tf.convert_to_tensor(ops.math.log(x)),
    }[request.param]


@contextmanager
def switched(on, off):
    on()
    try:
        yield
    finally:
        off()


def test_check_numerics_sees_a_traced_op(log):
    debugging = tf.debugging
    with (
        switched(debugging.enable_check_numerics, debugging.disable_check_numerics),
        pytest.raises(tf.errors.InvalidArgumentError, match='graph op "Log"'),
    ):
        tf.function(lambda x: log(x) > 0, autograph=False)(tf.constant(-1.0))


def test_a_callback_sees_each_op_once_and_may_replace_a_traced_output(log):
    seen = []

    def callback(op_type, inputs, attrs, outputs, op_name=None, graph=None):
        if op_type != "Log":
            return None
        seen.append((len(inputs), attrs[::2], len(outputs), graph is not None))
        return None if graph is None else [outputs[0] + 5]

    x = tf.constant(1.0)
    op_callbacks.add_op_callback(callback)
    try:
        results = [log(x), tf.function(log, autograph=False)(x)]
    finally:
        op_callbacks.remove_op_callback(callback)
    assert [y.numpy() for y in results] == [0, 5]
    assert seen == [(1, ("T",), 1, False), (1, ("T",), 1, True)]


@pytest.mark.parametrize("target", ["opwright", "tensorflow"])
def test_a_tensor_attr_gives_a_value_where_functions_run_eagerly(raw, target):
    ops = opwright_tf.Ops(ow.Eager())
    calls = {
        "opwright": lambda: ops.host_const(np.int32([1, 2]), ow.Int32),
        "tensorflow": lambda: functions_of(raw)["HostConst"][1]([1, 2], tf.int32),
    }
    eagerly = tf.config.run_functions_eagerly
    with switched(lambda: eagerly(True), lambda: eagerly(False)):
        assert calls[target]().numpy().tolist() == [1, 2]


class Masked(tf.experimental.ExtensionType):
    values: tf.Tensor
    mask: tf.Tensor


def test_dispatch_for_api(erf):
    @tf.experimental.dispatch_for_api(erf, {"x": Masked})
    def masked_erf(x, name=None):
        return Masked(erf(x.values), x.mask)

    try:
        for run in erf, tf.function(lambda x: erf(x=x, name="e"), autograph=False):
            result = run(Masked([9.0], [True]))
            assert (result.values.numpy(), result.mask.numpy()) == ([1], [True])
    finally:
        tf.experimental.unregister_dispatch_for(masked_erf)
    with pytest.raises((TypeError, ValueError)):
        erf(Masked([9.0], [True]))


def test_dispatch_gets_the_attrs_of_a_deprecated_function(raw):
    _, top_k = functions_of(raw)["TopK"]

    @tf.experimental.dispatch_for_api(top_k, {"input": Masked})
    def handle(input, k, sorted=True, name=None):
        return k, sorted, name

    try:
        with pytest.warns(DeprecationWarning, match="deprecated"):
            assert top_k(Masked([1], [True]), 2, False) == (2, False, None)
    finally:
        tf.experimental.unregister_dispatch_for(handle)


@pytest.fixture
def keras_2():
    """Where `tf.keras` is Keras 3, the copy of Keras 2 that is left in TensorFlow."""
    return tf.keras if IS_KERAS_2 else import_module("tensorflow.python.keras")


def test_a_keras_2_tensor_makes_a_layer_that_can_be_stored(erf, keras_2):
    x = keras_2.Input([1])
    model = keras_2.Model(x, erf(x))
    for each in model, keras_2.Model.from_config(model.get_config()):
        assert each(tf.constant([[9.0]])).numpy().tolist() == [[1]]


@pytest.mark.parametrize("trace", [False, True])
def test_a_mixed_precision_weight_is_read_in_the_layers_dtype(erf, keras_2, trace):
    class Erf(keras_2.layers.Layer):
        def build(self, shape):
            self.weight = self.add_weight("weight", (), initializer="zeros")

        def call(self, x):
            return erf(self.weight)

    layer = Erf(dtype="mixed_float16")
    run = tf.function(layer, autograph=False) if trace else layer
    assert run(tf.zeros([1])).dtype == tf.float16
    assert layer.weight.numpy().dtype == np.float32

"""The same code under `tf.function`."""

import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
from opwright_tf import Ops

ops = Ops(ow.Eager())


def model(x):
    values, _ = ops.nn.top_k(ops.math.sin(x) * 2, 2)
    return ops.math.add_n([values, ops.reshape(x[:2], [2])])


def graph_of(function, *args):
    return tf.function(function).get_concrete_function(*args).graph


@pytest.mark.parametrize("jit_compile", [False, True])
def test_values_and_gradients_are_those_of_eager_code(jit_compile):
    x = ops.constant([0.5, 1.5, 3.0])

    def gradient(function, x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        return y, tape.gradient(y, x)

    traced = tf.function(model, jit_compile=jit_compile)
    tape_inside = tf.function(lambda x: gradient(model, x), jit_compile=jit_compile)
    expected = gradient(model, x)
    np.testing.assert_allclose(
        np.concatenate(gradient(traced, x)), np.concatenate(expected), 1e-6
    )
    np.testing.assert_allclose(
        np.concatenate(tape_inside(x)), np.concatenate(expected), 1e-6
    )


def test_operands_go_in_and_come_out_with_one_trace_for_each_shape():
    seen = []

    @tf.function
    def double(x):
        seen.append((x.dtype, x.shape))
        return x * 2

    results = [double(ops.constant(value)) for value in ([1], [2], [1, 2])]
    assert [r.expect(ow.Int32).numpy().tolist() for r in results] == [[2], [4], [2, 4]]
    assert seen == [(ow.Int32, (1,)), (ow.Int32, (2,))]


def test_autograph_leaves_our_code_alone():
    graph = graph_of(lambda x: ops.math.neg(x), tf.constant(1))
    stack = graph.get_operation_by_name("Neg").traceback
    ours = [frame for frame in stack if frame.name in ("build", "tf__build")]
    assert [frame.name for frame in ours] == ["build"]


def test_names_devices_and_control_dependencies_apply():
    ran_eagerly = ops.constant(0)

    def function(x):
        first = ops.with_sub_scope("layer").math.neg(x, name="first")
        later = ops.with_device("/device:CPU:0").with_name("second")
        return later.with_control_dependencies(first, ran_eagerly).math.abs(x)

    second = graph_of(function, tf.constant(1)).get_operation_by_name("second")
    assert second.device == "/device:CPU:0"
    assert [control.name for control in second.control_inputs] == ["layer/first"]


def test_variables_change_in_program_order():
    ours, theirs = ops.variable(1.0), tf.Variable(10.0)

    @tf.function
    def step():
        ours.assign_add(theirs)
        ours.assign(ours.read() * 2)
        return ours.read()

    assert [step().numpy(), step().numpy()] == [22, 64]


def test_a_variable_made_in_a_trace_is_new_on_each_call():
    @tf.function
    def once():
        variable = ops.variable(1)
        variable.assign_add(1)
        return variable.read()

    assert [once().numpy(), once().numpy()] == [2, 2]


def power(x):
    """x**4 below 3, else 4x: a loop around a branch around a call."""
    times_x = ops.function(lambda _, y: y * x, [ow.Float32])

    def body(ops, i, y):
        return i + 1, ops.cond(x < 3, lambda ops: ops.call(times_x, y), lambda _: y + x)

    return ops.while_loop(lambda _, i, y: i < 3, body, (0, x))[1]


@pytest.mark.parametrize("jit_compile", [False, True])
def test_functions_branches_and_loops_trace(jit_compile):
    traced = tf.function(power, jit_compile=jit_compile)
    assert [traced(ops.constant(x)).numpy() for x in (2.0, 5.0)] == [16, 20]


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "traced"])
def test_gradients_flow_through_functions_branches_and_loops(wrap):
    function = wrap(power)
    for value, slope in ((2.0, 32), (5.0, 4)):
        x = ops.constant(value)
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        assert tape.gradient(y, x).numpy() == slope


@pytest.mark.parametrize("wrap", [lambda f: f, tf.function], ids=["eager", "traced"])
def test_a_recorded_loop_keeps_its_effects_and_may_grow(wrap):
    weight, steps = ops.variable(2.0), ops.variable(0)

    def body(ops, x):
        steps.assign_add(1)
        return ops.concat([x, x * weight.read()], 0)

    @wrap
    def gradient():
        with tf.GradientTape() as tape:
            tape.watch(weight.handle)
            y = ops.while_loop(lambda ops, x: ops.size(x) < 4, body, ops.ones([1]))
        return y, tape.gradient(y, weight.handle)

    y, slope = gradient()
    assert y.numpy().tolist() == [1, 2, 2, 4]
    assert (slope.numpy(), steps.read().numpy()) == (6, 2)


def test_tensorflows_own_control_flow_and_datasets_take_operands():
    @tf.function
    def count(x):
        return tf.while_loop(lambda i: i < 5, lambda i: (i + 2,), (x,))[0]

    assert count(ops.constant(0)).numpy() == 6
    squares = tf.data.Dataset.range(3).map(ops.math.square).batch(3)
    assert next(iter(squares)).numpy().tolist() == [0, 1, 4]


def test_a_saved_function_holds_plain_tensors(tmp_path):
    module = tf.Module()
    module.power = tf.function(
        lambda x: power(ops.identity(x)), input_signature=[tf.TensorSpec([])]
    )
    tf.saved_model.save(module, tmp_path)
    loaded = tf.saved_model.load(tmp_path)
    result = loaded.power(2.0)
    assert isinstance(result, tf.Tensor) and result.numpy() == 16
    assert loaded.signatures["serving_default"](x=tf.constant(2.0))["output_0"] == 16


@pytest.mark.parametrize(
    "use, error, advice",
    [
        (ow.Operand.numpy, RuntimeError, "no value until"),
        (bool, TypeError, "ops.cond"),
        (lambda x: x.shape, RuntimeError, "ops.shape"),
    ],
)
def test_what_a_trace_cannot_know_is_an_error(use, error, advice):
    with pytest.raises(error, match=advice):
        graph_of(lambda x: use(ops.identity(x)), tf.TensorSpec([None]))


def test_an_operand_that_left_its_trace_is_an_error():
    leaked = []
    graph_of(lambda: leaked.append(ops.constant(1)))
    for _ in range(2):
        with pytest.raises(ow.ArgumentError, match="belongs to the trace"):
            ops.math.neg(leaked[0])


def test_a_loop_in_a_trace_has_a_gradient_inside_and_outside_it():
    def cubed(x):
        return ops.while_loop(
            lambda _, n, y: n < 2, lambda _, n, y: (n + 1, y * x), (0, x)
        )[1]

    def slope(function, x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        return tape.gradient(y, x)

    x = ops.constant(2.0)
    inside = tf.function(lambda x: slope(cubed, x))(x)
    assert inside.numpy() == slope(tf.function(cubed), x).numpy() == 12

"""Ops that run at once, and how their operands mix with TensorFlow's tensors."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
from opwright._ir._results import op_class_for
from opwright.wrapper import OpSpec, build
from opwright_tf import Ops, op_class

ops = Ops(ow.Eager())


def address(tensor):
    return np.asarray(memoryview(tf.convert_to_tensor(tensor))).ctypes.data


@pytest.mark.parametrize("value", [1.5, b"a\x00", [[1, 2, 3]], []])
def test_a_result_gives_an_array_and_a_shape(value):
    result = ops.identity(value)
    assert type(result.numpy()) is np.ndarray
    assert result.numpy().tolist() == np.asarray(result).tolist() == value
    assert result.shape == np.shape(value)


def test_changing_the_array_leaves_the_operand_alone():
    operand = ops.constant([1, 2]) + 1
    operand.numpy()[0] = np.asarray(operand)[1] = 9
    assert operand.numpy().tolist() == [2, 3]


def test_repr_shows_small_values_and_large_shapes():
    assert repr(ops.math.neg([1, 2])) == "<Operand[Int32] 'Neg:0' from Neg: [-1 -2]>"
    assert repr(ops.zeros([3, 3])).endswith("from Fill, shape (3, 3)>")


def test_a_handle_has_no_array():
    with pytest.raises(TypeError, match="no NumPy form"):
        ops.variable(1.0).handle.numpy()


def test_tensors_and_variables_go_in_and_out_without_a_copy():
    tensor = tf.range(1000.0)
    variable = tf.Variable(tensor)
    assert address(ops.identity(tensor)) == address(tensor)
    assert address(ops.identity(variable)) == address(variable)


def test_a_tensor_keeps_its_dtype():
    assert ops.math.add(tf.constant(1, tf.int64), 2).dtype is ow.Int64
    with pytest.raises(ow.ArgumentError, match="must have the dtype of 'x'"):
        ops.math.add(tf.constant(1), tf.constant(1.0))
    with pytest.raises(ow.ArgumentError, match="dense tensors"):
        ops.identity(tf.sparse.from_dense([1]))


def test_an_op_changes_a_tf_variable_through_its_handle():
    variable = tf.Variable(1.0)
    ops.assign_add_variable_op(variable.handle, 2.0)
    assert variable.numpy() == 3


TENSORFLOW_FUNCTIONS = {
    "raw_ops": lambda x: tf.raw_ops.AddN(inputs=[x, x]),
    "add": lambda x: tf.add(x, 1),
    "operator": lambda x: tf.ones(2) + x,
    "matmul": lambda x: tf.matmul(x, x),
    "reduce_mean": tf.reduce_mean,
    "reduce_std": tf.math.reduce_std,
    "cast": lambda x: tf.cast(x, tf.int32),
    "concat": lambda x: tf.concat([x, x], 0),
    "stack": lambda x: tf.stack([x, x]),
    "convert_list": lambda x: tf.convert_to_tensor([x, x]),
    "constant": tf.constant,
    "identity": tf.identity,
    "stop_gradient": tf.stop_gradient,
    "shape": tf.shape,
    "size": tf.size,
    "zeros_like": tf.zeros_like,
    "transpose": tf.transpose,
    "gather": lambda x: tf.gather(x, [1]),
    "softmax": tf.nn.softmax,
    "where": lambda x: tf.where(x > 2, x, 0.0),
    "einsum": lambda x: tf.einsum("ij->j", x),
    "norm": tf.norm,
    "sort": tf.sort,
    "clip": lambda x: tf.clip_by_value(x, 2, 3),
    "variable": lambda x: tf.Variable(x).assign_add(x),
    "cond": lambda x: tf.cond(x[0, 0] > 0, lambda: x, lambda: -x),
    "shape_list": lambda x: tf.reshape(x, [ops.constant(4), 1]),
    "dataset": lambda x: next(iter(tf.data.Dataset.from_tensor_slices(x).batch(2))),
}


@pytest.mark.parametrize("name", TENSORFLOW_FUNCTIONS)
def test_tensorflow_takes_an_operand_as_it_takes_a_tensor(name):
    function, values = TENSORFLOW_FUNCTIONS[name], [[1.0, 2.0], [4.0, 3.0]]
    actual, expected = function(ops.constant(values)), function(tf.constant(values))
    np.testing.assert_array_equal(actual.numpy(), expected.numpy(), strict=True)


def test_a_function_that_wants_a_tensorshape_needs_a_conversion():
    x = ops.constant([1, 2])
    with pytest.raises(AttributeError, match="ndims"):
        tf.map_fn(tf.square, x)
    assert tf.map_fn(tf.square, tf.convert_to_tensor(x)).numpy().tolist() == [1, 4]


def test_environments_mix_only_if_both_are_eager():
    assert Ops(ow.Eager()).math.add(ops.constant(1), 1).numpy() == 2
    graph_ops = Ops(ow.Graph())
    node = graph_ops.constant(1)
    with pytest.raises(ow.ArgumentError, match="belongs to another Graph"):
        ops.math.neg(node)
    with pytest.raises(ow.ArgumentError, match="belongs to another Eager"):
        graph_ops.math.neg(ops.constant(1))
    with pytest.raises(ow.ArgumentError, match="did not run eagerly"):
        ops.with_control_dependencies(node).math.neg(ops.constant(1))
    with pytest.raises(RuntimeError, match="is in a graph"):
        tf.negative(node)


def test_a_tape_records_variables_tensors_and_operands():
    variable, tensor, operand = tf.Variable(2.0), tf.constant(3.0), ops.constant(5.0)
    with tf.GradientTape() as tape:
        tape.watch([tensor, operand])
        product = ops.math.mul(variable, tensor) * tf.identity(operand)
    gradients = tape.gradient(product, [variable, tensor, operand, ops.constant(1.0)])
    assert [g and g.numpy() for g in gradients] == [15, 10, 6, None]
    assert gradients[2].dtype is ow.Float32


def test_equal_constants_are_distinct_to_a_tape():
    x = ops.constant(3.0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = x * ops.constant(3.0) * 3.0
    assert tape.gradient(y, x).numpy() == 9


def test_gradients_read_default_attrs_lists_and_several_outputs():
    image = tf.random.stateless_normal([1, 4, 4, 1], [1, 2])
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(image)
        x = ops.nn.conv2d(image, np.ones([2, 2, 1, 1]), [1, 1, 1, 1], "SAME")
        x = ops.concat([x, x[:, ::-1]], 1)
        ours, _ = ops.nn.top_k(ops.squeeze(ops.gather(x, [0, 0, 3], 1)), 2)
        t = tf.nn.conv2d(image, np.ones([2, 2, 1, 1]), [1, 1, 1, 1], "SAME")
        t = tf.concat([t, t[:, ::-1]], 1)
        theirs, _ = tf.math.top_k(tf.squeeze(tf.gather(t, [0, 0, 3], axis=1)), 2)
    expected = tape.gradient(theirs, image)
    assert np.any(expected)
    np.testing.assert_array_equal(tape.gradient(ours, image), expected)


def test_second_derivatives_and_our_own_variables():
    variable = ops.variable(2.0)
    with tf.GradientTape() as outer:
        outer.watch(variable.handle)
        x = variable.read()
        with tf.GradientTape() as inner:
            inner.watch(x)
            cube = x * x * x
        slope = inner.gradient(cube, x)
    assert (slope.numpy(), outer.gradient(slope, variable.handle).numpy()) == (12, 12)


def test_a_result_does_not_keep_its_inputs_alive():
    gc.disable()
    try:
        tensor = tf.ones([10])
        watcher = weakref.ref(tensor)
        results = [ops.math.neg(tensor) for _ in range(2)], ops.nn.top_k(tensor, 1)
        del tensor
        assert watcher() is None
        with pytest.raises(RuntimeError, match="let go of its operands"):
            _ = results[1].op.inputs
    finally:
        gc.enable()


def test_variables_are_apart_and_counted_by_reference():
    first, second = ops.variable(1), ops.variable(2)
    first.assign_add(10)
    assert (first.read().numpy(), second.read().numpy()) == (11, 2)
    # TensorFlow frees a variable in this container when its last handle goes.
    assert 'container="Anonymous"' in repr(tf.convert_to_tensor(first.handle))


def test_a_device_applies():
    placed = ops.with_device("/device:CPU:0")
    result = placed.math.add(placed.constant(1), 1)
    assert tf.convert_to_tensor(result).device.endswith("/device:CPU:0")
    x = ops.constant(1)
    ops.math.neg(x)
    with pytest.raises((tf.errors.OpError, RuntimeError), match="elsewhere"):
        ops.with_device("/job:elsewhere/task:0/device:CPU:0").math.neg(x)


def test_a_kernel_error_is_tensorflows_own():
    for _ in range(2):
        with pytest.raises(tf.errors.InvalidArgumentError, match="Incompatible shapes"):
            ops.math.add([1, 2], [1, 2, 3])


def test_an_op_with_a_reference_points_to_graph():
    with pytest.raises(ow.ArgumentError, match=r"VariableV2.*opwright\.Graph\(\)"):
        op_class("VariableV2").create(ops.scope, [], ow.Float32)


def test_an_op_that_raw_ops_lacks():
    assert not hasattr(tf.raw_ops, "HostConst")
    result = op_class("HostConst").create(ops.scope, [1, 2], ow.Int32)
    assert result.numpy().tolist() == [1, 2]


def test_const_needs_a_value_of_its_dtype():
    with pytest.raises(ow.ArgumentError, match="must be Int32 like 'value'"):
        op_class("Const").create(ops.scope, [1, 2], ow.Float32)


NEG = """
    input_arg { name: "x" type_attr: "T" }
    output_arg { name: "y" type_attr: "T" }
    attr { name: "T" type: "type" }
    attr { name: "newer" type: "int" default_value { i: 0 } }"""


def test_what_this_tensorflow_lacks_is_an_error_unless_it_is_a_default():
    neg = op_class_for(OpSpec(f'name: "Neg" {NEG}'))
    assert build(neg, ops.scope, [1]).numpy() == -1
    with pytest.raises(ow.ArgumentError, match=r"'newer'.*has only its default"):
        build(neg, ops.scope, [1], {"newer": 1})
    with pytest.raises(tf.errors.NotFoundError, match="Unheard is not registered"):
        build(op_class_for(OpSpec(f'name: "Unheard" {NEG}')), ops.scope, [1])


def test_functions_branches_and_loops_run():
    step = ops.constant(3)
    double = ops.function(lambda ops, x: x * 2, [ow.Int32])

    def body(ops, x):
        return ops.cond(x < 5, lambda _: x + step, lambda ops: ops.call(double, x))

    assert ops.while_loop(lambda _, x: x < 20, body, 0).numpy() == 24


def test_threads_run_side_by_side_while_one_traces():
    barrier = threading.Barrier(3, timeout=60)

    def count(step):
        barrier.wait()
        total = ops.constant(0)
        for _ in range(200):
            total = total + step
        barrier.wait()
        return total

    with ThreadPoolExecutor(3) as pool:
        traced = pool.submit(tf.function(count, autograph=False), 3)
        totals = [*pool.map(count, [1, 2]), traced.result()]
    assert [total.numpy() for total in totals] == [200, 400, 600]

"""What a session does with the values that it is fed, and which it refuses."""

import copy

import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
import opwright_grad as grad
import opwright_tf
from opwright_tf import Ops
from tests.support.command import python

F32 = ow.Float32


@pytest.fixture
def session(graph):
    with ow.Session(graph) as session:
        yield session


def aligned(size):
    """Ones, at an address whose memory TensorFlow takes as it is."""
    buffer = np.empty(size * 4 + 64, np.uint8)
    array = np.ndarray([size], np.float32, buffer, -buffer.ctypes.data % 64)
    array[:] = 1
    return array


def in_a_variable(ops, x):
    v = ops.variable([0.0], shape=[None])
    return v.assign(x), v.read()


def in_an_initial_value(ops, x):
    return ops.no_op(), ops.variable(x).read()


def in_a_queue(ops, x):
    queue = ops.io.fifo_queue([F32])
    return ops.io.queue_enqueue(queue, [x]), ops.io.queue_dequeue(queue, [F32])[0]


def in_an_iterator(ops, x):
    iterator = ops.data.iterator("", "", [F32], [[None]])
    start = ops.data.make_iterator(ops.data.tensor_dataset([x], [[None]]), iterator)
    return start, ops.data.iterator_get_next(iterator, [F32], [[None]])[0]


@pytest.mark.parametrize("size", [16, 2**16])
@pytest.mark.parametrize(
    "keep", [in_a_variable, in_an_initial_value, in_a_queue, in_an_iterator]
)
def test_a_later_write_to_a_fed_array_changes_nothing(ops, session, keep, size):
    x, array = ops.placeholder(F32, shape=[None]), aligned(size)
    store, kept = keep(ops, x)
    echoes = session.run([x, ops.identity(x), x[None]], {x: array}, targets=store)
    for each in array, *echoes:
        each[:] = 9
    assert (session.run(kept) == 1).all()


def test_a_session_writes_neither_to_a_fed_array_nor_to_a_result(ops, session):
    x, array = ops.placeholder(F32, shape=[None]), aligned(2**16)
    v = ops.variable([0.0], shape=[None])
    before = session.run(v.read(after=v.assign(x)), {x: array})
    session.run(v.assign_add(v.read()))
    assert (array == 1).all() and (before == 1).all()
    session.run(v.read())[:] = 9
    assert (session.run(v.read()) == 2).all()


def weighted(ops, x, axis):
    return ops.sum(ops.sum(x, axis) * [1, 10], 0)


def gradient(ops, y, x):
    return grad.gradients(ops, y, [x])[0]


def in_a_function(ops, x, axis):
    return ops.call(ops.function(lambda ops: gradient(ops, weighted(ops, x, axis), x)))


def through_a_call(ops, x, axis):
    return gradient(ops, ops.call(ops.function(weighted, [F32, ow.Int32]), x, axis), x)


def of_unknown_rank(ops, x, axis):
    x = ops.placeholder_with_default(x, ow.UNKNOWN_RANK)
    return gradient(ops, ops.gather(x, [0], axis), x)


def through_a_loop(ops, x, axis):
    def turn(ops, n, size, _):
        return n + 1, size, ops.zeros(size[None])

    return ops.while_loop(lambda _, n, *rest: n < 1, turn, (0, axis, ops.zeros([0])))[2]


USES = {
    "shape": lambda ops, x, axis: ops.sum(x, axis),
    "gradient": lambda ops, x, axis: gradient(ops, weighted(ops, x, axis), x),
    "computed": lambda ops, x, axis: ops.zeros(ops.stack([axis + 1, 2])),
    "length": lambda ops, x, axis: ops.tensor_list_reserve([2], axis, F32),
    "function": in_a_function,
    "call": through_a_call,
    "unknown rank": of_unknown_rank,
    "loop": through_a_loop,
}


@pytest.mark.parametrize("form", [lambda graph: graph, copy.deepcopy])
@pytest.mark.parametrize("use", USES)
def test_a_constant_whose_value_was_used_cannot_be_fed(graph, ops, use, form):
    USES[use](ops, ops.constant([[1.0, 2.0], [3.0, 4.0]]), ops.constant(0, name="axis"))
    axis = (graph := form(graph)).operand("axis")
    with (
        ow.Session(graph) as session,
        pytest.raises(ow.ArgumentError, match=r"'axis:0'.* cannot be fed.*placeholder"),
    ):
        session.run(axis, {axis: 1})


def test_the_advice_gives_the_gradient_for_the_fed_axis(ops, session):
    x = ops.constant([[1.0, 2.0], [3.0, 4.0]])
    axis = ops.placeholder_with_default(0, [])
    g = gradient(ops, weighted(ops, x, axis), x)
    assert session.run(g).tolist() == [[1, 10], [1, 10]]
    assert session.run(g, {axis: 1}).tolist() == [[1, 1], [10, 10]]


def test_a_constant_may_be_fed_until_its_value_is_used(ops, session):
    n, rate, flag = ops.constant(1), ops.constant(0.5), ops.constant(True)
    x = ops.constant([1.0, 2.0, 3.0])
    y = ops.cond(
        flag, lambda _: x, lambda ops: ops.gather(x, ops.stack([n * 2] * 3), 0) * rate
    )
    feeds = {n: 0, rate: 4.0, flag: False}
    found = session.run([y, gradient(ops, y, x)], feeds)
    assert [each.tolist() for each in found] == [[4, 4, 4], [12, 0, 0]]
    ops.range(0.0, 2.0, rate)
    with pytest.raises(ow.ArgumentError, match=r"shape of 'Range'"):
        session.run(y, feeds)


def test_a_loaded_model_that_is_only_run_takes_any_feed(graph, ops):
    ops.zeros(ops.constant([2], name="sizes"), name="y")
    loaded = ow.Graph.from_graph_def(graph.to_graph_def(), opwright_tf)
    y, feeds = loaded.operand("y"), {loaded.operand("sizes"): [3]}
    with ow.Session(loaded) as session:
        assert session.run(y, feeds).shape == (3,)
        Ops(loaded).math.neg(y)
        with pytest.raises(ow.ArgumentError, match="cannot be fed"):
            session.run(y, feeds)


def test_a_fed_result_keeps_the_sizes_that_were_inferred(ops, session):
    x = ops.placeholder(F32, shape=[None, 6])
    hidden = ops.reshape(x, ops.stack([ops.shape(x)[0], -1]))
    g = gradient(ops, hidden + x, hidden)
    assert session.run(g, {x: np.ones((3, 6)), hidden: np.ones((3, 6))}).shape == (3, 6)
    for shape, message in ((1, 6), "were fed 3 and 1"), ((3, 1), r"shape \[\?, 6\]"):
        with pytest.raises(ow.ArgumentError, match=message):
            session.run(g, {x: np.ones((3, 6)), hidden: np.ones(shape)})


@pytest.mark.parametrize("name", ["transpose", "conjugate_transpose"])
def test_a_fetched_transpose_undoes_one_in_a_call(graph, ops, session, name, tmp_path):
    def turn(ops, x):
        return getattr(ops.linalg, name)(x, [1, 0])

    x, value = ops.placeholder(F32, shape=[2, 3]), [[1, 2, 3], [4, 5, 6]]
    y = turn(ops, ops.call(ops.function(turn, [F32]), x))
    assert session.run(y, {x: value}).tolist() == value
    graph.export(tmp_path, {"serving_default": ow.Signature({"x": x}, {"y": y})})
    with tf.Graph().as_default(), tf.compat.v1.Session() as theirs:
        loaded = tf.compat.v1.saved_model.load(theirs, ["serve"], str(tmp_path))
        output = loaded.signature_def["serving_default"].outputs["y"].name
        assert theirs.run(output, {x.name: value}).tolist() == value


def test_a_session_starts_from_the_processs_configuration():
    program = """
        import pytest, tensorflow as tf, opwright as ow
        from opwright_tf import Ops
        (cpu,) = tf.config.list_physical_devices("CPU")
        tf.config.set_logical_device_configuration(
            cpu, [tf.config.LogicalDeviceConfiguration()] * 2
        )
        tf.config.threading.set_inter_op_parallelism_threads(3)
        tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
        ops = Ops(graph := ow.Graph())
        session = ow.Session(graph)
        config = session._runner._config
        print(
            session.run(ops.with_device("/device:CPU:1").math.neg(2)),
            config.inter_op_parallelism_threads,
            config.graph_options.rewrite_options.disable_meta_optimizer,
        )
        absent = ops.with_device("/device:CPU:2").math.neg(3)
        with pytest.raises(tf.errors.InvalidArgumentError):
            session.run(absent)
        tf.config.set_soft_device_placement(True)
        print(ow.Session(graph).run(absent))
        given = ow.Session(graph, config=tf.compat.v1.ConfigProto())
        print(given._runner._config.inter_op_parallelism_threads)"""
    assert python(program).split() == ["-2", "3", "True", "-3", "0"]

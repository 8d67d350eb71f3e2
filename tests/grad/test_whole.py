"""A gradient is whole or refused, in a graph that refuses no right program."""

import numpy as np
import pytest

import opwright as ow
import opwright_grad as grad
import opwright_tf
from opwright_proto.graph_pb2 import GraphDef
from opwright_tf import Ops
from tests.support.environments import in_a_graph

F32 = ow.Float32


def variable(ops, value):
    v = ops.variable(0.0)
    return v.read(after=v.assign(value))


def raw_update(ops, value):
    v = ops.variable(0.0)
    return v.read(after=ops.train.resource_apply_gradient_descent(v.handle, 1.0, value))


def second_handle(ops, value):
    a, b = (ops.var_handle_op(F32, [], shared_name="one") for _ in "ab")
    after = ops.with_control_dependencies(ops.assign_variable_op(a, value))
    return after.read_variable_op(b, F32)


def table(ops, value):
    handle = ops.mutable_hash_table(ow.String, F32)
    after = ops.with_control_dependencies(ops.lookup_table_insert(handle, "k", value))
    return after.lookup_table_find(handle, "k", 0.0)


def queue(ops, value):
    handle = ops.io.fifo_queue([F32])
    after = ops.with_control_dependencies(ops.io.queue_enqueue(handle, [value]))
    return after.io.queue_dequeue(handle, [F32])[0]


def staging_area(ops, value):
    after = ops.with_control_dependencies(ops.stage([value], shared_name="area"))
    return after.unstage([F32], shared_name="area")[0]


def iterator(ops, value):
    handle = ops.data.anonymous_iterator([F32], [[]])
    start = ops.data.make_iterator(ops.data.tensor_dataset([value], [[]]), handle)
    after = ops.with_control_dependencies(start)
    return after.data.iterator_get_next(handle, [F32], [[]])[0]


def serialized(ops, value):
    return ops.io.parse_tensor(ops.identity(ops.io.serialize_tensor(value)), F32)


def inside_a_call(ops, value):
    v = ops.variable(0.0)
    return ops.call(ops.function(lambda _: v.read(after=v.assign(value))))


def written_in_a_branch(ops, value):
    v = ops.variable(0.0)
    return v.read(after=ops.cond(value > 0, lambda _: v.assign(value), lambda _: None))


def read_in_a_call(ops, value):
    v = ops.variable(0.0)
    after = ops.with_control_dependencies(v.assign(value))
    return after.call(ops.function(lambda _: v.read()))


def read_in_the_next_turn(ops, value):
    v = ops.variable(0.0)

    def turn(ops, n, _):
        last = v.read()
        v.assign(value)
        return n + 1, last

    return ops.while_loop(lambda _, n, y: n < 2, turn, (0, 0.0))[1]


DETOURS = {
    variable: "AssignVariableOp",
    raw_update: "ResourceApplyGradientDescent",
    second_handle: "AssignVariableOp",
    table: "LookupTableInsertV2",
    queue: "QueueEnqueueV2",
    staging_area: "Stage",
    iterator: "MakeIterator",
    serialized: "SerializeTensor",
    inside_a_call: "AssignVariableOp",
    written_in_a_branch: "AssignVariableOp",
    read_in_a_call: "AssignVariableOp",
    read_in_the_next_turn: "AssignVariableOp",
}


@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize("detour", DETOURS)
def test_a_detour_is_refused_with_the_name_of_its_write(graph, ops, detour, is_loaded):
    x = ops.constant(3.0, name="x")
    ops.math.add(detour(ops, x * x), x, name="y")
    if is_loaded:
        graph = ow.Graph.from_graph_def(graph.to_graph_def(), opwright_tf)
    before = graph.to_graph_def()
    with pytest.raises(ow.ArgumentError, match=rf"\n  {DETOURS[detour]} '.*follows"):
        grad.gradients(Ops(graph), graph.operand("y"), [graph.operand("x")])
    assert graph.to_graph_def() == before


@pytest.mark.parametrize("detour", DETOURS)
def test_a_stored_value_may_be_made_a_constant(detour):
    def program(ops):
        x = ops.constant(3.0)
        stored = detour(ops, ops.stop_gradient(x * x))
        return [stored * stored, *grad.gradients(ops, stored * stored * x, [x])]

    assert in_a_graph(program) == [81, 81]


def test_a_detour_is_found_from_inside_a_function_and_from_around_it():
    ops = Ops(ow.Eager())
    v = ops.variable(0.0)

    def inside(ops, x):
        v.assign(x * x)
        return grad.gradients(ops, v.read() + x, [x])

    def around(ops, x):
        v.assign(x * x)
        return ops.call(
            ops.function(lambda ops: grad.gradients(ops, v.read() + x, [x]))
        )

    for function in inside, around:
        with pytest.raises(ow.ArgumentError, match="AssignVariableOp"):
            ops.function(function, [F32])


def test_a_write_that_the_result_does_not_read_is_no_detour():
    def program(ops):
        mean, other, count = (ops.variable(1.0) for _ in range(3))

        def layer(ops, x):
            y = x * mean.read()
            mean.assign(x)
            count.assign(x)
            return y * other.read() + ops.math.floor(count.read())

        x = ops.constant(3.0)
        return grad.gradients(ops, ops.call(ops.function(layer, [F32]), x), [x])

    assert in_a_graph(program) == [1]


def test_an_optimizers_step_counts_as_given():
    ops = Ops(ow.Eager())
    a, b = ops.variable(1.0), ops.variable(2.0)
    optimizers = [grad.SGD(ops, [v], 0.25) for v in (a, b, a)]

    def steps(ops):
        for optimizer in optimizers:
            optimizer.minimize(ops, a.read() * b.read())

    ops.call(ops.function(steps))
    assert (float(a.read()), float(b.read())) == (0.03125, 1.875)


def test_a_variables_gradient_sums_the_reads_through_all_its_handles():
    def program(ops):
        v = ops.variable(3.0, name="v")
        again = ops.var_handle_op(F32, [], shared_name="v")
        return grad.gradients(ops, v.read() * ops.read_variable_op(again, F32), [v])

    assert in_a_graph(program) == [6]


def test_an_unknown_op_may_lie_beside_the_path(graph, ops):
    x = ops.placeholder(F32, name="x")
    ops.with_control_dependencies(ops.no_op(name="odd")).math.mul(x, x, name="y")
    graph_def = GraphDef.FromString(graph.to_graph_def().SerializeToString())
    graph_def.node[1].op = "Odd"
    loaded = ow.Graph.from_graph_def(graph_def, opwright_tf)
    (g,) = grad.gradients(Ops(loaded), loaded.operand("y"), [loaded.operand("x")])
    assert g.dtype is F32


@pytest.mark.parametrize("rows", [lambda _, x: x * 2, lambda ops, x: ops.sin(x)[0]])
def test_branches_may_differ_in_rank(graph, ops, rows):
    x, flag = ops.placeholder(F32, shape=[2]), ops.placeholder(ow.Bool, shape=[])
    y = ops.cond(flag, lambda _: (x * x)[None], lambda ops: rows(ops, x))
    (g,) = grad.gradients(ops, ops.linalg.mat_mul(y, [[1.0], [10.0]]), [x])
    with ow.Session(graph) as session:
        assert session.run(g, {x: [1, 2], flag: True}).tolist() == [2, 40]


@pytest.mark.parametrize("shape", [[2], [1, 2]])
def test_a_branch_that_the_shapes_rule_out_need_not_fit(shape):
    def program(ops):
        x, w = ops.ones(shape), ops.constant([[1.0], [10.0]])
        y = ops.cond(
            (ops.rank(x) == 2) & ~(ops.size(x) < 1),
            lambda ops: ops.linalg.mat_mul(x, w),
            lambda ops: ops.linalg.mat_mul(x[None], w),
        )
        return [y, ops.reshape(grad.gradients(ops, y, [x])[0], [2])]

    assert in_a_graph(program) == [[[11]], [1, 10]]


def test_a_loop_that_the_shapes_rule_out_need_not_fit():
    def program(ops):
        x = ops.ones([2])
        y = ops.while_loop(
            lambda ops, y: ops.rank(y) > 1, lambda ops, y: ops.sum(y, 1), x
        )
        return [y, *grad.gradients(ops, y * y, [x])]

    assert in_a_graph(program) == [[1, 1], [2, 2]]


def derivative(function, x, order=1):
    def program(ops):
        ys = [function(ops, at := ops.constant(x))]
        for _ in range(order):
            ys = grad.gradients(ops, ys[0], [at])
        return ys

    return in_a_graph(program)[0]


def sigmoid_slope(x):
    return np.exp(-abs(x)) / (1 + np.exp(-abs(x))) ** 2


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("dtype", "tolerance"), [("float64", 1e-12), ("float32", 1e-4)]
)
@pytest.mark.parametrize(
    ("name", "order", "at", "expected"),
    [
        ("tanh", 1, 21, lambda x: np.cosh(x) ** -2),
        ("tanh", 2, 21, lambda x: -2 * np.tanh(x) * np.cosh(x) ** -2),
        ("tanh", 3, 0, lambda x: -2),
        ("tanh", 2, 1e4, lambda x: 0),
        ("sigmoid", 1, 40, sigmoid_slope),
        ("softplus", 2, 40, sigmoid_slope),
        ("elu", 1, 40, lambda x: np.exp(min(x, 0))),
        ("elu", 2, 1e4, lambda x: 0),
        (
            "selu",
            1,
            40,
            lambda x: 1.0507009873554805 * (x > 0 or 1.6732632423543772 * np.exp(x)),
        ),
    ],
)
def test_a_slope_keeps_its_digits_where_the_function_levels_off(
    name, order, at, expected, dtype, tolerance, sign
):
    def function(ops, x):
        return (getattr(ops.math, name, None) or getattr(ops.nn, name))(x)

    found = derivative(function, np.array(sign * at, dtype), order)
    assert found == pytest.approx(expected(sign * at), rel=tolerance, abs=0)


@pytest.mark.parametrize(
    ("order", "expected"),
    [(1, [0, 1, 0, 0]), (2, [0, 0, 2, 0]), (3, [0, 0, 0, 6]), (4, [0] * 4)],
)
def test_the_derivatives_of_a_polynomial_at_zero(order, expected):
    assert derivative(lambda _, x: x ** [0, 1, 2, 3], [0.0] * 4, order) == expected


def test_the_gradient_of_a_norm_at_zero():
    def norm(ops, x):
        return ops.linalg.euclidean_norm(x, -1)

    assert derivative(norm, [0.0, 0.0]) == [0, 0]
    assert derivative(norm, [[0.0, 0.0], [0.0, 2.0]]) == [[0, 0], [0, 1]]
    assert derivative(norm, [0j, 0j]) == [0, 0]


@pytest.mark.parametrize("shape", [None, ow.UNKNOWN_RANK])
@pytest.mark.parametrize(
    ("indices", "expected"),
    [
        ([1, 0], [[0, 0], [1, 0]]),
        ([1], [[0, 0], [1, 1]]),
        ([[1, 0]] * 2, [[0, 0], [2, 0]]),
    ],
)
def test_gather_nd_may_take_a_lone_index(indices, expected, shape):
    def gather(ops, x):
        hidden = shape and ops.placeholder_with_default(indices, shape)
        return ops.gather_nd(x, indices if hidden is None else hidden)

    assert derivative(gather, [[1.0, 2.0], [3.0, 4.0]]) == expected


LARGE = {
    "sum": lambda ops, x: ops.sum(x, 0),
    "mean": lambda ops, x: ops.math.mean(x, 0),
    "max": lambda ops, x: ops.max(x, 0),
    "prod": lambda ops, x: ops.prod(x, 0),
    "norm": lambda ops, x: ops.linalg.euclidean_norm(x, 0),
    "broadcast": lambda ops, x: x[None]
    * ops.placeholder_with_default(1.0, ow.UNKNOWN_RANK),
    "reshape": lambda ops, x: ops.reshape(x, [0]),
    "index": lambda ops, x: x[3],
    "slice": lambda ops, x: ops.slice(x, [1, 0], [2, 0]),
    "gather": lambda ops, x: ops.gather(x, np.array([1]), 0),
    "gather_nd": lambda ops, x: ops.gather_nd(x, [[1]]),
    "concat": lambda ops, x: ops.concat([x, x], 0),
    "pad": lambda ops, x: ops.pad(x, [[1, 1], [0, 0]], 0.0),
    "tile": lambda ops, x: ops.tile(x, [2, 1]),
    "product": lambda ops, x: x @ ops.zeros([0, 0]),
    "segments": lambda ops, x: ops.math.unsorted_segment_sum(x[None], [0], 1),
    "branch": lambda ops, x: ops.cond(True, lambda _: -x, lambda ops: ops.zeros([1])),
}


@pytest.mark.parametrize("name", LARGE)
def test_a_size_may_pass_int32(ops, name):
    x = ops.placeholder(F32, shape=[2**31 + 5, 0])
    (g,) = grad.gradients(ops, LARGE[name](ops, x), [x])
    assert g.static_shape == x.static_shape

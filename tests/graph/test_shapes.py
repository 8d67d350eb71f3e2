"""Shapes in a graph: through calls, branches and loops, and when they do not fit."""

import copy
import re
import sys

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import opwright as ow
import opwright_tf
from opwright._ir._shapes import mismatches
from opwright_proto.graph_pb2 import GraphDef
from opwright_tf import Ops

pytestmark = pytest.mark.filterwarnings("error::opwright.ShapeWarning")


def reloaded(graph):
    return ow.Graph.from_graph_def(graph.to_graph_def(), opwright_tf)


def floats(ops, *shape, name=None):
    return ops.placeholder(ow.Float32, shape=shape, name=name)


def shapes_of(graph, *operands):
    """Their static shapes, which must be the same once the graph has been loaded."""
    built, loaded = [x.static_shape for x in operands], reloaded(graph)
    assert [loaded.operand(x.name).static_shape for x in operands] == built
    return built


def here(offset=0):
    return f"{__file__}:{sys._getframe(1).f_lineno + offset}"


def test_an_unknown_size_keeps_its_identity(graph, ops):
    x = floats(ops, None, 6, 4)
    y = ops.reshape(x, ops.stack([ops.shape(x)[0], -1]))
    assert shapes_of(graph, y, y[0], ops.placeholder(ow.Bool)) == [
        *((None, 24), (24,), ow.UNKNOWN_RANK)
    ]
    assert y[0].shape == (24,)
    with pytest.raises(RuntimeError, match=r"not fully known.*\(None, 24\)"):
        _ = y.shape


def test_eager_operands_and_traces_have_static_shapes():
    ops, seen = Ops(ow.Eager()), []
    x = ops.zeros([2, 3])

    def note(y):
        seen.append(y.static_shape)
        return y

    for shape in [None, 3], None:
        spec = tf.TensorSpec(shape)
        tf.function(lambda t: note(ops.math.neg(t)), [spec]).get_concrete_function()
    variable = ops.variable(np.zeros((3, 5), np.float32))
    ops.function(lambda _: note(note(x) @ variable.read()))
    assert seen == [(None, 3), ow.UNKNOWN_RANK, (2, 3), (2, 5)]


@pytest.mark.lenient
def test_a_mismatch_warns_at_the_call_and_gives_unknown_shapes(graph, ops):
    a, built = ops.placeholder(ow.Float32, shape=[2, 3], name="a"), here()
    with pytest.warns(ow.ShapeWarning) as caught:
        y, line = ops.linalg.mat_mul(a, [[1.0]] * 4), here()
    (warning,) = caught
    assert f"{warning.filename}:{warning.lineno}" == line
    first, *rest = str(warning.message).splitlines()
    assert re.match(r"linalg.MatMul: .*\b3\b.*\b4\b", first)
    assert rest == [
        f"  'a' has the shape [2, 3]. It comes from 'a' (Placeholder), built at {built}.",
        "  'b' has the shape [4, 1].",
    ]
    assert shapes_of(graph, y, y + 1) == [ow.UNKNOWN_RANK] * 2
    assert [op.name for op, _ in mismatches(reloaded(graph))] == [y.op.name]


MISTAKES = {
    "literal": lambda ops, x: x + [1.0, 2.0],  # noqa: RUF005
    "call": lambda ops, x: ops.call(ops.function(lambda _, y: y @ y, [x.dtype]), x),
    "declared": lambda ops, x: ops.call(
        ops.function(lambda _, y: y, [x.dtype], input_shapes=[[None, 4]]), x
    ),
    "branch": lambda ops, x: ops.cond(True, lambda _: x @ x, lambda _: x),
    "loop": lambda ops, x: ops.while_loop(
        lambda ops, y: ops.constant(True), lambda _, y: y @ y, x
    ),
}


@pytest.mark.parametrize("name", MISTAKES)
def test_a_strict_graph_refuses_and_adds_nothing(name):
    ops = Ops(graph := ow.Graph())
    x = floats(ops, 2, 3)
    before = graph.to_graph_def()
    with pytest.raises(ow.ArgumentError, match=r"has the shape \[2, 3\]"):
        MISTAKES[name](ops, x)
    assert graph.to_graph_def() == before
    with pytest.raises(ow.ArgumentError):
        MISTAKES[name](Ops(twin := copy.deepcopy(graph)), twin.operand(x.name))


@pytest.mark.parametrize("name", MISTAKES)
@pytest.mark.lenient
def test_a_mistake_warns_once_and_does_fail_when_it_runs(name, graph, ops):
    x = floats(ops, 2, 3)
    with pytest.warns(ow.ShapeWarning) as caught:
        y = MISTAKES[name](ops, x)
    assert len(caught) == 1
    with ow.Session(graph) as session, pytest.raises(tf.errors.InvalidArgumentError):
        session.run(y, {x: np.zeros((2, 3), np.float32)})


@pytest.mark.lenient
def test_errors_in_a_helper_show_who_called_it(graph, ops):
    def square(x):
        return x @ x

    inside = here(-2)
    with pytest.warns(ow.ShapeWarning) as caught:
        _, caller = square(floats(ops, 2, 3)), here()
    assert f"at {inside}, called from {caller}." in str(caught[0].message)
    x = ops.placeholder(ow.Float32)
    y, caller = square(x), here()
    with ow.Session(graph) as session, pytest.raises(tf.errors.OpError) as error:
        session.run(y, {x: [[1.0, 2.0]]})
    assert f"built at {inside}, called from {caller}" in error.value.message


def test_each_call_has_its_own_shapes(graph, ops):
    flat = ops.function(lambda ops, x: ops.reshape(x, [-1]), [ow.Float32])
    kept = ops.function(lambda ops, x: ops.unique(x, [0]).y, [ow.Float32])
    a, b = (ops.call(flat, floats(ops, *shape)) for shape in ([2, 3], [5]))
    first, second = ops.call(kept, a), ops.call(kept, a[:6] * 2)
    # The two lengths are unknown, and need not be equal.
    size = ops.zeros((ops.size(first) - ops.size(second))[None])
    assert shapes_of(graph, a, b, first, size) == [(6,), (5,), (None,), (None,)]


def test_declared_input_shapes_are_known_inside_and_checked(graph, ops):
    seen = []

    def body(ops, x, n):
        seen.extend([x.static_shape, n.static_shape])
        return x

    shapes = [[None, 2], ow.UNKNOWN_RANK]
    function = ops.function(body, (ow.Float32, ow.Int32), input_shapes=shapes)
    assert seen == [(None, 2), ow.UNKNOWN_RANK]
    x = ops.placeholder(ow.Float32)
    y = ops.call(function, x, 1)
    assert shapes_of(graph, y) == [(None, 2)]
    with ow.Session(graph) as session, pytest.raises(tf.errors.InvalidArgumentError):
        session.run(y, {x: [1.0]})
    with pytest.raises(ow.ArgumentError, match="a shape for each of the 2 inputs"):
        ops.function(body, (ow.Float32, ow.Int32), input_shapes=[[2]])


def test_control_flow_states_what_holds(graph, ops):
    x = floats(ops, 2, 3)
    either = ops.cond(ops.placeholder(ow.Bool), lambda _: x, lambda _: x[:1])
    n, grown, late, same = ops.while_loop(
        lambda _, n, *rest: n < 3,
        lambda ops, n, a, b, c: (n + 1, ops.concat([a, x], 0), a, c * 2),
        (0, x, x, x),
    )
    expected = [(None, 3), (), (None, 3), (None, 3), (2, 3)]
    assert shapes_of(graph, either, n, grown, late, same) == expected
    theirs = tf.Graph()
    with theirs.as_default():
        serialized = graph.to_graph_def().SerializeToString()
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(serialized), name="")
    tensors = (
        theirs.get_tensor_by_name(y.name) for y in (either, n, grown, late, same)
    )
    assert [tuple(tensor.shape) for tensor in tensors] == expected


def test_a_branch_that_these_shapes_never_take_is_no_mistake(ops):
    def first(ops, x):
        return ops.cond(ops.rank(x) > 1, lambda _: x[0, 0], lambda _: x[0])

    ops.call(ops.function(first, [ow.Float32]), floats(ops, 3))
    eager = Ops(ow.Eager())
    assert first(eager, eager.constant([4.0])).numpy() == 4


def test_old_style_loops_are_widened():
    with tf.Graph().as_default() as theirs:
        tf.compat.v1.disable_control_flow_v2()
        try:
            outputs = tf.compat.v1.while_loop(
                lambda n, a, b: n < 3,
                lambda n, a, b: (n + 1, tf.concat([a, b], 0), b + 1),
                (0, tf.zeros([1, 2]), tf.zeros([4, 2])),
                (tf.TensorShape([]), tf.TensorShape(None), tf.TensorShape(None)),
            )
        finally:
            tf.compat.v1.enable_control_flow_v2()
    for order in outputs, outputs[::-1]:
        graph = ow.Graph.from_graph_def(theirs.as_graph_def(), opwright_tf)
        shapes = {y.name: graph.operand(y.name).static_shape for y in order}
        assert [shapes[y.name] for y in outputs] == [(), (None, 2), (4, 2)]


def test_an_old_placeholders_empty_shape_is_unknown():
    for producer, shape in (21, ow.UNKNOWN_RANK), (22, ()):
        graph = ow.Graph(producer=producer)
        assert shapes_of(graph, floats(Ops(graph))) == [shape]


def test_nodes_that_cannot_be_decoded_are_unknown():
    typed = {"T": {"type": ow.Float32.enum}}
    nodes = [
        {"name": "a", "op": "Mystery"},
        {"name": "b", "op": "Shape", "input": ["a"], "attr": typed},
        {"name": "c", "op": "Neg", "input": ["missing"], "attr": typed},
        {"name": "d", "op": "Neg", "input": ["d"], "attr": typed},
    ]
    graph = ow.Graph.from_graph_def(GraphDef(node=nodes), opwright_tf)
    shapes = [graph.operand(name).static_shape for name in "bcd"]
    assert shapes == [(None,), ow.UNKNOWN_RANK, ow.UNKNOWN_RANK]
    assert mismatches(graph) == []


def test_a_long_loaded_chain_needs_no_recursion(graph, ops):
    y = floats(ops, 2)
    for _ in range(5000):
        y = -y
    assert shapes_of(graph, y) == [(2,)]


def test_functions_that_multiply_their_calls_stay_cheap(graph, ops):
    def doubled(inner):
        def body(ops, x):
            return ops.call(inner, ops.call(inner, ops.concat([x, x[:1]], 0)))

        return ops.function(body, [ow.Float32])

    function = ops.function(lambda _, x: -x, [ow.Float32])
    for _ in range(40):
        function = doubled(function)
    shape = ops.call(function, floats(ops, 1)).static_shape
    assert shape in (ow.UNKNOWN_RANK, (None,), (2**40,))


STEPS = {
    "grow": lambda ops, x: ops.concat([x, x[:1]], 0),
    "turn": lambda ops, x: ops.linalg.transpose(x, [1, 0]),
    "gram": lambda ops, x: ops.linalg.mat_mul(x, x, transpose_b=True),
    "row": lambda ops, x: ops.reshape(x, ops.stack([1, ops.size(x)])),
    "like": lambda ops, x: ops.zeros(ops.stack([ops.shape(x)[1], ops.shape(x)[0]])),
}
PROGRAMS = st.recursive(
    st.sampled_from(sorted(STEPS)),
    lambda inner: st.tuples(
        st.sampled_from(["then", "if", "else", "call", 0, 1, 2]), inner, inner
    ),
    max_leaves=4,
)


def interpret(ops, program, x):
    if isinstance(program, str):
        return STEPS[program](ops, x)
    form, first, second = program
    if form in ("if", "else"):
        return ops.cond(
            form == "if",
            lambda ops: interpret(ops, first, x),
            lambda ops: interpret(ops, second, x),
        )
    if form == "call":
        x = ops.call(ops.function(lambda o, y: interpret(o, first, y), [x.dtype]), x)
    elif form == "then":
        x = interpret(ops, first, x)
    else:
        _, x = ops.while_loop(
            lambda _, n, y: n < form,
            lambda ops, n, y: (n + 1, interpret(ops, first, y)),
            (0, x),
        )
    return interpret(ops, second, x)


@given(PROGRAMS, st.sampled_from([(2, 3), (None, 3), (None, None)]))
def test_a_static_shape_holds_when_it_runs(program, declared):
    ops = Ops(graph := ow.Graph())
    x = floats(ops, *declared)
    y = interpret(ops, program, x)
    with ow.Session(graph) as session:
        real = session.run(y, {x: np.zeros((2, 3), np.float32)}).shape
    (static,) = shapes_of(graph, y)
    assert len(static) == len(real)
    assert all(
        size in (None, actual) for size, actual in zip(static, real, strict=True)
    )

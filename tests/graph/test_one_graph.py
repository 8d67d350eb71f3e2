"""Built and loaded nodes, values and function bodies, as one thing."""

import copy
import pickle
import sys
import threading

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

import opwright as ow
import opwright_tf
from opwright import exact
from opwright._calls._replay import replay_function
from opwright._schema import walk
from opwright_proto.graph_pb2 import GraphDef
from opwright_tf import Ops
from opwright_tf.core import AssignVariableOp, NoOp
from opwright_tf.math import Neg


def reloaded(graph):
    return ow.Graph.from_graph_def(graph.to_graph_def(), opwright_tf)


def run(graph, fetches, feeds=None):
    with ow.Session(graph) as session:
        return session.run(fetches, feeds)


@pytest.mark.parametrize("form", [lambda graph: graph, reloaded])
def test_a_tensor_and_its_views_are_one_key_capture_and_feed(graph, ops, form):
    -ops.placeholder(ow.Float32, name="x")
    graph = form(graph)
    ops, op = Ops(graph), graph.operation("Neg")
    y, first, second = graph.operand("Neg"), op.expect(Neg), op.expect(Neg)
    assert y is first is second
    assert isinstance(y, Neg) and y.inputs.x is graph.operand("x")
    assert len({y, first, second}) == 1
    total = ops.function(lambda _: y + first + second)
    assert total.captures == (y,)
    assert run(graph, ops.call(total), {first: 1.0, second: 2.0}) == 6


def test_a_view_of_an_op_without_outputs_is_that_node(graph, ops):
    assigned = ops.variable(1).assign(2)
    assert assigned.expect(AssignVariableOp).attrs.dtype is ow.Int32
    assert ops.no_op(name="done").attrs is not None
    loaded = reloaded(graph)
    op = loaded.operation("done")
    assert len({op, op.expect(NoOp), op.expect(NoOp)}) == 1
    after = Ops(loaded).with_control_dependencies(op, op.expect(NoOp)).no_op()
    assert after.control_inputs == (op,)


def test_a_loaded_function_is_walked_and_applied(graph, ops):
    def top_two(ops, x):
        values, indices = ops.nn.top_k(x, 2)
        twice = ops.function(lambda _, v: v * 2, (ow.Float32,))
        return ops.call(twice, values), indices

    ops.with_name("call").call(ops.function(top_two, (ow.Float32,)), [1.0, 2.0])
    (function,) = [reloaded(graph).operation("call").attrs["f"]]
    steps = [op.type for op in function._body.steps]
    assert steps == ["Const", "TopKV2", "PartitionedCall"]
    eager = Ops(ow.Eager())
    results = replay_function(function, eager.scope, [eager.constant([1.0, 9.0, 3.0])])
    assert [result.numpy().tolist() for result in results] == [[18, 6], [1, 2]]


def test_an_exported_loop_has_tensorflows_gradient(graph, ops, tmp_path):
    x = ops.placeholder(ow.Float32, shape=[], name="x")
    step = lambda _, n, k, y: (n - 1, k, y * 2)  # noqa: E731
    y = ops.while_loop(lambda _, n, k, y: n > 0, step, (3, 10, x))[2]
    power = ops.while_loop(
        lambda _, n, p: n < 3, lambda _, n, p: (n + 1, p * x), (0, 1.0)
    )
    signature = ow.Signature({"x": x}, {"y": y, "power": power[1]})
    graph.export(tmp_path, {"serving_default": signature})
    serve = tf.saved_model.load(tmp_path).signatures["serving_default"]
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(value := tf.constant(2.0))
        results = serve(x=value)
    assert tape.gradient(results["y"], value) == 8
    assert tape.gradient(results["power"], value) == 12


def test_a_symbolic_gradient_takes_captures_before_the_output_gradient(graph, ops):
    x, c, dy = ops.constant(3.0), ops.constant(5.0), ops.constant(1.0)
    f = ops.function(lambda _, x: x * c * c, (ow.Float32,))
    gradient = opwright_tf.op_class("SymbolicGradient").create
    both = gradient(ops.scope, [x, *f.captures, dy], [ow.Float32] * 2, f)
    assert run(graph, both) == [25, 30]
    with pytest.raises(ow.ArgumentError, match="after the function's arguments"):
        gradient(ops.scope, [x, dy, *f.captures], [ow.Float32] * 2, f)


@pytest.mark.parametrize("device", ["/device:CPU", "CPU:0", "/cpu:*", "/job:localhost"])
def test_every_spelling_of_a_device_runs(graph, ops, device):
    assert run(graph, ops.with_device(device).math.add(1.0, 2.0)) == 3


def test_a_graph_is_written_whole_while_another_thread_builds(graph, ops):
    first, written, sizes = ops.constant(1), threading.Event(), set()

    def build():
        x = first
        while not written.is_set():
            negate = ops.function(lambda _, captured=x: -captured)
            x = ops.call(negate) if len(graph.operations) % 7 else -x

    interval, thread = sys.getswitchinterval(), threading.Thread(target=build)
    sys.setswitchinterval(1e-6)
    try:
        thread.start()
        while len(sizes) < 30 and thread.is_alive():
            graph_def = graph.to_graph_def()
            names = {node.name for node in graph_def.node}
            functions = {f.signature.name for f in graph_def.library.function}
            for node in graph_def.node[1:]:
                assert len(node.input) == 1 and node.input[0] in names
                assert node.op == "Neg" or node.attr["f"].func.name in functions
            sizes.add(len(names))
    finally:
        written.set()
        sys.setswitchinterval(interval)
        thread.join()
    assert len(sizes) == 30


@pytest.mark.parametrize("form", [lambda graph: graph, reloaded])
def test_readers_follow_a_growing_graph(graph, ops, form):
    values, indices = ops.nn.top_k([1.0, 2.0], 1, name="top")
    ops.math.mul(values, values, name="square")
    ops.with_control_dependencies(values).no_op()
    graph = form(graph)
    values, indices = graph.operand("top:0"), graph.operand("top:1")
    assert [op.name for op in graph.readers(values)] == ["square"]
    assert graph.readers(indices) == ()
    call = Ops(graph).call(Ops(graph).function(lambda _: -indices))
    assert graph.readers(indices) == (call.op,)
    with pytest.raises(ow.ArgumentError, match="not in this graph"):
        graph.readers(Ops(ow.Graph()).constant(1))


def test_a_node_of_an_unknown_op_is_a_reader(graph, ops):
    ops.constant(1, name="x")
    graph_def = graph.to_graph_def()
    graph_def.node.add(name="y", op="Mystery", input=["x:0"])
    loaded = ow.Graph.from_graph_def(graph_def)
    assert loaded.readers(loaded.operand("x")) == (loaded.operation("y"),)
    assert copy.deepcopy(loaded).to_graph_def() == graph_def


def test_a_loaded_call_has_its_function(graph, ops):
    ops.with_name("c").call(ops.function(lambda _, x: x * 2, (ow.Int32,)), 1)
    loaded = reloaded(graph)
    function = loaded.operation("c").attrs["f"]
    assert isinstance(function, ow.Function)
    assert run(loaded, Ops(loaded).call(function, 21)) == [42]
    assert Ops(ow.Eager()).call(function, 4)[0].numpy() == 8


@pytest.mark.parametrize("edit", [lambda g, y: g.prune(y), lambda g, y: reloaded(g)])
def test_a_node_is_annotated_after_an_edit(graph, ops, edit):
    y = ops.math.neg(ops.constant(1, name="x"), name="y")
    edited = edit(graph, y)
    for each in graph, edited:
        exact.annotate(each.operand("y"), _class=["loc:@x"])
    assert edited.to_graph_def() == graph.to_graph_def()
    assert "_class" in edited.to_graph_def().node[1].attr


def _foreign(ops):
    return ops.with_control_dependencies(Ops(ow.Graph()).no_op())


def _pair(ops):
    return ops.function(lambda _, a, b: a + b, (ow.Int32, ow.Int32))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda o, v: o.call(_pair(o), 1, 1.5),
        lambda o, v: _foreign(o).call(_pair(o), 1, 2),
        lambda o, v: o.cond(True, lambda o: o.ones([]), lambda o: o.constant(1)),
        lambda o, v: o.while_loop(lambda _, a: a, lambda _, a: a, 1),
        lambda o, v: o.while_loop(lambda _, a, b: a < 1, None, (1, object())),
        lambda o, v: o.zeros([1.5]),
        lambda o, v: v.assign(2, after=Ops(ow.Graph()).no_op()),
    ],
)
def test_a_refused_call_adds_nothing(graph, ops, mistake):
    variable = ops.variable(1)
    before = graph.to_graph_def()
    with pytest.raises(ow.ArgumentError):
        mistake(ops, variable)
    assert graph.to_graph_def() == before


def test_a_deep_copy_of_an_eager_variable_has_its_own_value():
    original = Ops(ow.Eager()).variable([1, 2])
    twin = copy.deepcopy(original)
    twin.assign_add([10, 10])
    assert [v.read().numpy().tolist() for v in (original, twin)] == [[1, 2], [11, 12]]
    assert copy.deepcopy(original.read()).numpy().tolist() == [1, 2]


def test_a_deep_copy_of_a_graph_stands_alone(graph, ops):
    variable = ops.variable(2)
    total = variable.read()
    for _ in range(2000):
        total = total + 1
    before = graph.to_graph_def()
    twin, twin_ops, twin_variable, twin_total = copy.deepcopy(
        (graph, ops, variable, total)
    )
    assert twin.to_graph_def() == before
    assert run(twin, twin_ops.math.mul(twin_total, twin_variable.read())) == 4004
    assert graph.to_graph_def() == before


def test_pickling_is_refused_with_what_to_do(graph, ops):
    eager = Ops(ow.Eager())
    things = [graph, ops, ops.constant(1), ops.no_op(), ops.variable(1), _pair(ops)]
    for thing in *things, ops.nn.top_k([1], 1), eager.constant(1), eager.variable(1):
        with pytest.raises(TypeError, match=r"cannot be pickled.*`numpy\(\)`"):
            pickle.dumps(thing)


def test_a_huge_list_of_outputs_is_refused(ops):
    graph_def = GraphDef()
    node = graph_def.node.add(name="many", op="Unpack", input=["many"])
    node.attr["num"].i, node.attr["T"].type = 2_000_000_000, ow.Int32.enum
    with pytest.raises(ValueError, match=r"'many'.*the limit is 1,048,576"):
        ow.Graph.from_graph_def(graph_def, opwright_tf).operand("many")
    with pytest.raises(ow.ArgumentError, match="the limit is 1,048,576"):
        ops.unstack([1], 2_000_000_000)


@pytest.mark.parametrize("environment", [ow.Graph, ow.Eager])
def test_branches_nest_up_to_a_limit(environment):
    ops = Ops(environment())
    x = ops.constant(1)

    def nested(ops, depth):
        if not depth:
            return x + 1
        return ops.cond(True, lambda ops: nested(ops, depth - 1), lambda _: x)

    assert nested(ops, 100).dtype is ow.Int32
    with pytest.raises(ow.ArgumentError, match="at most 100 deep"):
        nested(ops, 120)


def test_a_new_variable_keeps_clear_of_loaded_shared_names(graph, ops):
    handle = ops.var_handle_op(
        ow.Float32, [], shared_name="Variable", name="model/Variable"
    )
    ops.assign_variable_op(handle, 7.0, name="fill")
    ops.read_variable_op(handle, ow.Float32, name="read")
    loaded = reloaded(graph)
    with ow.Session(loaded) as session:
        session.run(loaded.operation("fill"))
        new = Ops(loaded).variable(0.0)
        assert session.run([loaded.operand("read"), new.read()]) == [7, 0]


@given(st.lists(st.lists(st.integers(0, 30), max_size=3), max_size=30), st.data())
def test_a_walk_gives_each_need_once_and_first(rows, data):
    needs = {n: [m for m in row if m < n] for n, row in enumerate(rows)} | {-1: []}
    roots = data.draw(st.lists(st.sampled_from(sorted(needs))))
    order = walk(roots, needs.get)
    assert len(order) == len(set(order))
    assert set(order) == {*roots, *(m for n in order for m in needs[n])}
    assert all(order.index(m) < order.index(n) for n in order for m in needs[n])

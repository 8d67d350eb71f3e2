"""What `gradients` takes, gives and refuses."""

import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
import opwright_grad as grad
import opwright_tf
from opwright.wrapper import OneOutput, OpSpec, build
from opwright_grad import _registry
from opwright_tf import Ops
from tests.grad.flow_cases import repeat
from tests.grad.oracle import op

F32 = ow.Float32


@pytest.fixture
def run(graph):
    with ow.Session(graph) as session:
        yield lambda *arguments: [x.tolist() for x in session.run(*arguments)]


def written(graph):
    return graph.to_graph_def().SerializeToString(deterministic=True)


def added_by(graph, work):
    before = len(graph.operations)
    work()
    return Counter(node.type for node in graph.operations[before:])


def loaded(function, *specs):
    """A graph that TensorFlow wrote, with its input `x` and its output."""
    concrete = tf.function(function, autograph=False).get_concrete_function(*specs)
    graph = ow.Graph.from_graph_def(concrete.graph.as_graph_def(), opwright_tf)
    return graph, graph.operand("x"), graph.operand(concrete.outputs[0].name)


def test_weights_broadcast_and_results_add_up(ops, run):
    x = ops.constant([1.0, 2.0])
    (plain,) = grad.gradients(ops, x * x, [x])
    (weighed,) = grad.gradients(ops, [x * x, x], [x], output_gradient=[[1, 10], 0.5])
    assert run([plain, weighed]) == [[2, 4], [2.5, 40.5]]


def test_an_x_may_come_from_another(ops, run):
    x = ops.constant(3.0)
    y = 2 * x
    assert run(grad.gradients(ops, y * x, [x, y, x])) == [12, 3, 12]


def test_a_variable_sums_all_its_reads(ops, run):
    v = ops.variable([[1.0, 2.0], [3.0, 4.0]])
    ys = [
        v.read() * v.read(),
        ops.resource_gather(v.handle, [1, 1], F32),
        10 * ops.resource_gather(v.handle, [[0], [1]], F32, batch_dims=1),
        100 * ops.resource_gather_nd(v.handle, [[0, 1]], F32),
    ]
    (g,) = grad.gradients(ops, ys, [v])
    assert (g.dtype, g.static_shape) == (F32, (2, 2))
    assert run([g]) == [[[12, 104], [8, 20]]]


def test_a_reference_variable(ops, graph):
    v = op("VariableV2")(ops, [], F32)
    y = op("DebugGradientRefIdentity")(ops, op("RefIdentity")(ops, v))
    (g,) = grad.gradients(ops, y * y, [v])
    with ow.Session(graph) as session:
        session.run(op("Assign")(ops, v, 3.0))
        assert session.run(g) == 6


def test_an_unconnected_x_is_an_error_or_zeros(ops, graph, run):
    x, v = ops.constant([1.5], name="x"), ops.variable([1.0, 2.0], name="v")
    y = ops.stop_gradient(x) * ops.math.floor(x) + ops.dtypes.cast(ops.size(x), F32)
    before = written(graph)
    with pytest.raises(ow.ArgumentError, match=r"no gradient reaches .*'x.*'v'"):
        grad.gradients(ops, y, [x, v])
    assert written(graph) == before
    assert run(grad.gradients(ops, y, [x, v], unconnected="zero")) == [[0], [0, 0]]


def test_an_argument_that_a_function_ignores_is_unconnected(ops):
    x, y = ops.constant(1.0), ops.constant(2.0)
    f = ops.function(lambda ops, a, b: (a * a, b), [F32, F32])
    looped, _ = repeat(ops, 2, lambda ops, _, a, b: ops.call(f, a, b), x, y)
    with pytest.raises(ow.ArgumentError, match="no gradient reaches"):
        grad.gradients(ops, looped, [y])


def test_one_error_names_every_obstacle_and_adds_nothing(ops, graph):
    x = ops.constant([1.0, 2.0])
    line = sys._getframe().f_lineno
    first = ops.math.mod(x, 2, name="first")
    looped = repeat(ops, 2, lambda ops, _, a: [ops.math.truncate_mod(a, 3)], first)
    branched = ops.cond(
        x[0] > 0,
        lambda ops: ops.train.prevent_gradient(looped[0], message="not here"),
        lambda ops: ops.math.zeta(x, 2),
    )
    # This loop has been changed for its gradient by the time that the others are met.
    (y,) = repeat(ops, 2, lambda ops, _, a: [a * a], branched)
    before = written(graph)
    with pytest.raises(ow.ArgumentError) as caught:
        grad.gradients(ops, y, [x])
    assert written(graph) == before
    for name, offset in ("Mod", 1), ("TruncateMod", 2), ("PreventGradient", 5):
        (found,) = [s for s in str(caught.value).splitlines() if f" {name} " in s]
        assert f"built at {__file__}:{line + offset}" in found
    assert "not here" in str(caught.value)
    assert "Zeta" in str(caught.value)


def test_a_failure_keeps_what_another_thread_added_meanwhile(ops, graph, monkeypatch):
    def interrupted(*arguments):
        with ThreadPoolExecutor() as pool:
            pool.submit(ops.constant, 1, name="theirs").result()
        raise KeyboardInterrupt

    monkeypatch.setitem(_registry.USERS, "Sin", _registry.Rule(interrupted))
    y = ops.math.cos(ops.math.sin(x := ops.constant(1.0)))
    with pytest.raises(KeyboardInterrupt):
        grad.gradients(ops, y, [x])
    assert [node.name for node in graph.operations] == ["Const", "Sin", "Cos", "theirs"]


def test_a_wrapper_with_other_names_is_refused(ops):
    class Sine(OneOutput):
        OP_NAME = "Sin"
        _spec = OpSpec("""name: "Sin"
            input_arg { name: "angle" type: DT_FLOAT }
            output_arg { name: "y" type: DT_FLOAT }""")

    x = ops.constant(1.0)
    with pytest.raises(ow.ArgumentError, match="names its arguments otherwise"):
        grad.gradients(ops, build(Sine, ops.scope, (x,)), [x])


def test_a_failure_leaves_a_function_as_it_was(ops):
    v, c = ops.variable([1.0], shape=[None]), ops.constant(2.0)
    y = ops.math.mod(c, 3) * ops.resource_gather(v.handle, 0, F32)

    def plain(ops):
        return ops.constant(1.0)

    def tried(ops):
        with pytest.raises(ow.ArgumentError, match="Mod"):
            grad.gradients(ops, y, [c, v])
        return plain(ops)

    tried.__name__ = "plain"
    assert ops.function(tried).name == ops.function(plain).name


def test_an_op_without_a_rule_may_lie_beside_the_path(ops, run):
    x, c = ops.constant(3.0), ops.constant(5.0)
    f = ops.function(lambda ops, a, b: (a * a, b, ops.math.mod(a, 2)), [F32, F32])
    square, other, _ = ops.call(f, x, c)
    assert run(grad.gradients(ops, square * ops.math.mod(other, 3), [x])) == [12]


def test_old_control_flow_is_refused_with_advice(ops):
    x = ops.constant(1.0)
    y = op("Merge")(ops, [*op("Switch")(ops, x, True)]).output
    with pytest.raises(ow.ArgumentError, match=r"(?s)Switch.*use `cond`.*Merge"):
        grad.gradients(ops, y, [x])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda ops, x: (ops, x, x), r"Write \[x\]"),
        (lambda ops, x: (ops, 1.0, [x]), "'y': it must be an operand"),
        (lambda ops, x: (ops, x > 0, [x]), "'y': only floats"),
        (lambda ops, x: (ops, x, [ops.size(x)]), r"'xs\[0\]': only floats"),
        (lambda ops, x: (ops, x, ["x"]), "an operand or a variable"),
        (lambda ops, x: (Ops(ow.Graph()), x, [x]), "another graph"),
        (lambda ops, x: (Ops(ow.Eager()), x, [x]), "inside an `ops.function`"),
        (lambda ops, x: (x, x, [x]), "'ops'"),
    ],
)
def test_bad_arguments(ops, arguments, message):
    with pytest.raises(ow.ArgumentError, match=message):
        grad.gradients(*arguments(ops, ops.constant([1.0, 2.0])))


@pytest.mark.parametrize("weight", [[1, 2, 3], [[1, 2]], "a", np.array([1j])])
def test_a_weight_that_does_not_fit(ops, weight):
    x = ops.constant([1.0, 2.0])
    with pytest.raises(ow.ArgumentError, match="output_gradient"):
        grad.gradients(ops, x * x, [x], output_gradient=weight)


@pytest.mark.parametrize("shape", [[4, 3], [None, 3]])
def test_known_shapes_spare_the_nodes_that_undo_a_broadcast(ops, graph, shape):
    x, bias = ops.placeholder(F32, shape=shape), ops.variable([1.0, 2.0, 3.0])
    y = (x + bias.read()) * ops.math.tanh(x)
    added = added_by(graph, lambda: grad.gradients(ops, y, [x, bias]))
    assert added["Sum"] == 1
    assert not added["BroadcastGradientArgs"] + added["Reshape"]


def noisy(ops, x):
    return x * ops.random.random_uniform([64], F32)


@pytest.mark.parametrize(
    "around",
    [
        lambda ops, x: ops.call(ops.function(noisy, [F32]), x),
        lambda ops, x: ops.cond(x[0] > 0, lambda ops: noisy(ops, x), lambda ops: x),
        lambda ops, x: repeat(ops, 3, lambda ops, _, a: [noisy(ops, a)], x)[0],
    ],
    ids=["call", "cond", "loop"],
)
def test_random_numbers_are_drawn_once(ops, run, around):
    x = ops.ones([64])
    y = around(ops, x)
    run([y])  # The session now holds the node as it was before.
    values, gradient = run([y, *grad.gradients(ops, y, [x])])
    np.testing.assert_allclose(gradient, values, rtol=1e-5)


def test_effects_happen_once_and_variables_are_read_when_they_were(ops, run):
    v, x = ops.variable(1.0), ops.constant(1.0)

    def body(ops, _, a):
        v.assign_add(1.0)
        return [a * v.read()]

    (y,) = repeat(ops, 3, body, x)
    assert run([y, *grad.gradients(ops, y, [x, v])]) == [24, 24, 12 + 8 + 6]
    assert run([v.read()]) == [4]


def test_a_variable_that_only_the_other_branch_reads(ops, run):
    v, flag = ops.variable([1.0, 2.0], shape=[None]), ops.placeholder(ow.Bool)
    y = ops.cond(flag, lambda ops: v.read() * 3, lambda ops: ops.ones([2]))
    gs = grad.gradients(ops, y, [v])
    assert (run(gs, {flag: True}), run(gs, {flag: False})) == ([[3, 3]], [[0, 0]])


def test_the_path_leads_out_of_a_function_through_its_captures(ops, run):
    v = ops.variable(3.0)
    (fourth,) = repeat(ops, 3, lambda ops, _, a: [a * v.read()], v.read())

    def slopes(ops, x):
        return grad.gradients(ops, x * fourth + v.read(), [x, v])

    assert run(ops.call(ops.function(slopes, [F32]), 2.0)) == [81, 2 * 108 + 1]


def test_gradients_inside_a_loop_and_through_it(ops, run):
    def descend(ops, _, x):
        return [x - 0.25 * grad.gradients(ops, x * x, [x])[0]]

    x = ops.constant(8.0)
    (y,) = repeat(ops, 3, descend, x)
    assert run([y, *grad.gradients(ops, y, [x])]) == [1, 0.125]


def test_a_third_derivative_through_a_loop(ops, run):
    x = ops.constant(2.0)
    ys = [*repeat(ops, 3, lambda ops, _, a: [a * x], x)]
    for _ in range(3):
        ys += grad.gradients(ops, ys[-1], [x])
    assert run(ys) == [16, 32, 48, 48]


def test_a_function_with_a_gradient_runs_eagerly_and_under_a_tape():
    ops = Ops(ow.Eager())

    def slope(ops, x):
        (y,) = repeat(ops, 2, lambda ops, _, a: [a * x], x)
        return grad.gradients(ops, ops.cond(y > 0, lambda _: y * x, lambda _: y), [x])

    f, x = ops.function(slope, [F32]), tf.Variable(2.0)
    assert ops.call(f, 2.0)[0].numpy() == 32
    with tf.GradientTape() as tape:
        (y,) = ops.call(f, x)
    assert tape.gradient(y, x).numpy() == 48


def test_tensorflows_own_functions_branches_and_loops():
    @tf.function(autograph=False)
    def step(h, row):
        return tf.cond(row[0] > 0, lambda: tf.tanh(h * row), lambda: h + row * row)

    def scan(x):
        rows = tf.scan(step, x, tf.ones(2))
        return tf.switch_case(tf.size(x) % 2, [lambda: rows * x, lambda: x])

    value = tf.constant([[0.5, 1.0], [-1.0, 2.0], [0.25, -0.5]])
    with tf.GradientTape() as tape:
        tape.watch(value)
        y = scan(value)
    graph, x, result = loaded(scan, tf.TensorSpec([None, 2]))
    (g,) = grad.gradients(Ops(graph), result, [x])
    # What is saved must stand alone.
    again = ow.Graph.from_graph_def(graph.to_graph_def(), opwright_tf)
    with ow.Session(again) as session:
        ours = session.run(again.operand(g.name), {again.operand("x"): value.numpy()})
    np.testing.assert_allclose(ours, tape.gradient(y, value), rtol=1e-5)


def test_a_custom_gradient_from_tensorflow_is_never_ignored():
    @tf.custom_gradient
    def straight_through(x):
        return tf.round(x), lambda g: g

    graph, x, y = loaded(lambda x: straight_through(x) + x, tf.TensorSpec([]))
    with pytest.raises(ow.ArgumentError, match=r"IdentityN .* custom gradient"):
        grad.gradients(Ops(graph), y, [x])


def test_a_function_that_calls_itself_is_refused(ops, graph):
    inner = ops.function(lambda ops, x: x * x, [F32])
    outer = ops.function(lambda ops, x: ops.call(inner, x), [F32])
    y = ops.call(outer, ops.placeholder(F32, name="x"))
    graph_def = graph.to_graph_def()
    (call,) = graph_def.library.function[1].node_def
    call.attr["f"].func.name = outer.name
    graph = ow.Graph.from_graph_def(graph_def, opwright_tf)
    with pytest.raises(ow.ArgumentError, match="calls itself"):
        grad.gradients(Ops(graph), graph.operand(y.name), [graph.operand("x")])


def test_it_needs_no_tensorflow_and_loads_only_the_rules_in_use():
    program = """if True:
        import sys, opwright as ow, opwright_grad as grad, opwright_tf
        rules = lambda: [m.split(".")[-1] for m in sys.modules if "._rules." in m and "grad" in m]
        ops = opwright_tf.Ops(ow.Graph())
        grad.rule(opwright_tf.math.Mod)(lambda ops, op, g: (g, None))
        assert not rules()
        grad.gradients(ops, ops.math.sin(x := ops.constant(1.0)), [x])
        assert sorted(rules()) == ["_forms", "elementwise"], rules()
        assert "tensorflow" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", program], check=True)

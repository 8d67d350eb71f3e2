"""Inlining calls and constant branches, held against what TensorFlow computes."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import opwright as ow
import opwright_tf
from opwright_proto.graph_pb2 import GraphDef
from opwright_tf import Ops
from tests.models.test_edit import imported, load, op_types, opwright, run
from tests.support.loaders import LOADERS, assert_same, cpp, our_session, served
from tests.support.models import (
    EXPORTED_MODELS,
    MODELS_WITH_WEIGHTS,
    REFERENCE_MODELS,
    example_call,
    model_path,
)
from tests.support.paths import needs_reference

pytestmark = pytest.mark.filterwarnings("ignore:The export leaves out")
v1 = tf.compat.v1
CALLS = {"PartitionedCall", "StatefulPartitionedCall"}
BRANCHES = {"If", "StatelessIf", "Case", "StatelessCase", "Switch", "Merge"}
SAVED_MODELS = [x for x in EXPORTED_MODELS if x != "frozen_convolution"]


def ours(theirs):
    return ow.Graph.from_graph_def(theirs.as_graph_def(), opwright_tf)


@pytest.mark.parametrize("name", [*MODELS_WITH_WEIGHTS, *SAVED_MODELS])
def test_an_inlined_model_gives_tensorflows_outputs(name, tmp_path_factory, tmp_path):
    path, (key, inputs) = model_path(name, tmp_path_factory), example_call(name)
    graph, expected = load(path), served(cpp, path, key, **inputs)
    before, flat = graph.to_graph_def(), graph.inline()
    assert graph.to_graph_def() == before and CALLS.isdisjoint(op_types(flat))
    assert_same(served(our_session, flat, key, **inputs), expected)
    flat.export(tmp_path, {})
    assert_same(served(cpp, tmp_path, key, **inputs), expected)


@needs_reference
@pytest.mark.parametrize("name", ["mnist", "lstm_v1", "kmeans"])
def test_a_graph_with_nothing_to_inline_stays_as_it_is(name):
    graph = load(REFERENCE_MODELS[name])
    assert graph.inline().to_graph_def() == graph.to_graph_def()


def test_a_layer_is_fetched_and_cut_at(tmp_path):
    _, inputs = example_call("keras_convolution")
    layers = (
        keras.layers.Conv2D(4, 3),
        keras.layers.MaxPooling2D(),
        keras.layers.Dense(2),
    )
    network = keras.Sequential([keras.Input(inputs["x"].shape[1:]), *layers])
    network.export(tmp_path, verbose=False)
    pooled = layers[1](layers[0](inputs["x"]))
    flat = load(tmp_path).prune(signatures=["serving_default"]).inline()
    (x,), (y,) = flat.signature().inputs.values(), flat.signature().outputs.values()
    (pool,) = (op for op in flat.operations if op.type == "MaxPool")
    assert pool.name.startswith(f"{y.op.name}/StatefulPartitionedCall/")
    np.testing.assert_allclose(
        run(flat, pool.outputs, {x: inputs["x"]})[0], pooled, 1e-4, 1e-6
    )
    ops = Ops(rest := ow.Graph())
    (top,) = flat.copy_into(ops, {pool.outputs[0]: pooled.numpy()}, [y])
    assert "Conv2D" not in op_types(rest)
    np.testing.assert_allclose(run(rest, [top])[0], network(inputs["x"]), 1e-4, 1e-6)


def test_nodes_are_named_after_their_call_and_take_its_device(graph, ops):
    def body(ops, x):
        return ops.with_device("/cpu:0").math.neg(ops.math.abs(x, name="a"), name="n")

    y = (
        ops.with_device("/job:localhost")
        .with_name("c")
        .call(ops.function(body, [ow.Int32]), -2)
    )
    flat = graph.inline()
    assert flat.operation("c/a").device == "/job:localhost"
    assert flat.operation("c/n").device == "/job:localhost/device:CPU:0"
    assert run(flat, [y, flat.operand("c/a")]) == [-2, 2]


def test_a_compiled_call_and_a_recursive_one_stay():
    inner = tf.function(lambda x: x * 2, jit_compile=True, autograph=False)
    outer = tf.function(lambda x: inner(x) + 1, autograph=False)
    with tf.Graph().as_default() as theirs:
        tf.identity(outer(tf.constant(3.0)), "y")
    flat = ours(theirs).inline()
    (call,) = (node for node in flat.to_graph_def().node if node.op in CALLS)
    assert call.attr["_XlaMustCompile"].b and run(flat, [flat.operand("y")]) == [7]

    ops = Ops(graph := ow.Graph())
    ops.call(ops.function(lambda o: o.call(o.function(lambda o: o.constant(1)))))
    graph_def = graph.to_graph_def()
    caller = graph_def.library.function[1]
    caller.node_def[0].attr["f"].func.name = caller.signature.name
    assert ow.Graph.from_graph_def(graph_def).inline().operations[0].type in CALLS


def test_a_blow_up_is_refused_at_once(graph, ops):
    def twice(inner):
        return ops.function(lambda o, x: o.call(inner, o.call(inner, x)), [ow.Int32])

    function = ops.function(lambda _, x: -x, [ow.Int32])
    for _ in range(40):
        function = twice(function)
    ops.with_name("top").call(function, 1)
    with pytest.raises(ValueError, match=r"'top'.*limit of 2,000,000 new nodes"):
        graph.inline()


def test_an_unknown_op_is_inlined_if_its_output_is_clear(graph, ops):
    ops.with_name("c").call(ops.function(lambda o: o.math.neg(o.constant(1), name="n")))
    graph_def = graph.to_graph_def()
    node = graph_def.library.function[0].node_def[-1]
    node.op = "Mystery"
    with pytest.raises(ValueError, match=r"'n' \(Mystery\).*a package that has the op"):
        ow.Graph.from_graph_def(graph_def).inline()
    node.attr["_output_shapes"].list.shape.add()
    assert ow.Graph.from_graph_def(graph_def).inline().to_graph_def().node[0].input == [
        "c/n"
    ]


def test_state_inside_a_function_stays_one(graph, ops):
    def bump(ops):
        table = ops.mutable_hash_table(ow.Int32, ow.Int32, use_node_name_sharing=True)
        ops.lookup_table_insert(table, 0, ops.lookup_table_find(table, 0, 0) + 1)
        return ops.lookup_table_find(table, 0, 0)

    function = ops.function(bump)
    y = ops.with_control_dependencies(ops.call(function)).call(function)
    assert run(graph.inline(), [y]) == [2]


@pytest.fixture(params=["functions", "switches", "references"])
def trainer(request, tmp_path):
    """A `.meta` whose `y` writes the variable `state` only while `training`."""
    if request.param != "functions":
        v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default(), v1.Session() as session:
            state = v1.Variable(
                3.0, name="state", use_resource=request.param != "references"
            )
            x = v1.placeholder(tf.float32, [], name="x")
            training = v1.placeholder_with_default(True, [], name="training")

            def train(y):
                with tf.control_dependencies([v1.assign(state, y)]):
                    return tf.identity(y)

            def step(i, y):
                return i + 1, v1.cond(training, lambda: train(y), lambda: y - state)

            tf.identity(step(0, x)[1], "y")
            tf.identity(v1.while_loop(lambda i, y: i < 2, step, (0, x))[1], "looped")
            session.run(state.initializer)
            v1.train.Saver().save(session, str(tmp_path / "model"))
    finally:
        v1.enable_control_flow_v2()
    return tmp_path / "model.meta"


@pytest.mark.parametrize("flags", [[], ["--inline"]])
@pytest.mark.parametrize(("node", "expected"), [("y", 7), ("looped", 4)])
def test_freeze_refuses_to_lose_an_output_until_its_input_is_set(
    trainer, tmp_path, node, expected, flags
):
    command = (
        "freeze",
        trainer,
        "-o",
        (out := tmp_path / "out.pb"),
        "--node",
        node,
        *flags,
    )
    status, output = opwright(*command)
    assert status == 1 and "['state']" in output and "--set" in output
    assert not out.exists()
    status, output = opwright(*command, "--set", "training=false")
    assert (status, output.splitlines()[1:]) == (0, ["input: x:0", f"output: {node}"])
    with v1.Session(graph=imported(load(out))) as session:
        assert session.run(f"{node}:0", {"x:0": 10}) == expected


@pytest.mark.parametrize(("training", "expected"), [(False, [7, 4]), (True, [10, 10])])
def test_fixing_an_input_removes_the_other_branch(trainer, training, expected):
    graph = load(trainer)
    x, outputs = graph.operand("x"), [graph.operand("y"), graph.operand("looped")]
    with pytest.raises(
        ValueError, match=r"the output 'y' writes the variables \['state'\]"
    ):
        graph.prune(outputs).freeze()
    count = len(graph.operations)
    flat = graph.replace({graph.operand("training"): training}).inline()
    assert len(graph.operations) == count
    assert run(flat, outputs, {x: 10}) == expected
    assert BRANCHES.isdisjoint(op_types(flat.prune(flat.operand("y"))))
    assert ("Sub" in op_types(flat)) != training


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [
        ("training", "NAME=VALUE"),
        ("nothing=1", "--set names 'nothing', but the inputs are"),
        ("training=maybe", "no literal"),
        ("training=0.5", "for 'training:0'"),
    ],
)
def test_a_wrong_value_is_named(graph, ops, tmp_path, flag, complaint):
    ops.identity(ops.placeholder(ow.Bool, name="training"), name="y")
    graph.save(tmp_path / "in.pb")
    status, output = opwright(
        "freeze",
        tmp_path / "in.pb",
        "-o",
        tmp_path / "out.pb",
        "--node",
        "y",
        "--set",
        flag,
    )
    assert status and complaint in output and not (tmp_path / "out.pb").exists()


@pytest.mark.parametrize("flags", [[], ["--inline"]])
def test_a_signatures_input_is_set_through_calls(tmp_path, flags):
    module = tf.Module()
    module.v = tf.Variable(3.0)
    layer = tf.function(
        lambda x, t: tf.cond(t, lambda: module.v.assign(x) + 0, lambda: x - module.v)
    )
    serve = tf.function(lambda x, training: {"y": layer(x, training)})
    specs = tf.TensorSpec([], name="x"), tf.TensorSpec([], tf.bool, "training")
    tf.saved_model.save(module, tmp_path / "m", serve.get_concrete_function(*specs))
    status, output = opwright(
        "freeze",
        tmp_path / "m",
        "-o",
        tmp_path / "out.pb",
        "--set",
        "training=False",
        *flags,
    )
    names = dict(line.split(": ") for line in output.splitlines()[1:])
    assert (status, [*names]) == (0, ["input x", "output y"])
    frozen = load(tmp_path / "out.pb")
    assert CALLS.isdisjoint(op_types(frozen)) == bool(flags)
    with v1.Session(graph=imported(frozen)) as session:
        assert session.run(names["output y"], {names["input x"]: 10}) == 7


def test_a_branch_that_a_feed_or_an_edit_could_change_stays(graph, ops):
    x = ops.placeholder(ow.Float32, shape=[3])
    sides = (lambda _: x), (lambda _: -x)
    ops.cond(ops.size(x) > 2, *sides)
    ops.cond(ops.placeholder_with_default(True, []), *sides)
    flag = ops.constant(True)
    y = ops.cond(flag, *sides)
    flat = graph.inline()
    assert sum(op.type in BRANCHES for op in flat.operations) == 2
    with pytest.raises(ow.ArgumentError, match="was inlined for it"):
        run(flat, [y], {flag: False, x: [1, 2, 3]})


@pytest.mark.parametrize("index", [-1, 0, 1, 2, 7])
def test_a_constant_case_takes_tensorflows_side(graph, ops, index):
    branches = [ops.function(lambda o, n=n: o.constant(n)) for n in range(3)]
    (y,) = opwright_tf.core.StatelessCase.create(
        ops.scope, index, [], [ow.Int32], branches
    )
    assert run(graph.inline(), [y]) == run(graph, [y])
    assert BRANCHES.isdisjoint(op_types(graph.inline()))


@pytest.mark.parametrize("fed", [False, True])
def test_a_merge_still_tells_which_input_arrived(fed):
    with tf.Graph().as_default() as theirs:
        dead, live = tf.raw_ops.Switch(data=1, pred=True)
        sides = tf.raw_ops.Switch(data=live, pred=v1.placeholder(tf.bool, [], "p"))
        tf.identity(tf.raw_ops.Merge(inputs=[-dead, *sides]).value_index, "three")
        tf.identity(tf.raw_ops.Merge(inputs=[-dead, live]).value_index, "two")
    graph = ours(theirs)
    outputs, feeds = [graph.operand("three"), graph.operand("two")], {
        graph.operand("p"): fed
    }
    assert (
        run(graph.inline(), outputs, feeds)
        == run(graph, outputs, feeds)
        == [1 + fed, 1]
    )


@pytest.mark.parametrize("fed", [False, True])
def test_a_call_in_an_old_branch_or_loop_runs_only_there(fed):
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as theirs:
            count = v1.Variable(0, name="count", use_resource=True)
            bump = tf.function(lambda n: count.assign_add(1) * 10 + n, autograph=False)
            p = v1.placeholder(tf.bool, [], "p")
            y = v1.cond(p, lambda: bump(tf.constant(1)), lambda: tf.constant(0))
            y = v1.while_loop(
                lambda i, y: i < 2, lambda i, y: (i + 1, bump(y)), (0, y)
            )[1]
            tf.identity(y, "y")
    finally:
        v1.enable_control_flow_v2()
    results = []
    for each in theirs, imported(ours(theirs).inline()):
        with v1.Session(graph=each) as session:
            session.run("count/Assign")
            results.append(session.run("y:0", {"p:0": fed}))
    assert results == [61 if fed else 30] * 2


FORMS = ["add", "write", "ignore", "call", "twice", "cond", "fixed", "loop"]
STEPS = st.recursive(
    st.just(()),
    lambda inner: st.lists(
        st.tuples(st.sampled_from(FORMS), st.integers(0, 1), inner), max_size=3
    ).map(tuple),
    max_leaves=8,
)


def interpret(ops, steps, variables, y):
    """Every step keeps its place only by the order of stateful ops."""
    for form, index, inner in steps:
        v = variables[index]

        def body(ops, y, inner=inner):
            return interpret(ops, inner, variables, y)

        if form == "add":
            y = (y * 3 + v.read()) % 1009
        elif form == "write":
            v.assign((v.read() * 2 + 1) % 1009)
        elif form == "ignore":
            ops.call(ops.function(body, [ow.Int32]), y)
        elif form in ("call", "twice"):
            function = ops.function(body, [ow.Int32])
            y = ops.call(function, ops.call(function, y) if form == "twice" else y)
        elif form == "loop":
            step = lambda o, n, y, body=body: (n + 1, body(o, y))  # noqa: E731
            y = ops.while_loop(lambda _, n, y: n < 2, step, (0, y))[1]
        else:
            choice = y % 2 == index if form == "cond" else bool(index)
            y = ops.cond(
                choice, lambda o, y=y, body=body: body(o, y), lambda _, y=y: y + 1
            )
    return y


def check_program(steps):
    ops = Ops(graph := ow.Graph())
    variables, x = [ops.variable(n + 2) for n in range(2)], ops.placeholder(ow.Int32)
    program = ops.function(lambda o, y: interpret(o, steps, variables, y), [ow.Int32])
    # The second call follows the first only through its input.
    y = ops.call(program, ops.call(program, x))
    outputs = [y, *(v.read(after=y) for v in variables)]
    flat = graph.inline()
    assert CALLS.isdisjoint(op_types(flat))
    assert run(flat, outputs, {x: 5}) == run(graph, outputs, {x: 5})
    assert_ordered(flat, {v.name for v in variables})


def assert_ordered(graph, variables):
    """No write runs beside another use of its variable, which a run might not show."""
    before = {}

    def ancestors(op):
        if op not in before:
            before[op] = {
                x for source in op._sources() for x in (source, *ancestors(source))
            }
        return before[op]

    for name in variables:
        uses = [
            op
            for op in graph.readers(graph.operand(name))
            if "initializer" not in op.name
        ]
        for write in (op for op in uses if op.type == "AssignVariableOp"):
            for other in uses:
                assert (
                    other is write
                    or other in ancestors(write)
                    or write in ancestors(other)
                )


@settings(max_examples=40)
@given(STEPS)
def test_a_random_program_keeps_its_results_and_its_order(steps):
    check_program(steps)


@pytest.mark.sweep
@settings(max_examples=500)
@given(STEPS)
def test_many_more_random_programs(steps):
    check_program(steps)


def test_an_empty_graph_is_inlined():
    assert ow.Graph.from_graph_def(GraphDef()).inline().operations == ()


def test_every_loader_takes_an_inlined_model(tmp_path_factory, tmp_path):
    path, (key, inputs) = model_path("keras_embedding", tmp_path_factory), example_call(
        "keras_embedding"
    )
    load(path).inline().export(tmp_path, {})
    for loader in LOADERS:
        assert_same(
            served(loader, tmp_path, key, **inputs), served(cpp, path, key, **inputs)
        )

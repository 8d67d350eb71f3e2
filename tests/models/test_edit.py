"""Freezing, pruning, replacing and copying, held against what TensorFlow computes."""

import importlib.util
import warnings

import numpy as np
import pytest
import tensorflow as tf
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import opwright as ow
import opwright_tf
from opwright import exact
from opwright._ir._op_kinds import VARIABLES
from opwright_codegen.cli import main
from opwright_tf import Ops
from tests.support.loaders import (
    LOADERS,
    assert_same,
    our_session,
    python_v1,
    served,
)
from tests.support.models import (
    MODELS_WITH_WEIGHTS,
    REFERENCE_MODELS,
    example_call,
    model_path,
)
from tests.support.paths import needs_reference
from tests.support.saved import load

pytestmark = [
    pytest.mark.filterwarnings("error::opwright.ShapeWarning"),
    pytest.mark.filterwarnings("ignore:The export leaves out"),
]
v1 = tf.compat.v1


def run(graph, fetches, feeds=None):
    """Operands may be those of the graph that this one was made from."""
    feeds = {graph.operand(x.name): value for x, value in (feeds or {}).items()}
    with ow.Session(graph) as session:
        arrays = session.run([graph.operand(x.name) for x in fetches], feeds)
    return [array.tolist() for array in arrays]


def imported(graph):
    """TensorFlow's importer refuses a dangling input, colocation or function."""
    with tf.Graph().as_default() as theirs:
        serialized = graph.to_graph_def().SerializeToString()
        tf.import_graph_def(v1.GraphDef.FromString(serialized), name="")
    return theirs


def op_types(graph):
    graph_def = graph.to_graph_def()
    inner = [node for f in graph_def.library.function for node in f.node_def]
    return {node.op for node in [*graph_def.node, *inner]}


def opwright(*arguments):
    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    return result.exit_code, result.output


@pytest.fixture(params=MODELS_WITH_WEIGHTS)
def case(request, tmp_path_factory):
    path = model_path(request.param, tmp_path_factory)
    key, inputs = example_call(request.param)
    return load(path), key, inputs, served(python_v1, path, key, **inputs)


def test_a_frozen_model_gives_tensorflows_outputs(case, tmp_path):
    graph, key, inputs, expected = case
    before = graph.to_graph_def()
    frozen = graph.prune(signatures=[key]).freeze()
    assert graph.to_graph_def() == before
    assert not frozen.variables and not frozen.weights()
    assert frozen._state.asset_variables or VARIABLES.isdisjoint(op_types(frozen))
    imported(frozen)
    assert_same(served(our_session, frozen, key, **inputs), expected)
    frozen.export(tmp_path, {})
    assert_same(served(python_v1, tmp_path, key, **inputs), expected)


def test_a_model_is_copied_twice_behind_preprocessing(case, tmp_path):
    model, key, inputs, expected = case
    ops, old = Ops(graph := ow.Graph()), model.signatures[key]
    fed = {k: ops.placeholder(x.dtype, name=f"in_{k}") for k, x in old.inputs.items()}
    # The inputs come with an axis too many.
    given = {old.inputs[k]: x[0] for k, x in fed.items()}
    signatures = {}
    for name in "first", "second":
        copies = model.copy_into(ops.with_sub_scope(name), given, old.outputs.values())
        # Not a reference, which `tf.saved_model.load` cannot return.
        copies = map(ops.identity, copies)
        signatures[name] = ow.Signature(
            fed, dict(zip(old.outputs, copies, strict=True))
        )
    imported(graph)
    graph.export(tmp_path, signatures, weights="checkpoint")
    wrapped = {k: value[None] for k, value in inputs.items()}
    for loader in (our_session, *LOADERS):
        with loader(tmp_path) as call:
            for name in signatures:
                assert_same(call(name, wrapped), expected)


def through_everything(ops):
    """A model whose variables are read in calls, branches, loops and gathers."""
    table = ops.variable(np.arange(12, dtype=np.float32).reshape(2, 3, 2), name="table")
    scale, n = ops.variable(2.0, name="scale"), ops.placeholder(ow.Int32, name="n")

    def rows(ops, index):
        first = ops.resource_gather(table.handle, index, ow.Float32)
        batch = ops.resource_gather(table.handle, [[2], [0]], ow.Float32, batch_dims=1)
        corner = ops.resource_gather_nd(table.handle, [[1, 2, 0]], ow.Float32)
        size = ops.dtypes.cast(ops.variable_shape(table.handle)[1], ow.Float32)
        is_set = ops.var_is_initialized_op(ops.identity(scale.handle))
        return ops.select(is_set, first[0] + batch[0, 0] + corner + size, 0.0)

    def step(ops, i, y):
        more = ops.cond(i > 0, lambda _: y * scale.read(), lambda _: y)
        return i + 1, more + ops.call(ops.function(rows, [ow.Int32]), i % 2)

    _, y = ops.while_loop(lambda _, i, y: i < n, step, (0, [0.0, 1.0]))
    return n, y


def test_freezing_goes_through_calls_branches_loops_and_gathers(graph, ops):
    n, y = through_everything(ops)
    frozen = graph.freeze()
    assert not [
        name for name in op_types(frozen) if "Var" in name or "Resource" in name
    ]
    imported(frozen)
    assert run(frozen, [y], {n: 3}) == run(graph, [y], {n: 3})
    assert frozen.operand("table").static_shape == (2, 3, 2)
    assert run(frozen.prune(frozen.operand(y.name)).freeze(), [y], {n: 0}) == [[0, 1]]


@pytest.fixture(params=[False, True], ids=["references", "resources"])
def old_style(request, tmp_path):
    """A `.meta` with an old-style loop and branch, colocations and a training op."""
    v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default(), v1.Session() as session:
            w = v1.Variable([[1.0], [3.0]], name="w", use_resource=request.param)
            x = v1.placeholder(tf.float32, [1], name="x")

            def step(i, y):
                row = v1.cond(i > 0, lambda: tf.gather(w, i % 2), lambda: -w[0])
                return i + 1, y * 2 + row

            y = tf.identity(v1.while_loop(lambda i, y: i < 3, step, (0, x))[1], "y")
            train = tf.group(v1.assign_add(w, [[1.0], [1.0]]), name="train")
            session.run(w.initializer)
            session.run(train)
            v1.train.Saver().save(session, str(tmp_path / "old"))
            return tmp_path / "old.meta", session.run(y, {x: [1.0]}).tolist()
    finally:
        v1.enable_control_flow_v2()


def test_an_old_model_is_frozen_and_chained_with_itself(old_style):
    path, expected = old_style
    model = load(path)
    x, y, frozen = model.operand("x"), model.operand("y"), model.freeze()
    imported(frozen)
    assert run(frozen, [y], {x: [1.0]}) == [expected]
    assert "train" not in [op.name for op in frozen.operations]
    ops = Ops(graph := ow.Graph())
    (first,) = model.copy_into(ops, {x: [1.0]}, [y])
    (second,) = model.copy_into(ops, {x: first}, [y])
    imported(graph)
    assert run(graph, [first, second]) == [expected, *run(model, [y], {x: expected})]
    assert len(graph.weights()) == 2
    swapped = model.replace({x: Ops(model).constant([1.0])})
    assert run(swapped, [y]) == [expected]


def test_the_command_writes_a_graph_that_runs_alone(old_style, tmp_path):
    path, expected = old_style
    status, output = opwright("freeze", path, "-o", tmp_path / "out.pb")
    assert (status, "--node" in output) == (1, True)
    status, output = opwright("freeze", path, "-o", tmp_path / "out.pb", "--node", "y")
    assert (status, output.splitlines()[1:]) == (0, ["input: x:0", "output: y"])
    with v1.Session(graph=imported(load(tmp_path / "out.pb"))) as session:
        assert session.run("y:0", {"x:0": [1.0]}).tolist() == expected
    status, output = opwright("freeze", path, "-o", path, "--node", "y")
    assert (status, "own file" in output) == (1, True)
    status, output = opwright("freeze", path, "-o", tmp_path / "out.pb", "--node", "z")
    assert (status, "no node named 'z'" in output) == (1, True)


def test_the_command_names_a_signatures_tensors(tmp_path_factory, tmp_path):
    path = model_path("keras_recurrent", tmp_path_factory)
    key, inputs = example_call("keras_recurrent")
    status, output = opwright("freeze", path, "-o", tmp_path / "out.pb")
    names = dict(line.split(": ") for line in output.splitlines()[1:])
    ((name, expected),) = served(python_v1, path, key, **inputs).items()
    with v1.Session(graph=imported(load(tmp_path / "out.pb"))) as session:
        actual = session.run(names[f"output {name}"], {names["input x"]: inputs["x"]})
    assert status == 0
    assert_same({name: actual}, {name: expected})


def test_the_command_refuses_to_lose_a_tables_entries(tmp_path_factory, tmp_path):
    path = model_path("mutable_table", tmp_path_factory)
    status, output = opwright("freeze", path, "-o", tmp_path / "out.pb")
    assert (status, "entries of the tables" in output) == (1, True)
    assert not (tmp_path / "out.pb").exists()


def test_freeze_names_what_a_signature_writes(graph, ops, tmp_path):
    calls, other = ops.variable(0, name="calls"), ops.variable(5, name="other")

    def count(ops):
        calls.assign_add(other.read())
        return calls.read()

    counted = ops.cond(
        True, lambda ops: ops.call(ops.function(count)), lambda _: ops.constant(0)
    )
    outputs = {"count": counted, "look": other.read()}
    graph.export(tmp_path, {k: ow.Signature({}, {"y": y}) for k, y in outputs.items()})
    with pytest.raises(ValueError, match=r"'count' writes the variables \['calls'\]"):
        load(tmp_path).freeze()
    frozen = load(tmp_path).prune(signatures=["look"]).freeze()
    assert [*frozen.signatures] == ["look"]
    assert served(our_session, frozen, "look") == {"y": 5}


def test_freeze_guesses_no_value(graph, ops, tmp_path):
    v = ops.variable(1.0, name="v")
    signatures = {"serving_default": ow.Signature({}, {"y": v.read()})}
    graph.export(tmp_path, signatures, on_load=v.assign_add(1.0), weights="checkpoint")
    with pytest.raises(
        ValueError, match=r"writes the variables \['v'\] when it starts"
    ):
        load(tmp_path).freeze()
    ops.variable(v.read() * 2, name="derived")
    with pytest.raises(ValueError, match=r"\['derived'\] have no stored weight"):
        graph.freeze()


def test_prune_keeps_what_fills_the_state_that_it_keeps(graph, ops, tmp_path):
    a = ops.variable(2.0)
    b, unused = ops.variable(a.read() + 1), ops.variable(7.0, name="unused")
    ys, fills = [], []
    for name, value in ("one", 1), ("two", 2):
        table = ops.hash_table(ow.String, ow.Int32, shared_name=name, name=name)
        fills.append(ops.lookup_table_import(table, ["k"], [value]))
        ys.append(ops.lookup_table_find(table, ["k"], 0))
    pruned = graph.prune(y := b.read())
    assert run(pruned, [y]) == [3] and unused.name not in pruned.variables
    signatures = {f"s{n}": ow.Signature({}, {"y": y}) for n, y in enumerate(ys)}
    graph.export(tmp_path, signatures, on_load=fills)
    pruned = load(tmp_path).prune(signatures=["s0"])
    assert [*pruned.signatures] == ["s0"]
    assert served(our_session, pruned, "s0")["y"].tolist() == [1]
    for wrong in {}, {"signatures": ["none"]}:
        with pytest.raises(ow.ArgumentError, match="prune"):
            pruned.prune(**wrong)
    with pytest.raises(ow.ArgumentError, match="not in this graph"):
        pruned.prune(y)


def test_edits_carry_ops_that_no_package_has(graph, ops):
    x = ops.variable([1.0]).read()
    other = ops.constant([2.0], name="other")
    graph_def = graph.to_graph_def()
    graph_def.node.add(name="y", op="Mystery", input=[x.name])
    model = ow.Graph.from_graph_def(graph_def, opwright_tf)
    model._state.initializers |= graph._state.initializers
    model._state.steps += graph._state.steps
    frozen = model.prune(model.operation("y")).freeze()
    assert [op.type for op in frozen.operations] == ["Const", "Identity", "Mystery"]
    swapped = model.replace({model.operand(x.name): model.operand(other.name)})
    assert swapped.to_graph_def().node[-1].input == ["other"]


def test_replace_spares_what_makes_the_new_operand(graph, ops):
    x = ops.placeholder(ow.Float32)
    h = x + 1
    y = h * h + x
    assert run(graph.replace({x: x * 10, h: -h}), [y], {x: 1}) == [131]
    a, b = x + 2, x + 3
    difference = a - b
    assert run(graph.replace({a: b, b: a}), [difference], {x: 0}) == [1]
    with pytest.raises(ow.ArgumentError, match="depend on itself"):
        graph.replace({a: -b, b: -a})
    with pytest.raises(ow.ArgumentError, match="dtype"):
        graph.replace({x: ops.constant(1)})


def test_replacing_a_variable_leaves_each_its_own_value(graph, ops):
    old, new = ops.variable(1.0), ops.variable(2.0)
    y = ops.call(ops.function(lambda _: old.read() * 10))
    edited = graph.replace({old.handle: new.handle})
    assert run(edited, [y]) == [20]
    assert edited.weights() == {old.name: 1, new.name: 2}


def test_replace_keeps_the_signatures_that_still_apply(tmp_path):
    module = tf.Module()
    module.f = tf.function(
        lambda x, k: {"y": tf.cond(k > 0, lambda: x * k, lambda: x)},
        [tf.TensorSpec([1], name="x"), tf.TensorSpec([], name="k")],
    )
    tf.saved_model.save(module, tmp_path / "model", module.f.get_concrete_function())
    ops = Ops(graph := load(tmp_path / "model"))
    x, k = (graph.signature().inputs[name] for name in "xk")
    pixels = ops.placeholder(ow.Int32, shape=[1])
    assert not graph.replace({x: ops.dtypes.cast(pixels, ow.Float32)}).signatures
    wider = ops.placeholder(ow.Float32, shape=[3])
    edited = graph.replace({x: wider, k: ops.constant(2.0)})
    assert [*edited.signature().inputs] == ["x"]
    edited.export(tmp_path / "edited", {})
    for loader in LOADERS:
        y = served(loader, tmp_path / "edited", x=np.float32([1, 2, 3]))["y"]
        assert y.tolist() == [2, 4, 6]


def scaled_by(factor, tmp_path):
    """Two of these have the same names for their variables, nodes and functions."""
    ops = Ops(graph := ow.Graph())
    w, x = ops.variable(factor, name="w"), ops.placeholder(ow.Float32, name="x")
    y = ops.call(
        ops.function(lambda _: x * w.read() + factor),
    )
    graph.export(tmp_path, {"serving_default": ow.Signature({"x": x}, {"y": y})})
    graph_def = load(tmp_path).to_graph_def()
    graph_def.library.function[0].signature.name = "f"
    next(n for n in graph_def.node if "f" in n.attr).attr["f"].func.name = "f"
    model = ow.Graph.from_graph_def(graph_def, opwright_tf)
    model._state = load(tmp_path)._state
    return model, model.operand("x"), model.operand(y.name)


def test_two_models_with_the_same_names_are_joined(graph, ops, tmp_path):
    value = ops.constant(1.0)
    mine = ops.variable(100.0, name="w")
    for factor in 2.0, 3.0:
        model, x, y = scaled_by(factor, tmp_path / str(factor))
        (value,) = model.copy_into(ops, {x: value}, [y])
    assert run(graph, [value, mine.read()]) == [15, 100]


def test_a_copy_takes_a_variable_a_device_and_dependencies(graph, ops, tmp_path):
    model, x, y = scaled_by(2.0, tmp_path)
    shared = ops.variable(0.0)
    after = ops.with_control_dependencies(shared.assign(5.0)).with_device("/cpu:0")
    given = {x: 1.0, model.variables["w"].handle: shared.handle}
    (copy,) = model.copy_into(after, given, [y])
    assert [*graph.variables] == [shared.name] and copy.op.device
    assert run(graph, [copy]) == [7]


def test_a_model_is_copied_into_a_loop_and_run_eagerly(graph, ops, tmp_path):
    model, x, y = scaled_by(2.0, tmp_path)

    def step(ops, value):
        return model.copy_into(ops, {x: value}, [y])[0]

    assert run(graph, [ops.while_loop(lambda _, v: v < 10, step, 1.0)]) == [10]
    eager, frozen = Ops(ow.Eager()), model.freeze()
    with pytest.raises(ow.ArgumentError, match="freeze"):
        step(eager, 1.0)
    (result,) = frozen.copy_into(
        eager, {frozen.operand("x"): 4.0}, [frozen.operand(y.name)]
    )
    assert result.numpy() == 10


def test_a_copy_that_does_not_fit_adds_nothing(tmp_path_factory):
    model = load(model_path("keras_convolution", tmp_path_factory))
    signature, ops = model.signature(), Ops(graph := ow.Graph())
    (x,), outputs = signature.inputs.values(), signature.outputs.values()
    flat = ops.placeholder(ow.Float32, shape=[None, 64])
    before = graph.to_graph_def()
    with pytest.raises(ow.ArgumentError, match=r"\[\?, 64\]"):
        model.copy_into(ops, {x: flat}, outputs)
    with pytest.raises(ow.ArgumentError, match="must be Float32"):
        model.copy_into(ops, {x: ops.shape(flat)}, outputs)
    assert graph.to_graph_def().node[:-1] == before.node[:] and not graph.weights()
    (y,) = model.copy_into(ops, {x: ops.reshape(flat, [-1, 8, 8, 1])}, outputs)
    assert y.static_shape[0] is None and None not in y.static_shape[1:]


def test_old_versions_keep_their_meaning_in_a_new_graph():
    ops = Ops(old := ow.Graph(producer=0))
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        x = ops.placeholder(ow.Float32, shape=[])
        inverse = opwright_tf.op_class("BatchMatrixInverse").create(ops.scope, x)
    graph = ow.Graph()
    (copy,) = old.copy_into(Ops(graph), {}, [x])
    assert run(graph, [copy], {copy: [1.0]}) == [[1]]
    assert graph.to_graph_def().versions == ow.Graph().to_graph_def().versions
    (copy,) = old.copy_into(Ops(graph), {x: [[4.0]]}, [inverse])
    assert run(graph, [copy]) == [[[0.25]]]
    Ops(graph := ow.Graph()).placeholder(ow.Float32, shape=[])
    with pytest.raises(ow.ArgumentError, match=r"Graph\(producer=12\)"):
        old.copy_into(Ops(graph), {x: [1.0]}, [inverse])


@needs_reference
def test_a_real_old_style_loop_is_copied_twice():
    model, graph = load(REFERENCE_MODELS["lstm_v1"]), ow.Graph()
    exits = [op.outputs[0] for op in model.operations if op.type == "Exit"]
    for _ in range(2):
        model.copy_into(Ops(graph), {}, exits)
    frames = [
        {op.attrs["frame_name"] for op in each.operations if op.type == "Enter"}
        for each in (model.prune(exits), graph)
    ]
    assert len(frames[1]) == 2 * len(frames[0]) > 0
    imported(graph)


def decompiled(path, folder):
    assert opwright("decompile", path, "-o", folder / "module.py")[0] == 0
    spec = importlib.util.spec_from_file_location("module", folder / "module.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def test_a_decompiled_model_is_built_twice(old_style, tmp_path):
    module, graph = decompiled(old_style[0], tmp_path), ow.Graph()
    for name in "ab":
        module.build(Ops(graph).with_sub_scope(name))
    with v1.Session(graph=imported(graph)) as session:
        session.run(["a/w/Assign", "b/w/Assign"])
        session.run("a/train")
        outputs = session.run(["a/y:0", "b/y:0"], {"a/x:0": [1], "b/x:0": [1]})
    assert outputs[0].tolist() == old_style[1] != outputs[1].tolist()
    with pytest.raises(ow.ArgumentError, match="copy_into"):
        exact.begin(Ops(graph), producer=5)


STEPS = st.lists(
    st.tuples(st.sampled_from(["add", "call", "cond", "loop"]), st.integers(0, 2)),
    min_size=1,
    max_size=4,
)


@settings(max_examples=20)
@given(STEPS, st.permutations(["freeze", "prune", "copy", "reload", "inline"]))
def test_edits_in_any_order_keep_the_result(steps, edits):
    ops = Ops(graph := ow.Graph())
    variables = [ops.variable(n + 2) for n in range(3)]

    def built(ops, steps, y):
        if not steps:
            return y
        (form, index), *rest = steps
        v = variables[index]
        if form == "call":
            return ops.call(ops.function(lambda o: built(o, rest, y * v.read())))
        if form == "cond":
            return ops.cond(y > v.read(), lambda o: built(o, rest, y), lambda _: -y)
        if form == "loop":
            step = lambda o, n, z: (n + 1, built(o, rest, z))  # noqa: E731
            return ops.while_loop(lambda _, n, z: n < v.read(), step, (1, y))[1]
        return built(ops, rest, y + v.read())

    y = built(ops, steps, ops.constant(3))
    expected = run(graph, [y])
    for edit in edits:
        y = graph.operand(y.name)
        if edit == "copy":
            (y,) = graph.copy_into(Ops(copy := ow.Graph()).with_sub_scope("c"), {}, [y])
            graph = copy
        elif edit == "inline":
            graph = graph.inline()
        elif edit == "reload" and not graph.variables:
            graph = ow.Graph.from_graph_def(graph.to_graph_def(), opwright_tf)
        else:
            graph = graph.freeze() if edit == "freeze" else graph.prune(y)
    assert run(graph, [y]) == expected

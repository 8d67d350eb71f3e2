"""A session restores, initializes, saves and places a model."""

import shutil

import pytest
import tensorflow as tf

import opwright as ow
from opwright_tf import Ops
from tests.support.loaders import assert_same, cpp, our_session, served
from tests.support.models import WEIGHTED_MODELS, example_inputs
from tests.support.paths import needs_reference
from tests.support.saved import load
from tests.support.servers import run_isolated

v1 = tf.compat.v1
WORDS = example_inputs("vocabulary_v1")


def path_of_the_asset(graph):
    (op,) = (x for x in graph.operations if x.type == "InitializeTableFromTextFileV2")
    return op.inputs.filename


def write_meta(prefix, device=""):
    """A `.meta` whose `y` is 10, and 3 once it is initialized by hand."""
    with tf.Graph().as_default(), v1.Session() as session:
        w = v1.Variable(3.0, name="w", use_resource=False)
        tf.identity(w, name="y")
        v1.variables_initializer([w], name="init")
        session.run(w.assign(10.0))
        saver = v1.train.Saver()
        saver.save(session, str(prefix))
        meta_graph = saver.export_meta_graph()
    for node in meta_graph.graph_def.node:
        node.device = device
    prefix.with_suffix(".meta").write_bytes(meta_graph.SerializeToString())
    return prefix.with_suffix(".meta")


@pytest.mark.parametrize("device", ["", "/device:GPU:7", "/job:ps/task:3"])
def test_a_meta_file_finds_its_checkpoint_and_a_device(device, tmp_path):
    graph = load(write_meta(tmp_path / "ck", device))
    assert ({**graph.weights()}, {**graph.variables}) == ({"w": 10}, {})
    with ow.Session(graph) as session:
        assert session.run(graph.operand("y")) == 10
        session.run(graph.operation("init"))
        assert session.values() == {"w": 3}


def test_a_bare_graph_takes_a_checkpoint(graph, ops, tmp_path):
    ops.variable([0, 0], name="v").read()
    graph.save(tmp_path / "graph.pb")
    ow.write_checkpoint(tmp_path / "ck", {"v": [4, 5]})
    assert not load(tmp_path / "graph.pb").weights()
    loaded = load(tmp_path / "graph.pb", checkpoint=tmp_path / "ck")
    with ow.Session(loaded) as session:
        assert session.run(loaded.variables["v"].read()).tolist() == [4, 5]
    with pytest.raises(FileNotFoundError, match=r"nothing\.index"):
        load(tmp_path / "graph.pb", checkpoint=tmp_path / "nothing")


@pytest.mark.parametrize("way", ["initializer", "saver", "restore"])
def test_a_missing_checkpoint_fails_only_a_run_that_reads_it(way, tmp_path):
    graph = load(shutil.copy(write_meta(tmp_path / "ck"), tmp_path / "lost.meta"))
    y = graph.operand("y")
    with ow.Session(graph) as session:
        assert session.run(Ops(graph).variable(1).read()) == 1
        for read in (
            lambda: session.run(y),
            session.values,
            lambda: graph.weights()["w"],
        ):
            with pytest.raises(FileNotFoundError, match=r"lost\.index"):
                read()
        if way == "initializer":
            session.run(graph.operation("init"))
        elif way == "saver":
            prefix = {graph.operand("save/Const"): str(tmp_path / "ck")}
            session.run(graph.operation("save/restore_all"), prefix)
        else:
            ow.write_checkpoint(tmp_path / "own", {"w": 10.0, "Variable": 1})
            session.restore(tmp_path / "own")
        assert session.run(y) == (3 if way == "initializer" else 10)


def test_a_program_that_does_the_loaders_work_has_its_way(copy_of, tmp_path):
    model = copy_of("vocabulary_v1")
    (tmp_path / "mine.txt").write_text("quince\npear\n")
    graph = load(model)
    signature = graph.signature()
    with ow.Session(graph) as session:
        prefix = {graph.operand("save/Const"): str(model / "variables/variables")}
        session.run(graph.operation("save/restore_all"), prefix)
        mine = {path_of_the_asset(graph): str(tmp_path / "mine.txt")}
        session.run(graph.operation("init_all_tables"), mine)
        y = session.run(signature.outputs["y"], {signature.inputs["x"]: WORDS["x"]})
    assert y.tolist() == [2, -2, 0]


def test_assets_are_the_models_own_as_they_were_loaded(copy_of):
    graph = load(model := copy_of("vocabulary_v1"))
    original = path_of_the_asset(graph).op.attrs.value.item()
    with open(original, "w") as file:
        file.write("quince\n")
    assert served(our_session, graph, **WORDS)["y"].tolist() == [2, 0, -2]
    shutil.rmtree(model)
    assert served(our_session, graph, **WORDS)["y"].tolist() == [2, 0, -2]


@pytest.mark.parametrize("name", ["vocabulary_v1", "keras_embedding"])
def test_a_missing_asset_fails_only_a_run_that_needs_it(name, copy_of):
    shutil.rmtree((model := copy_of(name)) / "assets")
    graph = load(model)
    with ow.Session(graph) as session:
        assert session.values().keys() == graph.weights().keys()
    with pytest.raises(FileNotFoundError, match=r"assets/.*\.txt: the file is missing"):
        served(our_session, graph, **example_inputs(name))


def test_training_stops_and_resumes_exactly(graph, ops, tmp_path):
    w = ops.variable(ops.random.random_uniform([3], ow.Float32), name="w")
    count, table = ops.variable(0, ow.Int64), ops.mutable_hash_table(
        ow.Int64, ow.Float32
    )
    seen = ops.lookup_table_find(table, count.read(), 0.5)
    moved = w.assign_add(ops.math.sin(w.read() + seen))
    now = count.read(after=count.assign_add(1, after=moved))
    step = ops.lookup_table_insert(table, now, w.read(after=moved)[0])

    def train(session):
        for _ in range(3):
            session.run(step)
        return {name: x.tobytes() for name, x in session.values().items()}

    with ow.Session(graph) as first, ow.Session(graph) as second:
        train(first)
        first.save(tmp_path / "ck")
        second.restore(tmp_path / "ck")
        assert train(second) == (expected := train(first))
        first.restore(tmp_path / "ck")
        assert train(first) == expected
    assert tf.train.load_variable(str(tmp_path / "ck"), count.name) == 3


def test_a_checkpoint_that_does_not_fit_changes_nothing(graph, ops, tmp_path):
    ops.variable(1, name="a"), ops.variable([2], name="b")
    with ow.Session(graph) as session:
        for arrays, complaint in [
            ({"a": 5}, r"no value for \['b'\]"),
            ({"a": 5, "b": [1, 2]}, r"'b' is Int32 of shape \(2,\), but its variable"),
            ({"a": 5, "b": [1.0]}, "'b' is Float32"),
        ]:
            ow.write_checkpoint(tmp_path / "ck", arrays)
            with pytest.raises(ValueError, match=complaint):
                session.restore(tmp_path / "ck")
            assert session.values() == {"a": 1, "b": [2]}


@pytest.mark.parametrize("name", ["partitioned", "mutable_table", "keras_embedding"])
def test_a_loaded_model_restores_its_own_checkpoint_and_ours(name, copy_of, tmp_path):
    model, inputs = copy_of(name), example_inputs(name)
    ((key, expected),) = served(cpp, model, **inputs).items()
    (model / "variables").rename(tmp_path / "moved")
    graph = load(model)
    signature = graph.signature()
    for prefix in tmp_path / "moved/variables", tmp_path / "ours":
        with ow.Session(graph) as session:
            session.restore(prefix)
            y = session.run(
                signature.outputs[key], {signature.inputs["x"]: inputs["x"]}
            )
            session.save(tmp_path / "ours")
        assert_same({"y": y}, {"y": expected})


def test_waiting_for_an_initializer_does_not_run_it_again(graph, ops):
    v = ops.variable(1, name="v")
    with ow.Session(graph) as session:
        session.run(v.assign(5))
        ops.variable(v.read(after=v.initializer), name="copy")
        assert session.values() == {"v": 5, "copy": 5}


def test_a_new_variable_stays_apart_from_a_loaded_one(graph, ops, tmp_path):
    handle = ops.with_sub_scope("model").var_handle_op(
        ow.Float32, [], shared_name="Variable", name="Variable"
    )
    signature = ow.Signature({}, {"y": ops.read_variable_op(handle, ow.Float32)})
    graph.export(tmp_path, {"y": signature}, values={"model/Variable": 4.0})
    loaded = load(tmp_path)
    Ops(loaded).variable(0.0)
    with ow.Session(loaded) as session:
        assert session.values() == {"model/Variable": 4, "Variable": 0}


@needs_reference
def test_a_model_for_a_gpu_runs_without_one():
    path = WEIGHTED_MODELS["half_plus_two_gpu"]
    assert served(our_session, path, x=[[1.0]])["y"].tolist() == [[2.5]]


def test_tensorflow_optimizes_what_a_session_runs(copy_of):
    graph, trace = load(copy_of("keras_convolution")), v1.RunMetadata()
    (x,), (y,) = (side.values() for side in vars(graph.signature()).values())
    images = example_inputs("keras_convolution")["x"]
    with ow.Session(graph) as session:
        session.run(y, {x: images})
        options = v1.RunOptions(output_partition_graphs=True)
        session._runner._session.run(y.name, {x.name: images}, options, trace)
    assert any("FusedConv2D" in node.op for node in trace.partition_graphs[0].node)


def test_a_config_and_a_timeout(graph, ops):
    second = ops.with_device("/device:CPU:1").math.neg(1)
    forever = ops.while_loop(
        lambda _, n: n >= 0, lambda _, n: n * 1, ops.variable(1).read()
    )
    with ow.Session(graph, config=v1.ConfigProto(device_count={"CPU": 2})) as session:
        with pytest.raises(tf.errors.DeadlineExceededError):
            session.run(forever, timeout=0.05)
        assert session.run(second, timeout=60) == -1
        for wrong in 0, -1, float("nan"), float("inf"), "1", True:
            with pytest.raises(ow.ArgumentError, match="'timeout'"):
                session.run(second, timeout=wrong)
    with pytest.raises(ow.ArgumentError, match="ConfigProto"):
        ow.Session(graph, config={"allow_soft_placement": True})
    with pytest.raises(ow.ArgumentError, match="grpc://host:2222"):
        ow.Session(graph, target="worker")


def test_a_session_on_real_servers(copy_of):
    model = copy_of("keras_embedding")
    arguments = "-m", "tests.models.on_servers", model
    done = run_isolated(*arguments, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stdout) == (0, "checked\n"), done.stderr

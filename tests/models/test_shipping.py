"""An export holds all that it serves with, and nothing else."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
import opwright_grad as grad
import opwright_tf
from opwright_tf import Ops
from tests.support.loaders import LOADERS, cpp, our_session, python_v2, served
from tests.support.paths import ROOT
from tests.support.saved import all_bytes, files, load, serving, stored
from tests.support.states import vocabulary

v1 = tf.compat.v1
pytestmark = pytest.mark.filterwarnings("error::UserWarning:tests")
EVERY_LOADER = (*LOADERS, our_session)


@pytest.mark.parametrize("weights", ["checkpoint", "graph"])
def test_training_leaves_no_trace(weights, graph, ops, tmp_path):
    first = np.float32([1234.5678] * 500)
    w, bias = ops.variable(first, name="w"), ops.variable(ops.zeros([]), name="bias")
    x = ops.placeholder(ow.Float32, shape=[], name="x")
    y = ops.math.reduce_sum(w.read() * x, 0) + bias.read()

    def length(ops):
        return ops.cast(ops.strings.length("someone@example.com"), ow.Float32)

    loss = y * ops.call(ops.function(length, [])) + length(ops)
    step = grad.Adam(ops, [w], 1.0).minimize(ops, loss)
    with ow.Session(graph) as session:
        session.run(step, {x: 1.0})
        expected = session.run(y, {x: 1.0})
        graph.export(
            tmp_path, serving({"x": x}, y=y), values=session.values(), weights=weights
        )
    data = all_bytes(tmp_path)
    for secret in b"someone@", first[:1].tobytes(), b"Adam", b"gradients", bytes(ROOT):
        assert secret not in data
    assert len(data) < 2 * first.nbytes + 1000
    assert (files(tmp_path) == ["saved_model.pb"]) == (weights == "graph")
    assert served(cpp, tmp_path, x=np.float32(1))["y"] == pytest.approx(expected)


def test_a_frozen_export_computes_initial_values_and_refuses_writes(
    graph, ops, tmp_path
):
    v = ops.variable(ops.ones([2]) * 3.0, name="v")
    graph.export(tmp_path, serving(y=v.read()), weights="graph")
    assert "VarHandleOp" not in {
        x.op for x in stored(tmp_path).meta_graphs[0].graph_def.node
    }
    assert served(python_v2, tmp_path)["y"].tolist() == [3, 3]
    with pytest.raises(ow.ArgumentError, match=r"freezes the model, but .* \['v'\]"):
        graph.export(
            tmp_path, serving(y=v.read(after=v.assign([1.0, 2.0]))), weights="graph"
        )


def test_what_prune_kept_is_not_served_for_that(graph, ops, tmp_path):
    y, data = ops.constant(1), ops.constant("someone@example.com")
    (part := graph.prune(y, data)).export(tmp_path, serving(y=part.operand(y.name)))
    assert b"someone@" not in all_bytes(tmp_path)


def test_an_edit_leaves_no_replaced_value(graph, ops, tmp_path):
    secret = ops.constant("someone@example.com", name="secret")
    graph.export(tmp_path, serving(y=ops.strings.length(secret)))
    (loaded := load(tmp_path)).replace({loaded.operand("secret"): "abc"}).export(
        tmp_path, {}
    )
    assert b"someone@" not in all_bytes(tmp_path)
    assert served(cpp, tmp_path) == {"y": 3}


class Line(tf.Module):
    def __init__(self):
        self.w, self.unused = tf.Variable(2.0, name="w"), tf.Variable(
            5.0, name="unused"
        )

    @tf.function(input_signature=[tf.TensorSpec([], name="x")], autograph=False)
    def __call__(self, x):
        return self.w * x


@pytest.mark.parametrize("way", ["snapshot", "values"])
def test_a_fine_tuned_model_is_still_itself(way, tmp_path):
    tf.saved_model.save(Line(), str(tmp_path / "in"))
    ops, signature = Ops(model := load(tmp_path / "in")), model.signature()
    (y,) = signature.outputs.values()
    assert [v.name for v in grad.trainable_variables(y)] == ["w"]
    step = grad.Adam(ops, model.variables.values(), 0.5).minimize(ops, y)
    with ow.Session(model) as session:
        session.run(step, {signature.inputs["x"]: 1.0})
        if way == "snapshot":
            session.snapshot().export(tmp_path / "out", {})
        else:
            model.export(tmp_path / "out", {}, values=session.values())
    tuned = tf.saved_model.load(str(tmp_path / "out"))
    assert (tuned(2.0).numpy(), tuned.unused.numpy()) == (pytest.approx(3, 1e-4), 5)
    before, after = (
        stored(tmp_path / x).meta_graphs[0].graph_def for x in ("in", "out")
    )
    assert before == after
    assert b"Adam" not in all_bytes(tmp_path / "out")


def by_lines(ops, path):
    table = ops.hash_table(ow.String, ow.Int64)
    lines = ops.data.text_line_dataset([path], "", 0)
    numbers = ops.data.range_dataset(0, 9, 1, [ow.Int64], [[]])
    pairs = ops.data.zip_dataset([lines, numbers], [ow.String, ow.Int64], [[], []])
    found = ops.lookup_table_find(
        table, ops.constant("pear"), ops.constant(-1, ow.Int64)
    )
    return ops.data.initialize_table_from_dataset(table, pairs), found


def in_a_call(ops, path, passes=True):
    table = ops.hash_table(ow.String, ow.Int64)

    def fill(ops, given):
        return ops.initialize_table_from_text_file(
            table, given if passes else path(ops), -2, -1
        )

    found = ops.lookup_table_find(
        table, ops.constant("pear"), ops.constant(-1, ow.Int64)
    )
    return ops.call(ops.function(fill, [ow.String]), path if passes else ""), found


FILLS = {
    "a constant": vocabulary,
    "an asset": lambda ops, path: vocabulary(ops, ops.asset(path)),
    "a dataset": by_lines,
    "an argument": in_a_call,
    "an asset in a function": lambda ops, path: in_a_call(
        ops, lambda x: x.asset(path), False
    ),
}


@pytest.mark.parametrize("kind", FILLS)
def test_a_vocabulary_travels(kind, graph, ops, tmp_path):
    (work := tmp_path / "private").mkdir()
    (work / "wörter.txt").write_text("fig\npear\n")
    fill, line = FILLS[kind](ops, str(work / "wörter.txt"))
    with pytest.raises(
        ow.ArgumentError, match=r"reads tables that nothing fills.*on_load"
    ):
        graph.export(tmp_path / "out", serving(y=line))
    graph.export(out := tmp_path / "out", serving(y=line), on_load=fill)
    shutil.rmtree(work)
    assert files(out) == ["assets/wörter.txt", "saved_model.pb"]
    assert b"private" not in all_bytes(out)
    assert all(served(loader, out) == {"y": 1} for loader in EVERY_LOADER)


def test_a_path_that_cannot_travel_is_refused(graph, ops, tmp_path):
    fill, line = vocabulary(ops, str(tmp_path / "words.txt"))
    with pytest.raises(FileNotFoundError, match=r"words\.txt: there is no such file"):
        graph.export(tmp_path / "out", serving(y=line), on_load=fill)
    with pytest.raises(FileNotFoundError, match="there is no such file"):
        ops.asset(tmp_path / "words.txt")
    fill, line = in_a_call(ops, lambda _: str(tmp_path / "words.txt"), False)
    with pytest.raises(ow.ArgumentError, match=r"inside a function.*ops\.asset"):
        graph.export(tmp_path / "out", serving(y=line), on_load=fill)


def test_a_loaded_model_does_not_choose_files_to_copy(graph, ops, tmp_path):
    (tmp_path / "mine.txt").write_text("pear\n")
    fill, line = vocabulary(ops, str(tmp_path / "mine.txt"))
    theirs = ow.Graph.from_graph_def(graph.to_graph_def(), opwright_tf)
    signatures = serving(y=theirs.operand(line.name))
    theirs.export(tmp_path / "out", signatures, on_load=theirs.operation(fill.name))
    assert files(tmp_path / "out") == ["saved_model.pb"]


@pytest.mark.parametrize("weights", ["checkpoint", "graph"])
def test_a_signature_reads_the_exports_own_file(weights, graph, ops, tmp_path):
    texts = {}
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "note.txt").write_text(name)
        texts[name] = ops.io.read_file(ops.asset(tmp_path / name / "note.txt"))
    graph.export(out := tmp_path / "out", serving(**texts), weights=weights)
    for name in "ab":
        shutil.rmtree(tmp_path / name)
    load(out).export(again := tmp_path / "again", {})
    assert bytes(tmp_path) not in all_bytes(out) + all_bytes(again)
    for loader in EVERY_LOADER:
        assert served(loader, out) == served(loader, again) == {"a": b"a", "b": b"b"}
    assert not load(out).variables
    eager = Ops(ow.Eager())
    assert eager.io.read_file(eager.asset(out / "assets/note.txt")).numpy() == b"a"


def test_a_random_start_is_refused(graph, ops, tmp_path):
    def draw(ops):
        return ops.random.uniform([2], ow.Float32)

    for value in draw(ops), ops.call(ops.function(draw, [])) * 2.0:
        y = ops.variable(value).read()
        with pytest.raises(
            ow.ArgumentError, match=r"random numbers.*session\.snapshot"
        ):
            graph.export(tmp_path, serving(y=y))
        with ow.Session(graph) as session:
            session.snapshot().export(tmp_path, serving(y=y))
            assert served(cpp, tmp_path)["y"].tolist() == session.run(y).tolist()


def test_a_long_loop_of_constants_runs_in_tensorflow(graph, ops, tmp_path):
    def count(ops):
        return ops.while_loop(lambda _, n: n < 30_000, lambda _, n: n + 1, 0)

    y = count(ops) + ops.call(ops.function(count, []))
    y += ops.cond(True, count, count)
    graph.export(tmp_path, serving(y=y))
    program = (
        "import pathlib, sys; from tests.support.loaders import LOADERS, served\n"
        "print([int(served(x, pathlib.Path(sys.argv[1]))['y']) for x in LOADERS])"
    )
    command = [sys.executable, "-c", program, tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "[90000, 90000, 90000]\n")


def test_parts_make_sparse_and_ragged_values(graph, ops, tmp_path):
    shapes = {"indices": [None, 2], "values": [None], "dense_shape": [2]}
    x = {
        f"x.{part}": ops.placeholder(
            ow.Float32 if part == "values" else ow.Int64, shape=shape
        )
        for part, shape in shapes.items()
    }
    outputs = {name.replace("x.", "y."): part * 2 for name, part in x.items()}
    outputs |= {
        "rows.values": ops.constant([[1], [2], [3]]),
        "rows.row_splits": ops.constant([0, 2]),
        "rows.row_splits_1": ops.constant([0, 1, 3]),
        "plain.values": ops.constant([1]),
        "plain.row_splits": ops.constant([0.5]),
    }
    graph.export(tmp_path, serving(x, **outputs))
    assert load(tmp_path).signature().outputs.keys() == outputs.keys()
    results = tf.saved_model.load(str(tmp_path)).signatures["serving_default"](
        x_indices=tf.constant([[0, 1]], tf.int64),
        x_values=tf.constant([1.5]),
        x_dense_shape=tf.constant([1, 2], tf.int64),
    )
    assert results.keys() == {"y", "rows", "plain.values", "plain.row_splits"}
    assert tf.sparse.to_dense(results["y"]).numpy().tolist() == [[0, 0, 3, 0], [0] * 4]
    assert results["rows"].to_list() == [[[[1]], [[2], [3]]]]


def test_a_changed_signature_keeps_its_method(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder(tf.string, [None])
        regress = v1.saved_model.regression_signature_def(x, tf.strings.to_number(x))
        builder = v1.saved_model.Builder(str(tmp_path / "in"))
        builder.add_meta_graph_and_variables(session, ["serve"], {"regress": regress})
        builder.save()
    old = (graph := load(tmp_path / "in")).signature("regress")
    twice = old.outputs["outputs"] * 2.0
    new = {k: ow.Signature(old.inputs, {k: twice}) for k in ("outputs", "other")}
    graph.export(tmp_path / "out", {"regress": new["outputs"], "other": new["other"]})
    methods = stored(tmp_path / "out").meta_graphs[0].signature_def
    assert methods["regress"].method_name == "tensorflow/serving/regress"
    assert methods["other"].method_name == "tensorflow/serving/predict"

"""What `tf.saved_model.load` runs, we run with the same result."""

import json

import keras
import numpy as np
import pytest
import tensorflow as tf
from click.testing import CliRunner

import opwright as ow
import opwright_grad as grad
from opwright_codegen.cli import main
from opwright_tf import Ops
from tests.support.linting import run_lint
from tests.support.loaders import LOADERS, assert_same, our_session, python_v2, served
from tests.support.models import example_inputs
from tests.support.saved import load, stored

v1 = tf.compat.v1
pytestmark = pytest.mark.filterwarnings("ignore:The export leaves out")
X = np.float32([[1, 2]])


def assert_runs_alike(path, **inputs):
    """In a session, and in each loader once it is exported again, edited or not."""
    expected = served(python_v2, path, **inputs)
    assert_same(served(our_session, path, **inputs), expected)
    assert run_lint(path).exit_code == 0
    for graph in load(path), load(path).inline():
        graph.export(again := path.with_name("again"), {})
        for loader in (*LOADERS, our_session):
            assert_same(served(loader, again, **inputs), expected)
    return expected


def save_v1(path, x, y, change=lambda meta_graph: None, **options):
    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(session, str(path), {"x": x}, {"y": y}, **options)
    change((model := stored(path)).meta_graphs[0])
    (path / "saved_model.pb").write_bytes(model.SerializeToString())


def without_saver(meta_graph):
    meta_graph.ClearField("saver_def")
    nodes = [x for x in meta_graph.graph_def.node if not x.name.startswith("save/")]
    del meta_graph.graph_def.node[:]
    meta_graph.graph_def.node.extend(nodes)


@pytest.mark.parametrize("is_resource", [False, True])
def test_a_checkpoint_with_no_saver(is_resource, tmp_path):
    with tf.Graph().as_default():
        x = v1.placeholder(tf.float32, [])
        w = v1.Variable(7.0, name="w", use_resource=is_resource)
        parts = v1.get_variable(
            "parts",
            initializer=tf.zeros_initializer(),
            shape=[3, 2],
            partitioner=v1.fixed_size_partitioner(2),
            use_resource=is_resource,
        )
        save_v1(tmp_path / "in", x, x * w + tf.reduce_sum(parts), without_saver)
    assert assert_runs_alike(tmp_path / "in", x=np.float32(2)) == {"y": 14}
    (tmp_path / "in/variables/variables.index").unlink()
    assert "index is missing" in run_lint(tmp_path / "in").output


def test_a_local_variable_with_no_main_op(tmp_path):
    def without_main_op(meta_graph):
        meta_graph.collection_def.pop("saved_model_main_op", None)

    with tf.Graph().as_default():
        x, w = v1.placeholder(tf.float32, []), v1.Variable(2.0)
        local = v1.Variable(5.0, collections=["local_variables"])
        save_v1(tmp_path / "in", x, x * w + local, without_main_op)
    assert assert_runs_alike(tmp_path / "in", x=np.float32(1)) == {"y": 7}


def test_an_asset_that_a_signature_reads(tmp_path):
    (file := tmp_path / "note.txt").write_text("the model's")
    with tf.Graph().as_default():
        x, path = v1.placeholder(tf.string, []), tf.constant(str(file))
        v1.add_to_collection(v1.GraphKeys.ASSET_FILEPATHS, path)
        save_v1(tmp_path / "in", x, x + tf.io.read_file(path))
    file.write_text("the exporter's")
    empty = np.array(b"", object)
    assert served(our_session, tmp_path / "in", x=empty) == {"y": b"the model's"}
    load(tmp_path / "in").export(tmp_path / "out", {})
    for loader in LOADERS:
        assert served(loader, tmp_path / "out", x=empty) == {"y": b"the model's"}
    (tmp_path / "in/assets/note.txt").unlink()
    with pytest.raises(FileNotFoundError, match=r"assets/note\.txt"):
        served(our_session, tmp_path / "in", x=empty)


def two_layers():
    keras.utils.set_random_seed(0)
    layers = keras.layers.Dense(3, name="base"), keras.layers.Dense(1, name="head")
    return keras.Sequential([keras.Input((2,), name="x"), *layers])


def test_a_keras_model_that_tensorflow_saved(tmp_path):
    tf.saved_model.save(network := two_layers(), str(tmp_path / "in"))
    (key,) = (graph := load(tmp_path / "in")).signature().inputs
    (y,) = assert_runs_alike(tmp_path / "in", **{key: X}).values()
    np.testing.assert_allclose(y, network(X), 1e-5)
    assert len(graph.variables) == len(graph.weights()) == 4
    ones = {name: np.ones_like(x) for name, x in graph.weights().items()}
    graph.export(tmp_path / "ones", {}, values=ones)
    for loader in LOADERS:
        assert [*served(loader, tmp_path / "ones", **{key: X}).values()] == [13]


def test_a_frozen_layer_stays_as_it_is(tmp_path):
    (network := two_layers()).layers[0].trainable = False
    network.export(str(tmp_path / "in"), verbose=False)
    ops, signature = Ops(graph := load(tmp_path / "in")), graph.signature()
    (y,) = signature.outputs.values()
    trainable = [v.name for v in graph.variables.values() if v.trainable]
    assert [v.name for v in grad.trainable_variables(y)] == trainable
    assert sorted(x.split("/", 1)[1] for x in trainable) == ["head/bias", "head/kernel"]
    step = grad.SGD(ops, grad.trainable_variables(y), 0.1).minimize(ops, y)
    with ow.Session(graph) as session:
        session.run(step, {signature.inputs["x"]: X})
        after = session.snapshot()
    moved = [k for k, x in graph.weights().items() if (after.weights()[k] != x).any()]
    assert moved == trainable


@pytest.mark.parametrize("is_saved_again", [False, True])
@pytest.mark.parametrize("kind", ["mutable", "dense", "static"])
def test_an_anonymous_table(kind, is_saved_again, tmp_path):
    module, anonymous = tf.Module(), {"experimental_is_anonymous": True}
    entries, tables = (tf.constant([1]), tf.constant([5])), tf.lookup.experimental
    if kind == "static":
        initializer = tf.lookup.KeyValueTensorInitializer(*entries)
        module.table = tf.lookup.StaticHashTable(initializer, -1, **anonymous)
    else:
        make = tables.MutableHashTable if kind == "mutable" else tables.DenseHashTable
        keys = (-1, -2) if kind == "dense" else ()
        module.table = make(tf.int32, tf.int32, -1, *keys, **anonymous)
        module.table.insert(*entries)
    spec = [tf.TensorSpec([None], tf.int32, "x")]
    find = tf.function(lambda x: {"y": module.table.lookup(x)}, spec, autograph=False)
    tf.saved_model.save(module, str(path := tmp_path / "in"), find)
    if is_saved_again:
        module = tf.saved_model.load(str(path))
        tf.saved_model.save(module, str(path := tmp_path / "next"), module.signatures)
    assert assert_runs_alike(path, x=np.int32([1]))["y"] == [5]


def test_lint_names_what_nothing_fills(copy_of):
    model = stored(path := copy_of("vocabulary_v1"))
    for key in "saved_model_main_op", "table_initializer":
        del model.meta_graphs[0].collection_def[key]
    model.meta_graphs[0].signature_def.pop("__saved_model_init_op", None)
    (path / "saved_model.pb").write_bytes(model.SerializeToString())
    with pytest.raises(
        tf.errors.FailedPreconditionError, match="Table not initialized"
    ):
        served(our_session, path, **example_inputs("vocabulary_v1"))
    (finding,) = json.loads(run_lint(path, "--json").stdout)["findings"]
    assert finding["kind"] == "unfilled-state"
    assert "'serving_default' reads tables that nothing fills" in finding["message"]


@pytest.mark.parametrize("is_sharded", [False, True])
def test_the_old_format_of_checkpoints_is_named(is_sharded, tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        session.run(v1.Variable(1.0).initializer)
        saver = v1.train.Saver(write_version=v1.train.SaverDef.V1, sharded=is_sharded)
        saver.save(session, str(tmp_path / "old"))
    file = tmp_path / ("old-00000-of-00001" if is_sharded else "old")
    for command, path in [
        ("inspect", file),
        ("inspect", tmp_path / "old.meta"),
        ("lint", file),
        ("lint", tmp_path / "old.meta"),
    ]:
        result = CliRunner().invoke(main, [command, str(path)], catch_exceptions=False)
        assert "one-file format of TensorFlow 0.12" in " ".join(result.output.split())
    with pytest.raises(ValueError, match=r"TensorFlow 0\.12"):
        ow.read_checkpoint(tmp_path / "old")

"""What an export keeps, says and refuses, as TensorFlow's three loaders see it."""

import runpy
import shutil

import numpy as np
import pytest
import tensorflow as tf
from google.protobuf import text_format
from tensorflow.python.framework.convert_to_constants import (
    convert_variables_to_constants_v2,
)

import opwright as ow
import opwright_tf
from opwright._formats import _pinned
from opwright_tf import Ops
from tests.support.decompiling import decompile_to
from tests.support.loaders import (
    LOADERS,
    assert_same,
    cpp,
    our_session,
    python_v2,
    served,
)
from tests.support.models import REFERENCE_MODELS, WEIGHTED_MODELS, example_inputs
from tests.support.paths import needs_reference
from tests.support.saved import files, load, serving, stored

v1 = tf.compat.v1
pytestmark = pytest.mark.filterwarnings("error::UserWarning:tests")
LOSES_OBJECTS = "leaves out the model's Python objects"


def test_a_checkpoint_makes_real_variables(graph, ops, tmp_path):
    x = ops.placeholder(ow.Float32, shape=[None], name="x")
    w = ops.variable(np.full(5000, 2, np.float32), name="w")
    b = ops.variable(ops.ones([], ow.Float32), shape=[], name="b", trainable=False)
    y = x * w.read()[0] + b.read()
    graph.export(tmp_path, serving({"x": x}, y=y))
    assert (tmp_path / "saved_model.pb").stat().st_size < 5000

    model, x = tf.saved_model.load(str(tmp_path)), tf.constant([3.0])
    serve = model.signatures["serving_default"]
    assert [(v.name, v.trainable) for v in model.variables] == [("w:0", 1), ("b:0", 0)]
    assert convert_variables_to_constants_v2(serve)(x)[0] == 7
    assert (
        tf.function(lambda x: serve(x=x)["y"], jit_compile=True, autograph=False)(x)
        == 7
    )
    with tf.GradientTape() as tape:
        loss = serve(x=x)["y"]
    model.variables[0].assign_sub(tape.gradient(loss, model.variables[0]))
    assert serve(x=x)["y"] == -2
    trainable = {name: v.trainable for name, v in load(tmp_path).variables.items()}
    assert trainable == {"w": True, "b": False}


def test_its_saver_saves_as_well(graph, ops, tmp_path):
    graph.export(
        tmp_path, serving(v=ops.variable(3, name="v").read()), weights="checkpoint"
    )
    with tf.Graph().as_default(), v1.Session() as session:
        saver = v1.saved_model.load(session, ["serve"], str(tmp_path)).saver_def
        session.run(
            saver.save_tensor_name, {saver.filename_tensor_name: f"{tmp_path}/ck"}
        )
    assert {**ow.read_checkpoint(tmp_path / "ck")} == {"v": 3}


def test_a_given_value_is_the_one_after_a_loaded_init_op(graph, ops, tmp_path):
    a, b = ops.variable(np.ones(9999, np.int32), name="a"), ops.variable(2, name="b")
    graph.export(tmp_path, serving(y=a.read()[0] + b.read()), on_load=b.assign_add(10))
    assert (load(tmp_path).weights()["b"], served(cpp, tmp_path)) == (2, {"y": 13})
    with ow.Session(loaded := load(tmp_path)) as session:
        loaded.export(tmp_path, {}, values=session.values())
    sizes = []
    for _ in range(3):
        load(tmp_path).export(tmp_path, {})
        assert served(cpp, tmp_path) == {"y": 13}
        sizes.append((tmp_path / "saved_model.pb").stat().st_size)
    assert sizes[0] == sizes[2] < 9999
    graph.export(tmp_path, serving(y=b.read()), weights="graph")
    assert files(tmp_path) == ["saved_model.pb"]


@pytest.mark.sweep
def test_weights_go_beyond_two_gibibytes(graph, ops, tmp_path):
    part = ops.constant(np.ones(2**27, np.uint8))
    variables = [ops.variable(part) for _ in range(17)]
    graph.export(tmp_path, serving(**{v.name: v.read()[-1] for v in variables}))
    checkpoint = tf.train.load_checkpoint(str(tmp_path / "variables/variables"))
    assert checkpoint.get_tensor(variables[-1].name).all()
    assert next(tmp_path.glob("variables/*.data*")).stat().st_size > 2**31
    shutil.rmtree(tmp_path)


def test_shared_nodes_run_once(graph, ops, tmp_path):
    drawn = ops.random.random_uniform([4], ow.Float32)
    a, b = (ops.variable(ops.zeros([4])) for _ in "ab")
    one = (v := ops.variable(0)).assign_add(1)
    two = v.assign_add(10, after=one)
    signatures = serving(a=a.read(), b=b.read(), v=v.read())
    graph.export(
        tmp_path, signatures, on_load=[one, two, a.assign(drawn), b.assign(drawn)]
    )
    for loader in LOADERS:
        outputs = served(loader, tmp_path)
        assert (outputs["v"], outputs["a"].tolist()) == (11, outputs["b"].tolist())
        assert outputs["a"].any()


@pytest.mark.parametrize("reads", [False, True])
def test_a_shared_chain_is_not_copied_for_each_variable(reads, graph, ops, tmp_path):
    value = ops.variable(0).read() if reads else ops.constant(0)
    variables = [ops.variable(value := value + 1) for _ in range(400)]
    graph.export(tmp_path, serving(y=variables[-1].read()))
    assert stored(tmp_path).ByteSize() < 3 * graph.to_graph_def().ByteSize()
    assert served(cpp, tmp_path) == {"y": 400}


@pytest.mark.parametrize("name", ["keras_embedding", "mutable_table"])
def test_a_model_outlives_its_folder(name, copy_of):
    model, inputs = copy_of(name), example_inputs(name)
    expected, graph = served(cpp, model, **inputs), load(model)
    shutil.rmtree(model)
    graph.export(model, {})
    assert_same(served(python_v2, model, **inputs), expected)


@pytest.mark.parametrize("is_in_place", [False, True])
def test_later_weights_are_never_taken_for_the_loaded(is_in_place, copy_of, tmp_path):
    graph = load(model := copy_of("vocabulary_v1"))
    ow.write_checkpoint(tmp_path / "variables", {"factor": np.int64(9)})
    for file in tmp_path.glob("variables.*"):
        (shutil.copyfile if is_in_place else shutil.move)(
            file, model / "variables" / file.name
        )
    if is_in_place:
        with pytest.raises(ValueError, match="has changed or gone since it was opened"):
            graph.export(tmp_path / "out", {})
    else:
        graph.export(tmp_path / "out", {})
        assert load(tmp_path / "out").weights()["factor"] == 2


def test_a_meta_file_exports_its_sliced_weights(copy_of, tmp_path):
    model, inputs = copy_of("partitioned"), example_inputs("partitioned")
    meta = model / "variables/variables.meta"
    meta.write_bytes(stored(model).meta_graphs[0].SerializeToString())
    graph, expected = load(meta), served(cpp, model, **inputs)["y"]
    graph.export(tmp_path / "out", {})
    assert_same(served(cpp, tmp_path / "out", **inputs), {"y": expected})
    graph.export(tmp_path / "out", {}, values={"rows/part_0": np.ones((4, 3))})
    assert (served(cpp, tmp_path / "out", **inputs)["y"] == 1).all()
    kept = load(tmp_path / "out").weights()["rows/part_1"]
    assert kept.tolist() == graph.weights()["rows/part_1"].tolist()


def test_a_missing_checkpoint_is_refused_unless_values_fill_in(copy_of, tmp_path):
    shutil.rmtree((model := copy_of("vocabulary_v1")) / "variables")
    graph = load(model)
    with pytest.raises(FileNotFoundError, match=r"variables\.index"):
        graph.export(tmp_path / "out", {})
    assert not (tmp_path / "out").exists()
    graph.export(tmp_path / "out", {}, values={"factor": 5})
    outputs = served(cpp, tmp_path / "out", **example_inputs("vocabulary_v1"))
    assert outputs["y"].tolist() == [5, 0, -5]


def test_a_decompiled_model_needs_its_values(copy_of, graph, ops, tmp_path):
    source, inputs = copy_of("convolution"), example_inputs("convolution")
    runpy.run_path(str(decompile_to(source, tmp_path / "net.py")))["build"](ops)
    old = (original := load(source)).signature()
    x, y = (graph.operand(each.name) for each in (old.inputs["x"], old.outputs["y"]))
    with pytest.raises(ow.ArgumentError, match=r"that nothing fills: .*/kernel'"):
        graph.export(tmp_path / "out", serving({"x": x}, y=y))
    graph.export(tmp_path / "out", serving({"x": x}, y=y), values=original.weights())
    assert_same(served(cpp, tmp_path / "out", **inputs), served(cpp, source, **inputs))


def test_a_variable_may_be_filled_by_a_signature_or_under_another_name(
    graph, ops, tmp_path
):
    handle = ops.var_handle_op(ow.Int32, [], shared_name="slot")
    put = ops.with_control_dependencies(ops.assign_variable_op(handle, 4)).constant(0)
    alias = ops.var_handle_op(ow.Int32, [], shared_name=ops.variable(6).name)
    x, y = (ops.read_variable_op(each, ow.Int32) for each in (handle, alias))
    signatures = {"put": ow.Signature({}, {"done": put}), **serving(x=x, y=y)}
    graph.export(tmp_path, signatures)
    for loader in LOADERS:
        with loader(tmp_path) as call:
            call("put", {})
            assert call("serving_default", {}) == {"x": 4, "y": 6}


@needs_reference
def test_a_signature_is_added_to_a_model_with_an_asset(tmp_path):
    graph = load(WEIGHTED_MODELS["half_plus_two"])
    old = graph.signature()
    twice = ow.Signature(old.inputs, {"y": old.outputs["y"] * 2})
    with pytest.warns(UserWarning, match=LOSES_OBJECTS):
        graph.export(tmp_path, {"twice": twice})
    assert "assets/foo.txt" in files(tmp_path)
    for loader in LOADERS:
        assert served(loader, tmp_path, "twice", x=np.float32([1])) == {"y": 5}


@needs_reference
def test_a_loaded_model_is_trained_and_exported(tmp_path):
    graph = load(WEIGHTED_MODELS["regression"])
    train = graph.signatures["train"]
    feeds = {train.inputs["x"]: [1.0, 2.0], train.inputs["y"]: [3.0, 5.0]}
    with ow.Session(graph) as session:
        session.run([*train.outputs.values()], feeds)
        values = session.values()
    assert values["w"] != graph.weights()["w"]
    assert [name for name, v in graph.variables.items() if v.trainable] == ["w", "b"]
    graph.export(tmp_path, {}, values=values)
    assert tf.saved_model.load(str(tmp_path)).w.numpy() == values["w"]
    assert [*served(cpp, tmp_path, "w").values()] == [values["w"]]


def test_sparse_and_ragged_values_are_their_parts(copy_of, tmp_path):
    graph, inputs = load(copy_of("composite")), example_inputs("composite")
    outputs = served(our_session, graph, **inputs)
    assert outputs["words.row_splits"].tolist() == [0, 2, 3]
    assert outputs["sparse.dense_shape"].tolist() == [2, 2]
    old = graph.signature()
    more = ow.Signature(old.inputs, {**old.outputs, "x": old.inputs["x"]})
    with pytest.warns(UserWarning, match=LOSES_OBJECTS):
        graph.export(tmp_path / "out", {"more": more})
    signatures = tf.saved_model.load(str(tmp_path / "out")).signatures
    for name in "serving_default", "more":
        theirs = signatures[name](x=tf.constant(inputs["x"]))
        assert theirs["words"].to_list() == [[b"a", b"b"], [b"c"]]
        assert theirs["sparse"].indices.numpy().tolist() == [[0, 0], [0, 1], [1, 0]]


def test_a_sparse_input_is_fed_by_its_parts(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.sparse_placeholder(tf.float32)
        y = tf.sparse.reduce_sum(x)
        v1.saved_model.simple_save(session, str(tmp_path / "in"), {"x": x}, {"y": y})
    old = (graph := load(tmp_path / "in")).signature()
    graph.export(tmp_path / "out", serving(old.inputs, y=old.outputs["y"] * 2))
    signature = stored(tmp_path / "out").meta_graphs[0].signature_def["serving_default"]
    assert signature.inputs["x"].HasField("coo_sparse")
    parts = {"x.indices": [[0], [2]], "x.values": [1.0, 2.0], "x.dense_shape": [3]}
    assert served(our_session, tmp_path / "out", **parts) == {"y": 6}


def test_a_signature_returns_its_input(graph, ops, tmp_path):
    x = ops.placeholder(ow.Int64, shape=[])
    graph.export(tmp_path, serving({"x": x}, y=x, z=x))
    for loader in LOADERS:
        assert served(loader, tmp_path, x=np.int64(3)) == {"y": 3, "z": 3}


def test_a_signature_returns_a_reference_or_feeds_a_constant(graph, ops, tmp_path):
    reference = opwright_tf.op_class("VariableV2").create(ops.scope, [], ow.Int32)
    sizes = ops.constant([2, 3])
    signatures = serving({"sizes": sizes}, y=reference, z=ops.zeros(sizes, ow.Int32))
    graph.export(tmp_path, signatures, values={reference.op.name: 4})
    info = stored(tmp_path).meta_graphs[0].signature_def["serving_default"]
    assert info.outputs["z"].tensor_shape.unknown_rank
    for loader in LOADERS:
        assert served(loader, tmp_path, sizes=np.int32([2, 3]))["y"] == 4


def test_values_replace_those_of_a_keras_model(copy_of, tmp_path):
    graph, inputs = load(copy_of("keras_embedding")), example_inputs("keras_embedding")
    ones = {name: np.ones_like(x) for name, x in graph.weights().items()}
    graph.export(tmp_path / "out", {}, values=ones)
    for loader in LOADERS:
        (y,) = served(loader, tmp_path / "out", **inputs).values()
        np.testing.assert_allclose(y, 5, 1e-6)


def test_waiting_for_an_initializer_keeps_a_given_value(graph, ops, tmp_path):
    v = ops.variable(1)
    copy = ops.variable(v.read(after=v.initializer))
    signatures = serving(v=v.read(), copy=copy.read())
    graph.export(tmp_path, signatures, values={v: 5})
    assert served(cpp, tmp_path) == {"v": 5, "copy": 5}


def test_an_old_style_loop_runs_in_two_phases_of_a_start(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        raw, w = tf.raw_ops, v1.Variable(3, name="w")
        start = raw.Enter(data=1, frame_name="loop")
        limit, factor = (
            raw.Enter(data=x, frame_name="loop", is_constant=True) for x in (20, w + 0)
        )
        value = raw.Merge(inputs=[start, start]).output
        done, again = raw.Switch(data=value, pred=raw.LoopCond(input=value < limit))
        value.op._update_input(1, raw.NextIteration(data=again * factor))
        raw.Exit(data=done, name="y")
        session.run(w.initializer)
        v1.train.Saver().save(session, str(tmp_path / "ck"))
    ops, y = Ops(graph := load(tmp_path / "ck.meta")), graph.operand("y")
    a = ops.variable(0)
    b = ops.variable(y + a.read())
    on_load = [graph.variables["w"].assign(5), a.assign(y)]
    graph.export(tmp_path / "out", serving(a=a.read(), b=b.read()), on_load=on_load)
    assert served(cpp, tmp_path / "out") == {"a": 25, "b": 27}


def test_local_variables_and_a_dense_table(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        local = v1.Variable(5.0, name="local", collections=["local_variables"])
        table = tf.lookup.experimental.DenseHashTable(tf.int32, tf.float32, 0.0, -1, -2)
        session.run(table.insert([1], [7.0]))
        x = v1.placeholder(tf.int32, [])
        sides = {"x": x}, {"y": local + table.lookup(x)}
        v1.saved_model.simple_save(
            session, str(tmp_path / "in"), *sides, local.initializer
        )
    graph = load(tmp_path / "in")
    assert served(our_session, graph, x=1) == {"y": 12}
    graph.export(tmp_path / "out", {}, values={"local": 6.0})
    for loader in LOADERS:
        assert served(loader, tmp_path / "out", x=np.int32(1)) == {"y": 13}


def test_models_that_are_gone_hold_no_files(graph, ops, tmp_path, monkeypatch):
    graph.export(
        folder := tmp_path / "model",
        serving(v=ops.variable(1, name="v").read()),
        weights="checkpoint",
    )
    monkeypatch.setattr(_pinned, "_MOST_HELD", len(_pinned._held) + 6)
    earlier = [load(folder) for _ in range(3)]
    del earlier
    last = load(folder)
    shutil.rmtree(folder)
    assert last.weights()["v"] == 1


def test_a_text_model_keeps_its_objects_and_files(copy_of, tmp_path):
    model = copy_of("keras_embedding")
    (model / "saved_model.pbtxt").write_text(text_format.MessageToString(stored(model)))
    (model / "saved_model.pb").unlink()
    for name in "keras_metadata.pb", "assets.extra/warm/up", "assets/unlisted":
        (model / name).parent.mkdir(parents=True, exist_ok=True)
        (model / name).write_text(name)
    graph, out = load(model), tmp_path / "out"
    graph.export(out, {})
    assert tf.saved_model.load(str(out)).serve(
        example_inputs("keras_embedding")["x"]
    ).shape == (2, 2)
    lost = {*files(model)} - {*files(out)}
    assert lost == {"saved_model.pbtxt", "fingerprint.pb"}
    with pytest.warns(UserWarning, match=rf"{LOSES_OBJECTS}.*; keras_metadata\.pb"):
        graph.export(out, {"one": ow.Signature({}, {"y": Ops(graph).constant(1)})})
    assert {*files(model)} - {*files(out)} == {*lost, "keras_metadata.pb"}


def test_a_second_graph_is_kept_or_its_loss_is_said(copy_of, tmp_path):
    both = stored(model := copy_of("vocabulary_v1"))
    both.meta_graphs.append(both.meta_graphs[0])
    both.meta_graphs[0].meta_info_def.tags[:] = ["train"]
    (model / "saved_model.pb").write_bytes(both.SerializeToString())
    graph, out = load(model), tmp_path / "out"
    graph.export(out, {})
    outputs = served(
        our_session, load(out, tags=["train"]), **example_inputs("vocabulary_v1")
    )
    assert outputs["y"].tolist() == [2, 0, -2]
    with pytest.raises(ow.ArgumentError, match="another graph for"):
        graph.export(out, {}, tags=["train"])
    with pytest.warns(UserWarning, match=r"the graph with the tags \['train'\]"):
        graph.export(out, serving(y=Ops(graph).variable(1).read()))
    assert len(stored(out).meta_graphs) == 1


def test_state_that_only_the_models_saver_restores(tmp_path):
    module = tf.Module()
    module.big = tf.Variable(np.arange(1000, dtype=np.float32))
    module.items = tf.Variable(
        tf.raw_ops.TensorListFromTensor(
            tensor=[7], element_shape=tf.zeros([0], tf.int32)
        )
    )

    def serve():
        items = tf.raw_ops.TensorListStack(
            input_handle=module.items,
            element_shape=tf.zeros([0], tf.int32),
            element_dtype=tf.int32,
        )
        return {"y": module.big[-1], "items": items}

    serve = tf.function(serve, input_signature=[], autograph=False)
    tf.saved_model.save(module, str(tmp_path / "in"), serve)
    graph = load(tmp_path / "in")
    assert served(our_session, graph) == {"y": 999, "items": [7]}
    extra = {"extra": ow.Signature({}, {"y": Ops(graph).variable(3).read()})}
    with pytest.warns(UserWarning, match=LOSES_OBJECTS):
        graph.export(tmp_path / "out", extra)
    for loader in (*LOADERS, our_session):
        assert served(loader, tmp_path / "out") == {"y": 999, "items": [7]}
        assert served(loader, tmp_path / "out", "extra") == {"y": 3}


def test_signatures_have_the_shapes_that_are_known(copy_of, tmp_path):
    old = (graph := load(copy_of("vocabulary_v1"))).signature()
    graph.export(tmp_path / "out", serving(old.inputs, z=old.outputs["y"]))
    info = stored(tmp_path / "out").meta_graphs[0].signature_def["serving_default"]
    assert tf.TensorShape(info.outputs["z"].tensor_shape).as_list() == [None]
    ops = Ops(graph := ow.Graph())
    x = ops.placeholder(ow.Float32, shape=[None, 3])
    graph.export(tmp_path / "out", serving({"x": x}, y=x @ np.ones((3, 5), np.float32)))
    info = stored(tmp_path / "out").meta_graphs[0].signature_def["serving_default"]
    assert tf.TensorShape(info.outputs["y"].tensor_shape).as_list() == [None, 5]


@needs_reference
def test_an_old_placeholder_has_no_known_rank(tmp_path):
    graph = load(REFERENCE_MODELS["mnist"])
    x = graph.operand("x-input")
    graph.export(tmp_path, serving({"x": x}, y=-x))
    info = stored(tmp_path).meta_graphs[0].signature_def["serving_default"]
    assert info.inputs["x"].tensor_shape.unknown_rank


def test_a_model_is_exported_with_no_package(copy_of, tmp_path):
    model, inputs = copy_of("vocabulary_v1"), example_inputs("vocabulary_v1")
    graph = ow.Graph.load(model)
    graph.export(
        tmp_path / "out", {"one": ow.Signature({}, {"y": Ops(graph).constant(1)})}
    )
    assert served(cpp, tmp_path / "out", **inputs)["y"].tolist() == [2, 0, -2]


def test_files_of_others_are_never_replaced(graph, ops, tmp_path):
    ow.write_checkpoint(tmp_path / "variables/variables", {"theirs": 1})
    with pytest.raises(FileExistsError, match="belongs to another model"):
        graph.export(tmp_path, serving(v=ops.variable(1).read()))
    assert [*ow.read_checkpoint(tmp_path / "variables/variables")] == ["theirs"]
    with pytest.raises(ow.ArgumentError, match="'graph' or 'checkpoint'"):
        graph.export(tmp_path, {}, weights="file")


def test_save_keeps_a_link_and_a_mode(graph, tmp_path):
    (tmp_path / "real").touch(0o600)
    (tmp_path / "link").symlink_to("real")
    graph.save(tmp_path / "link")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o600
    assert load(tmp_path / "real").to_graph_def() == graph.to_graph_def()

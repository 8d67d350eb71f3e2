"""Loading a graph, looking into it, extending it and writing it again."""

import numpy as np
import pytest
from google.protobuf import text_format

import opwright as ow
import opwright_tf
from opwright._ir import _size
from opwright_codegen.model_tools import read_model
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.meta_graph_pb2 import MetaGraphDef
from opwright_tf import Ops
from opwright_tf.core import NoOp
from opwright_tf.nn import TopK
from tests.support.models import EVERY_MODEL, model_path

UNKNOWN_FIELD = b"\xfa\x3f\x06secret"  # Field 1023.


@pytest.fixture
def graph():
    graph = ow.Graph()
    ops = Ops(graph)
    x = ops.placeholder(ow.Float32, name="x")
    top = ops.with_device("/cpu:0").nn.top_k(x, 2, sorted=False, name="top")
    ops.with_control_dependencies(top).no_op(name="done")
    ops.call(ops.function(lambda _: top.values + 1))
    return graph


@pytest.mark.parametrize("file", ["graph.pb", "graph.pbtxt"])
def test_nodes_come_back_as_typed_ops(graph, tmp_path, file):
    graph.save(tmp_path / file)
    loaded = ow.Graph.load(tmp_path / file, opwright_tf)
    assert loaded.to_graph_def() == graph.to_graph_def()

    top = loaded.operation("top").expect(TopK)
    assert (top.attrs.sorted, top.op.device) == (False, "/cpu:0")
    assert top.inputs.input is loaded.operand("x")
    assert top.indices is loaded.operand("top:1")
    assert loaded.operation("done").expect(NoOp).control_inputs == (top.op,)


def test_a_loaded_graph_is_extended_and_run(graph):
    loaded = ow.Graph.from_graph_def(graph.to_graph_def(), opwright_tf)
    ops, values = Ops(loaded), loaded.operand("top")
    again = ops.call(ops.function(lambda _: values + 1))
    total = ops.reduce_sum(again, 0, name="x")
    assert total.name == "x_1:0"
    assert len(loaded.to_graph_def().library.function) == 1
    with ow.Session(loaded) as session:
        assert session.run(total, {loaded.operand("x"): [1.0, 9.0, 3.0]}) == 14


def test_unknown_fields_and_ops_are_kept(graph):
    graph_def = graph.to_graph_def()
    graph_def.node.add(name="custom", op="FromElsewhere")
    parts = graph_def, graph_def.node[0], graph_def.library.function[0]
    for message in parts:
        message.MergeFromString(UNKNOWN_FIELD)
    loaded = ow.Graph.from_graph_def(graph_def.SerializeToString(), opwright_tf)
    Ops(loaded).identity(loaded.operand("x"))

    assert loaded.to_graph_def().SerializeToString().count(UNKNOWN_FIELD) == len(parts)
    assert loaded.operation("custom").type == "FromElsewhere"
    with pytest.raises(
        ValueError, match=r"'custom' \(FromElsewhere\): none of the pack"
    ):
        loaded.operand("custom")


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_every_node_of_a_real_model_is_readable(name, tmp_path_factory):
    path = model_path(name, tmp_path_factory)
    (original,) = read_model(path).graphs
    loaded = ow.Graph.load(path, opwright_tf)
    for op, node in zip(loaded.operations, original.node, strict=True):
        inputs = [op.inputs[label] for label in op.inputs]
        count = sum(len(x) if isinstance(x, tuple) else 1 for x in inputs)
        assert count + len(op.control_inputs) == len(node.input)
        assert op.expect(opwright_tf.op_class(op.type)).op.name == node.name
    assert loaded.to_graph_def() == original


def test_text_is_read_as_people_save_it(graph, tmp_path):
    text = "# Grüße\n\n" + text_format.MessageToString(graph.to_graph_def())
    (tmp_path / "graph.pb").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert ow.Graph.load(tmp_path / "graph.pb").to_graph_def() == graph.to_graph_def()


def test_a_file_is_read_by_its_content_whatever_its_name(graph, tmp_path):
    graph_def = graph.to_graph_def()
    for name, message in [
        ("saved_model.pb", graph_def),
        ("graph.pb", MetaGraphDef(graph_def=graph_def)),
    ]:
        (tmp_path / name).write_bytes(message.SerializeToString())
        assert ow.Graph.load(tmp_path / name).to_graph_def() == graph_def


def test_bad_files_are_named(graph, tmp_path):
    whole, file = graph.to_graph_def().SerializeToString(), tmp_path / "graph.pb"
    for content, message in [
        (whole[: len(whole) // 2], "graph.pb: .* is truncated"),
        (b"", "the file is empty"),
        ("node {}".encode("utf-16"), "UTF-16"),
        (b'node { name: "a" op: "NoOp" }\nnode { nome: "b" }', "2:8 .*nome"),
        (b'node { name: "a" op: "NoOp" }' * 2, "two nodes named 'a'"),
    ]:
        file.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            ow.Graph.load(file)
    with pytest.raises(FileNotFoundError, match=r"has no saved_model\.pb"):
        ow.Graph.load(tmp_path)
    graph.export(tmp_path / "model", {}, tags=["train"])
    with pytest.raises(ValueError, match=r"tags \['gpu'\], only \[\['train'\]\]"):
        ow.Graph.load(tmp_path / "model", tags=["gpu"])


def test_a_graph_past_two_gibibytes_is_refused(tmp_path):
    graph = ow.Graph()
    weights = Ops(graph).constant(np.zeros(2**24, np.uint8), name="weights")
    # The nodes share one tensor, so only a missing refusal would need the memory.
    scope, value = weights.op._scope, weights.op._binding.attrs["value"]
    const = opwright_tf.op_class("Const")
    outputs = {str(n): const.create(scope, value, ow.UInt8) for n in range(128)}
    signatures = {"all": ow.Signature({}, {"weights": weights, **outputs})}
    for write in (graph.to_graph_def, lambda: graph.export(tmp_path, signatures)):
        with pytest.raises(ValueError, match=r"over 2 GiB.*'weights' \(16,777,21"):
            write()


def test_names_count_towards_the_limit(monkeypatch, tmp_path):
    graph = ow.Graph()
    Ops(graph).constant(np.zeros(5000, np.uint8), name="n" * 3000)
    size = graph.to_graph_def().ByteSize()
    monkeypatch.setattr(_size, "MOST_BYTES", size)
    assert isinstance(graph.to_graph_def(), GraphDef)
    monkeypatch.setattr(_size, "MOST_BYTES", size - 1)
    with pytest.raises(ValueError, match="over 2 GiB"):
        graph.to_graph_def()
    with pytest.raises(ValueError, match="over 2 GiB"):
        graph.save(tmp_path / "graph.pb")
    assert not [*tmp_path.iterdir()]

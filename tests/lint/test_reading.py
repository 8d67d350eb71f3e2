"""Models in each of their forms, and files that are none."""

import pytest
from google.protobuf import text_format
from hypothesis import given
from hypothesis import strategies as st

from opwright_codegen import _bundled
from opwright_codegen._diagnostics import InputError
from opwright_codegen.model_tools import read_model, used_ops, write_model
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.meta_graph_pb2 import MetaGraphDef
from opwright_proto.op_def_pb2 import OpList
from opwright_proto.saved_model_pb2 import SavedModel
from tests.support.linting import findings, registry

TEXT = """\
# Grüße
node { name: "call" op: "f" }
node { name: "done" op: "NoOp" input: "^call" }
library { function { signature { name: "f" } node_def { name: "t" op: "Timestamp" } } }
versions { producer: 27 }
"""
GRAPH = text_format.Parse(TEXT, GraphDef())
META_GRAPH = MetaGraphDef(graph_def=GRAPH, meta_info_def={"tags": ["serve"]})
SAVED_MODEL = SavedModel(saved_model_schema_version=1, meta_graphs=[META_GRAPH] * 2)
FORMS = pytest.mark.parametrize(
    "message", [GRAPH, META_GRAPH, SAVED_MODEL], ids=lambda each: type(each).__name__
)
ENCODINGS = pytest.mark.parametrize(
    "encode",
    [lambda each: each.SerializeToString(), text_format.MessageToBytes],
    ids=["binary", "text"],
)


def read(folder, data, name="model.pb"):
    (folder / name).write_bytes(data)
    return read_model(folder / name)


@FORMS
@ENCODINGS
@pytest.mark.parametrize("name", ["model.pb", "model.pbtxt", "model"])
def test_form_is_told_from_content_and_written_back(message, encode, name, tmp_path):
    model = read(tmp_path, encode(message), name)
    assert model.message == message
    assert used_ops(model) == {"NoOp", "Timestamp"}
    write_model(model, tmp_path / "again")
    again = read_model(tmp_path / "again")
    assert (again.message, again.text is None) == (message, model.text is None)


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_as_editors_save_it(newline, tmp_path):
    data = TEXT.replace("\n", newline).encode("utf-8-sig")
    assert read(tmp_path, data).graphs == (GRAPH,)


def test_utf_16_is_named_as_the_cause(tmp_path):
    with pytest.raises(InputError, match="UTF-8"):
        read(tmp_path, TEXT.encode("utf-16"))


@FORMS
@ENCODINGS
def test_truncated_file(message, encode, tmp_path):
    data = encode(message)
    with pytest.raises(InputError, match=r"model\.pb: error: .* truncated"):
        read(tmp_path, data[: data.rindex(b"Timestamp")])


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"# Notes\n\nname: Ada\n",
        b"\x89PNG\r\n\x1a\n",
        b"\x89HDF\r\n\x1a\n",
        b"saved_model_schema_version: 1",
        b"version https://git-lfs.github.com/spec/v1\n",
        _bundled.TENSORFLOW_OPS.read_bytes()[:1000],
    ],
    ids=range(7),
)
def test_file_that_is_no_model(data, tmp_path):
    with pytest.raises(InputError, match="not a model"):
        read(tmp_path, data)


def test_binary_registry_is_no_model(tmp_path):
    ops = OpList(op=[registry().entries[name].op_def for name in ("Abs", "NoOp")])
    with pytest.raises(InputError, match="not a model"):
        read(tmp_path, ops.SerializeToString())


def test_folder_of_versions_points_to_one(tmp_path):
    (tmp_path / "3").mkdir()
    read(tmp_path / "3", SAVED_MODEL.SerializeToString(), "saved_model.pb")
    with pytest.raises(InputError, match=r"did you mean .*3\?"):
        read_model(tmp_path)


def test_syntax_error_has_its_line(tmp_path):
    with pytest.raises(InputError, match=r"(?s)model\.pb:3:\d+: .*mean 'input'"):
        read(tmp_path, TEXT.replace("input", "inptu").encode())


@pytest.mark.parametrize(("head", "size"), [(b"\n", 2**31), (b"node {", 2**28)])
def test_file_past_the_limit(head, size, tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.write(head)
        file.truncate(size + 1)
    with pytest.raises(InputError, match="limit"):
        read_model(tmp_path / "huge")


def test_text_around_the_graph_is_kept(tmp_path):
    before = 'meta_info_def { tags: "graph_def {" }  # graph_def {\ngraph_def {'
    after = "}\nobject_graph_def { nodes < children { node_id: 1 } > }\n"
    model = read(tmp_path, f"{before}\n{TEXT}{after}".encode())
    model.graphs[0].node[1].name = "renamed"
    write_model(model, tmp_path / "out")
    written = read_model(tmp_path / "out")
    assert written.text.startswith(before) and written.text.endswith(after)
    assert written.graphs[0].node[1].name == "renamed"


def test_text_that_would_lose_a_field_is_not_written(tmp_path):
    model = read(tmp_path, f"graph_def {{\n{TEXT} novelty: 1 }}".encode())
    with pytest.raises(InputError, match="would lose"):
        write_model(model, tmp_path / "out")
    assert [each.name for each in tmp_path.iterdir()] == ["model.pb"]


@FORMS
@ENCODINGS
@given(start=st.integers(0, 300), length=st.integers(0, 9), junk=st.binary(max_size=4))
def test_damage_never_gives_a_traceback(
    message, encode, start, length, junk, tmp_path_factory
):
    data = encode(message)
    start %= len(data)
    damaged = data[:start] + junk + data[start + length :]
    try:
        model = read(tmp_path_factory.getbasetemp(), damaged, "damaged.pb")
    except InputError as error:
        assert "damaged.pb" in str(error)
    else:
        assert all(each["message"] for each in findings(model))

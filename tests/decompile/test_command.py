"""`opwright decompile`, as a user calls it."""

import runpy
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import opwright as ow
import opwright_tf
from opwright_codegen.cli import _decompile, main
from opwright_proto.saved_model_pb2 import SavedModel
from opwright_tf import Ops
from tests.support.models import model_path

CUSTOM_OP = """op {
  name: "Lab>Twice"
  input_arg { name: "in" type: DT_FLOAT } output_arg { name: "out" type: DT_FLOAT }
  attr { name: "lambda" type: "int" default_value { i: 1 } }
}"""
CUSTOM_GRAPH = """
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node { name: "y" op: "Lab>Twice" input: "x" attr { key: "lambda" value { i: 7 } } }
"""
REBUILD_WITHOUT_TENSORFLOW = """
import sys
sys.modules["tensorflow"] = None
sys.path.append("generated")
import model, opwright, opwright_tf
graph = opwright.Graph()
model.build(opwright_tf.Ops(graph))
print(graph.operation("y").type, graph.operation("y").attrs.lambda_)
"""


# Loading the registry is most of a call's time.
load_each_package_once = cache(_decompile.package_of)


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_decompile, "package_of", load_each_package_once)


def opwright(line):
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    return result.exit_code, result.output


def test_an_unknown_op_is_refused_until_it_is_supplied():
    Path("graph.pbtxt").write_text(CUSTOM_GRAPH)
    Path("lab.pbtxt").write_text(CUSTOM_OP)
    code, output = opwright("decompile graph.pbtxt -o model.py")
    assert code == 1 and "lacks these ops: 'Lab>Twice'" in output
    assert "--ops SOURCE --package NAME" in output
    assert not Path("model.py").exists()

    supply = "--ops lab.pbtxt --package lab"
    assert opwright(f"generate {supply}")[0] == 0
    assert opwright(f"decompile graph.pbtxt -o model.py {supply}")[0] == 0
    command = [sys.executable, "-c", REBUILD_WITHOUT_TENSORFLOW]
    assert subprocess.check_output(command, text=True) == "Lab>Twice 7\n"


def test_a_file_with_other_content_is_replaced_only_by_force():
    graph = ow.Graph()
    Ops(graph).constant(np.arange(100.0))
    graph.save("graph.pb")
    Path("model.npz").write_text("mine")
    code, output = opwright("decompile graph.pb -o model.py")
    assert code == 1 and "model.npz: error: the file exists" in output
    assert sorted(path.name for path in Path().iterdir()) == ["graph.pb", "model.npz"]
    assert Path("model.npz").read_text() == "mine"

    wrote = (0, "Wrote model.py and model.npz.\n")
    assert opwright("decompile graph.pb -o model.py --force") == wrote
    assert opwright("decompile graph.pb -o model.py") == wrote


def test_tags_choose_among_graphs():
    model = SavedModel(saved_model_schema_version=1)
    for tag in ("train", "eval"):
        meta_graph = model.meta_graphs.add(meta_info_def={"tags": [tag]})
        meta_graph.graph_def.node.add(name=f"only_{tag}", op="NoOp")
    Path("saved_model.pb").write_bytes(model.SerializeToString())
    code, output = opwright("decompile . -o model.py")
    assert code == 1 and "only [['train'], ['eval']]" in output
    assert opwright("decompile . -o model.py --tag eval")[0] == 0
    assert "only_eval = " in Path("model.py").read_text()


def test_every_fault_of_a_malformed_graph_is_named():
    Path("graph.pbtxt").write_text("""
        node { name: "a" op: "NoOp" input: "^gone" }
        node { name: "b" op: "NoOp" input: "^b" }
        node { name: "c\\"); evil(" op: "NoOp" }""")
    code, output = opwright("decompile graph.pbtxt -o model.py")
    assert code == 1
    for fault in (
        "'a': the control input '^gone'",
        "closes a cycle",
        "valid node name",
    ):
        assert fault in output


@pytest.mark.parametrize(
    ("content", "arguments", "code", "message"),
    [
        (b"\n\x20\n\x01x\x12\x04No", "-o model.py", 1, "truncated"),
        (b"a shopping list", "-o model.py", 1, "not a model"),
        (b"", "-o model.npz", 2, "must end in .py"),
        (b"", "-o model.py --ops lab.pbtxt", 2, "--ops needs --package"),
    ],
)
def test_bad_calls(content, arguments, code, message):
    Path("graph.pb").write_bytes(content)
    result = opwright(f"decompile graph.pb {arguments}")
    assert result[0] == code and message in result[1]


@pytest.mark.parametrize("name", ["vocabulary_v1", "partitioned", "keras_convolution"])
def test_the_advice_on_weights_gives_them_to_the_rebuilt_graph(name, tmp_path_factory):
    model = model_path(name, tmp_path_factory)
    code, output = opwright(f"decompile {model} -o model.py")
    assert code == 0 and "weights are not in the module" in output
    assert ("Nothing starts" in output) == (name == "vocabulary_v1")
    names = {"graph": ow.Graph(), "opwright": ow, "opwright_tf": opwright_tf}
    runpy.run_path("model.py")["build"](Ops(names["graph"]))
    exec("\n".join(x.strip() for x in output.splitlines() if x[0] == " "), names)
    weights, expected = names["graph"].weights(), ow.Graph.load(model).weights()
    assert expected
    np.testing.assert_equal({key: weights[key] for key in expected}, dict(expected))


def test_a_graph_without_a_checkpoint_gets_no_advice(graph, ops):
    ops.variable(1.0)
    graph.save("graph.pb")
    assert opwright("decompile graph.pb -o model.py") == (0, "Wrote model.py.\n")

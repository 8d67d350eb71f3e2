"""What `lint` and `inspect` make of a model's shapes."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import opwright as ow
from opwright_codegen.cli import main
from opwright_proto.saved_model_pb2 import SavedModel
from tests.support import models


@pytest.fixture(autouse=True)
def outside_the_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, status=0):
    result = CliRunner().invoke(main, [*map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def faults(*arguments, status=1):
    findings = json.loads(run("lint", *arguments, "--json", status=status))["findings"]
    return [finding for finding in findings if finding["kind"] == "bad-shape"]


@pytest.fixture
def misfit(graph, ops):
    x = ops.placeholder(ow.Float32, shape=[None, 3], name="x")
    with pytest.warns(ow.ShapeWarning):
        ops.nn.relu(ops.linalg.mat_mul(x, ops.zeros([4, 2]), name="y"))
    return graph


@pytest.mark.lenient
def test_a_mistake_is_one_fault(misfit):
    misfit.save("model.pbtxt")
    (fault,) = faults("model.pbtxt")
    assert (fault["severity"], fault["node"], fault["op"]) == ("fault", "y", "MatMul")
    assert "the inner sizes 3 and 4 must be equal" in fault["message"]
    assert "'a' has the shape [?, 3]. It comes from 'x'" in fault["message"]
    assert fault["line"]


@pytest.mark.lenient
def test_mistakes_in_a_branch_and_in_a_call_are_found(graph, ops):
    square = ops.function(lambda o, x: o.linalg.mat_mul(x, x), [ow.Float32])
    with pytest.warns(ow.ShapeWarning):
        ops.with_name("call").call(square, ops.zeros([2, 3]))
    with pytest.warns(ow.ShapeWarning):
        ops.cond(True, lambda o: o.zeros([2]) + o.zeros([3]), lambda o: o.zeros([2]))
    graph.save("model.pb")
    call, branch = faults("model.pb")
    assert (call["node"], call["function"]) == ("call", None)
    assert "in its function, at 'MatMul'" in call["message"]
    assert branch["op"] == "AddV2"
    assert branch["function"]


def test_a_users_op_is_checked_by_its_rule(tmp_path):
    (tmp_path / "ops.pbtxt").write_text("""
        op { name: "Row" output_arg { name: "y" type: DT_FLOAT } }
        op { name: "Use" input_arg { name: "x" type: DT_FLOAT } }""")
    (tmp_path / "rules").write_text("Row -> [3]\nUse x: [?, ?] ->\n")
    (tmp_path / "model.pbtxt").write_text(
        'node { name: "a" op: "Row" } node { name: "b" op: "Use" input: "a" }'
    )
    assert faults("model.pbtxt", "--ops", "ops.pbtxt", status=0) == []
    (fault,) = faults("model.pbtxt", "--ops", "ops.pbtxt", "--shapes", "rules")
    assert fault["node"] == "b"


@pytest.mark.lenient
def test_an_unknown_op_does_not_hide_a_mistake_but_a_malformed_node_does(
    misfit, tmp_path
):
    graph_def = misfit.to_graph_def()
    graph_def.node.add(name="custom", op="Unheard", input=["x"])
    (tmp_path / "model.pb").write_bytes(graph_def.SerializeToString())
    assert len(faults("model.pb")) == 1
    graph_def.node.add(name="x", op="NoOp")
    (tmp_path / "model.pb").write_bytes(graph_def.SerializeToString())
    assert faults("model.pb") == []


def test_a_huge_number_of_outputs_is_not_followed(graph, ops, tmp_path):
    ops.split(0, ops.zeros([4]), 2)
    graph_def = graph.to_graph_def()
    graph_def.node[-1].attr["num_split"].i = 10**9
    (tmp_path / "model.pb").write_bytes(graph_def.SerializeToString())
    assert faults("model.pb", status=0) == []


@pytest.mark.parametrize("name", models.SOME_MODELS[:4])
def test_a_real_model_has_no_bad_shape(name, tmp_path_factory):
    assert faults(models.model_path(name, tmp_path_factory), status=0) == []


def shown_without(key, graph, signature):
    """The outputs that `inspect` shows, once the signature lacks the shape of one."""
    graph.export("model", {"serving_default": signature})
    file = Path("model/saved_model.pb")
    saved = SavedModel.FromString(file.read_bytes())
    output = saved.meta_graphs[0].signature_def["serving_default"].outputs[key]
    output.tensor_shape.Clear()
    output.tensor_shape.unknown_rank = True
    file.write_bytes(saved.SerializeToString())
    (facts,) = json.loads(run("inspect", "model", "--json"))["graphs"]
    outputs = facts["signatures"]["serving_default"]["outputs"]
    return {name: (x["shape"], "inferred" in x) for name, x in outputs.items()}


def test_inspect_fills_in_what_a_signature_lacks(graph, ops):
    x = ops.placeholder(ow.Float32, shape=[None, 6, 4])
    flat = ops.reshape(x, ops.stack([ops.shape(x)[0], -1]))
    signature = ow.Signature({"x": x}, {"flat": flat, "x": x, "any": ops.squeeze(x)})
    assert shown_without("flat", graph, signature) == {
        "flat": ([None, 24], True),
        "x": ([None, 6, 4], False),
        "any": (None, False),
    }
    assert "24] (inferred)" in run("inspect", "model")


def test_no_shape_is_inferred_past_an_input_that_is_no_placeholder(graph, ops):
    sizes = ops.constant([2, 3])
    signature = ow.Signature({"sizes": sizes}, {"y": ops.zeros(sizes)})
    assert shown_without("y", graph, signature) == {"y": (None, False)}

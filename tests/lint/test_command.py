"""`opwright lint` as users run it."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

from opwright_codegen.model_tools import read_model, used_ops
from opwright_codegen.registry import save_ops
from opwright_proto.op_def_pb2 import OpDef
from tests.support.linting import findings, registry, run_lint
from tests.support.models import (
    EVERY_MODEL,
    REFERENCE_MODELS,
    example_inputs,
    model_path,
)
from tests.support.paths import REFERENCE, needs_reference

CAST = """\
node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } } }
node {
  name: "y" op: "Cast" input: "x"
  attr { key: "SrcT" value { type: DT_FLOAT } }
  attr { key: "DstT" value { type: DT_HALF } }
  attr { key: "Truncate" value { b: false } }
}
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def older_runtime(folder, names, *, lacking):
    """Writes a registry of some of our ops, without the attrs in `lacking`."""
    ops = [OpDef() for _ in names]
    for op, name in zip(ops, names, strict=True):
        op.CopyFrom(registry().entries[name].op_def)
        for attr in [each for each in op.attr if each.name in lacking]:
            op.attr.remove(attr)
    save_ops(folder / "old.pbtxt", ops)


@pytest.fixture
def cast(tmp_path):
    older_runtime(tmp_path, ["Placeholder", "Cast"], lacking={"Truncate"})
    (tmp_path / "cast.pbtxt").write_text(CAST)
    return tmp_path / "cast.pbtxt"


def contents(folder):
    files = filter(lambda path: path.is_file(), folder.rglob("*"))
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_real_models_pass(name, tmp_path_factory):
    assert findings(read_model(model_path(name, tmp_path_factory))) == []


def test_text_report(cast):
    result = run_lint("cast.pbtxt", "--ops", "old.pbtxt")
    assert result.exit_code == 1
    assert result.stdout == (
        "cast.pbtxt:2: mendable: node 'y' (Cast): the runtime's op has no attr"
        " 'Truncate', which only holds its default [unknown-attr]\n\n"
        "Mendable attrs that the runtime lacks: Cast.Truncate (1)\n"
        "No faults, 1 mendable. To mend, add --fix OUT.\n"
    )


def test_json_report(cast):
    result = run_lint("cast.pbtxt", "--ops", "old.pbtxt", "--json", "--fix", "out")
    assert result.exit_code == 0
    report = json.loads(result.stdout)
    assert report["findings"][0].pop("message")
    assert report == {
        "model": "cast.pbtxt",
        "faults": 0,
        "mendable": 1,
        "fixed": "out",
        "findings": [
            {
                "severity": "mendable",
                "kind": "unknown-attr",
                "graph": 0,
                "function": None,
                "node": "y",
                "op": "Cast",
                "attr": "Truncate",
                "line": 2,
            }
        ],
    }


@needs_reference
def test_cast_for_tensorflow_1_4(cast):
    ops = REFERENCE / "ops-1.4.pbtxt"
    assert "1 mended" in run_lint(cast, "--ops", ops, "--fix", "out.pbtxt").stdout
    assert findings(read_model("out.pbtxt"), ops) == []
    assert cast.read_text() == CAST


def test_attr_that_is_not_the_default_stays(cast):
    cast.write_text(CAST.replace("false", "true"))
    result = run_lint(cast, "--ops", "old.pbtxt", "--fix", "out.pbtxt")
    assert result.exit_code == 1
    assert "its value is not the default" in result.stdout
    assert read_model("out.pbtxt").graphs == read_model(cast).graphs


@needs_reference
def test_what_tensorflow_1_14_lacks_for_keras_lstm():
    result = run_lint(
        REFERENCE_MODELS["keras_lstm"], "--ops", REFERENCE / "ops-1.14.pbtxt"
    )
    assert result.exit_code == 1
    assert result.stdout.splitlines()[-3:] == [
        "Ops that the runtime lacks: DisableCopyOnRead (21)",
        "Attrs that the runtime lacks: StatelessWhile.output_shapes (11),"
        " StatelessWhile.parallel_iterations (11)",
        "43 faults.",
    ]


def test_registry_is_the_projects_or_else_ours(cast, tmp_path):
    assert run_lint(cast).stdout == "No faults.\n"
    (tmp_path / "pyproject.toml").write_text('[tool.opwright]\nops = ["old.pbtxt"]')
    assert "1 mendable" in run_lint(cast).stdout


def test_note_does_not_fail(cast):
    cast.write_text('node { name: "n" op: "_Internal" }')
    result = run_lint(cast, "--ops", "old.pbtxt")
    assert (result.exit_code, "note: " in result.stdout) == (0, True)


def test_every_graph_and_signature_is_checked(cast):
    signature = 'signature_def { key: "s" value { outputs { value { name: "z:0" } } } }'
    cast.write_text(
        f"meta_graphs {{ graph_def {{ {CAST} }} {signature} }}\n"
        'meta_graphs { graph_def {\nnode { name: "n" op: "Nope" } } }'
    )
    found = findings(read_model(cast))
    assert [(x["kind"], x["graph"], x["line"]) for x in found] == [
        ("dangling-name", 0, 1),
        ("unknown-op", 1, 10),
    ]


def test_names_cannot_steer_the_terminal(cast):
    cast.write_text(CAST + r'node { name: "\033[2J\n" op: "\033[1m" input: "\r" }')
    lines = run_lint(cast, "--ops", "old.pbtxt").stdout_bytes.decode().split("\n")
    assert all(line.isprintable() for line in lines)
    assert r"node '\x1b[2J\n' ('\x1b[1m')" in lines[1]


def test_fixed_saved_model_loads_and_computes_the_same(tmp_path, tmp_path_factory):
    import tensorflow as tf
    from tensorflow.core.protobuf.saved_model_pb2 import SavedModel

    folder = tmp_path / "model"
    shutil.copytree(model_path("convolution", tmp_path_factory), folder)
    saved = SavedModel.FromString((folder / "saved_model.pb").read_bytes())
    expected = saved.SerializeToString()
    for function in saved.meta_graphs[0].graph_def.library.function:
        for node in function.node_def:
            if node.op == "MatMul":
                node.attr["grad_a"].b = False
    (folder / "saved_model.pb").write_bytes(saved.SerializeToString())
    older_runtime(tmp_path, sorted(used_ops(read_model(folder))), lacking={"grad_a"})
    before = contents(folder)

    assert run_lint(folder, "--ops", "old.pbtxt").exit_code == 1
    assert run_lint(folder, "--ops", "old.pbtxt", "--fix", "new/out").exit_code == 0
    assert run_lint("new/out", "--ops", "old.pbtxt").exit_code == 0

    assert contents(folder) == before
    after = contents(tmp_path / "new/out")
    assert before.keys() - after.keys() == {"fingerprint.pb"}
    assert SavedModel.FromString(after["saved_model.pb"]) == saved.FromString(expected)
    x = tf.constant(example_inputs("convolution")["x"])
    models = [tf.saved_model.load(path) for path in ("model", "new/out")]
    np.testing.assert_array_equal(
        *(model.signatures["serving_default"](x=x)["y"] for model in models)
    )


@pytest.mark.parametrize(
    "out", ["model", "model/saved_model.pbtxt", "model/fixed", "earlier", "link/fixed"]
)
def test_fix_replaces_nothing(out, cast, tmp_path):
    (tmp_path / "model").mkdir()
    text = f"meta_graphs {{ graph_def {{ {CAST} }} }}"
    (tmp_path / "model/saved_model.pbtxt").write_text(text)
    (tmp_path / "earlier").write_text("kept")
    (tmp_path / "link").symlink_to("model")
    before = contents(tmp_path)
    result = run_lint("model", "--ops", "old.pbtxt", "--fix", out)
    assert (result.exit_code, "error: the output" in result.stderr) == (1, True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("target", ["missing", "."])
def test_failed_copy_leaves_nothing(target, cast, tmp_path):
    (tmp_path / "model").mkdir()
    cast.rename(tmp_path / "model/saved_model.pbtxt")
    (tmp_path / "model/assets").symlink_to(target)
    result = run_lint("model", "--ops", "old.pbtxt", "--fix", "out")
    assert (result.exit_code, "assets: error" in result.stderr) == (1, True)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["model", "old.pbtxt"]


def test_tensorflow_is_not_imported(cast):
    command = [sys.executable, "-X", "importtime", "-m", "opwright_codegen", "lint"]
    result = subprocess.run([*command, cast], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "No faults.\n")
    assert " tensorflow\n" not in result.stderr


def test_package_of_only_the_ops_that_a_model_uses(tmp_path, tmp_path_factory):
    model = model_path("lookup", tmp_path_factory)
    options = ["--only-used-by", model, "--package", "few", "--out", ".", "--no-format"]
    subprocess.run(
        [sys.executable, "-m", "opwright_codegen", "generate", *options], check=True
    )
    script = """if True:
        import sys, few, opwright as ow
        assert all(few.op_class(name).OP_NAME == name for name in sys.argv[1:])
        assert few.Ops(ow.Graph()).placeholder(ow.String).dtype is ow.String
    """
    used = used_ops(read_model(model))
    subprocess.run([sys.executable, "-c", script, *used], check=True)
    wrappers = [x for x in contents(tmp_path / "few").values() if b"OP_NAME = " in x]
    assert "LookupTableFindV2" in used  # It is in a function's body.
    assert len(wrappers) == len(used)

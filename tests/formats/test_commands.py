"""`opwright inspect`, and what `lint` says of a model's files."""

import json
import shutil

import numpy as np
import pytest
import tensorflow as tf
from click.testing import CliRunner

import opwright as ow
from opwright_codegen import _bundled
from opwright_codegen.cli import main
from opwright_proto.saved_model_pb2 import SavedModel
from tests.support.linting import registry, run_lint
from tests.support.models import MODELS_WITH_WEIGHTS, model_path


def inspect(*arguments):
    arguments = ["inspect", *map(str, arguments)]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def facts(path, *flags):
    return json.loads(inspect(path, "--json", *flags).stdout)


@pytest.fixture
def model(tmp_path_factory, tmp_path):
    source = model_path("keras_embedding", tmp_path_factory)
    return shutil.copytree(source, tmp_path / "model")


def test_a_model_as_json(model):
    (graph,) = facts(model)["graphs"]
    assert graph["tags"] == ["serve"]
    assert graph["signatures"]["serving_default"]["inputs"] == {
        "x": {"tensor": "serving_default_x:0", "dtype": "string", "shape": [None, 1]}
    }
    theirs = tf.saved_model.load(str(model)).variables
    assert {
        name: (x["shape"], x["bytes"], x["trainable"])
        for name, x in graph["variables"].items()
    } == {v.name[:-2]: ([*v.shape], v.numpy().nbytes, v.trainable) for v in theirs}
    assert [*graph["assets"].values()] == [{"bytes": 15}]
    assert graph["ops"]["MatMul"] == 1
    assert graph["unknown_ops"] == graph["problems"] == []


@pytest.mark.parametrize("name", MODELS_WITH_WEIGHTS)
def test_a_real_model_fits_a_screen_and_has_sound_files(name, tmp_path_factory):
    path = model_path(name, tmp_path_factory)
    text = inspect(path).stdout
    assert len(text.splitlines()) <= 40
    assert "not stored" not in text and "Problem" not in text
    assert len(inspect(path, "--all").stdout) >= len(text)


def test_parts_of_composite_values_and_of_variables(tmp_path_factory):
    (graph,) = facts(model_path("composite", tmp_path_factory))["graphs"]
    assert [*graph["signatures"]["serving_default"]["outputs"]] == [
        *("sparse.indices", "sparse.values", "sparse.dense_shape"),
        *("words.values", "words.row_splits"),
    ]
    (graph,) = facts(model_path("partitioned", tmp_path_factory))["graphs"]
    assert [x["bytes"] for x in graph["variables"].values()] == [48, 36, 36]


def test_a_checkpoint(tmp_path):
    ow.write_checkpoint(tmp_path / "ck", {"w\x1b": np.zeros((2, 512), np.float16)})
    expected = {"w\x1b": {"dtype": "float16", "shape": [2, 512], "bytes": 2048}}
    assert facts(tmp_path / "ck")["tensors"] == expected
    assert r"w\x1b  float16[2, 512]  2.0 KiB" in inspect(tmp_path / "ck.index").stdout
    result = inspect(tmp_path)
    assert result.exit_code == 1 and f"did you mean {tmp_path}/ck?" in result.stderr


def test_ops_that_the_registry_lacks(tmp_path):
    (tmp_path / "g").write_text('node { name: "a" op: "Odd" } node { op: "NoOp" }')
    assert "the registry lacks: Odd\n" in inspect(tmp_path / "g").stdout
    (tmp_path / "ops.pbtxt").write_text('op { name: "Odd" }')
    (graph,) = facts(tmp_path / "g", "--ops", tmp_path / "ops.pbtxt")["graphs"]
    assert graph["unknown_ops"] == ["NoOp"]
    assert _bundled.op_names() == registry().entries.keys()


def reshape_a_weight(model):
    prefix = model / "variables/variables"
    weights = dict(ow.read_checkpoint(prefix))
    key = next(key for key in weights if weights[key].ndim == 2)
    ow.write_checkpoint(prefix, {**weights, key: weights[key].T})


def overwrite(pattern, data):
    return lambda model: next(model.glob(pattern)).write_bytes(data)


@pytest.mark.parametrize(
    ("damage", "kind", "cause"),
    [
        (lambda model: shutil.rmtree(model / "variables"), "bad-checkpoint", "missing"),
        (overwrite("variables/*.data*", b""), "bad-checkpoint", "truncated"),
        (overwrite("variables/*.data*", b"?" * 9999), "bad-checkpoint", "checksum"),
        (reshape_a_weight, "bad-weight", "but its variable Float32 of shape"),
        (lambda model: shutil.rmtree(model / "assets"), "bad-asset", "missing"),
        (overwrite("assets/*", b"version https://git-lfs.x"), "bad-asset", "LFS"),
    ],
)
def test_lint_fails_on_a_bad_file(damage, kind, cause, model):
    assert run_lint(model).exit_code == 0
    damage(model)
    result = run_lint(model, "--json")
    (found,) = (x for x in json.loads(result.stdout)["findings"] if "bad" in x["kind"])
    assert (result.exit_code, found["severity"], found["kind"]) == (1, "fault", kind)
    assert cause in found["message"]


def test_lint_fails_wherever_a_damaged_checkpoint_stops_tensorflow(model):
    data = next(model.glob("variables/*.data*"))
    content = data.read_bytes()
    data.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))  # In no weight.
    with pytest.raises(tf.errors.OpError, match="Checksum"):
        tf.saved_model.load(model)
    assert "[bad-checkpoint]\n\n1 fault." in run_lint(model).stdout


def test_lint_fails_on_a_signature_that_names_no_output_of_its_node(model):
    saved = SavedModel.FromString((model / "saved_model.pb").read_bytes())
    info, *_ = saved.meta_graphs[0].signature_def["serving_default"].outputs.values()
    info.name = f"{info.name.partition(':')[0]}:99"
    (model / "saved_model.pb").write_bytes(saved.SerializeToString())
    assert "[dangling-name]\n\n1 fault." in run_lint(model).stdout


def test_lint_mends_an_attr_that_changes_no_result(model, tmp_path):
    text = _bundled.TENSORFLOW_OPS.read_text()
    start = text.index('  attr { name: "debug_name"', text.index('"VarHandleOp"'))
    (old := tmp_path / "old.pbtxt").write_text(
        text[:start] + text[text.index("\n", start) :]
    )
    assert "changes no result" in run_lint(model, "--ops", old).stdout
    assert run_lint(model, "--ops", old, "--fix", tmp_path / "out").exit_code == 0
    assert run_lint(tmp_path / "out", "--ops", old, "--strict").exit_code == 0

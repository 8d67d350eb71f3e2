"""Real models, through the decompiler and back."""

import shutil
import subprocess
import sys

import black
import numpy as np
import pytest
import tensorflow as tf

from opwright_codegen.model_tools import read_model
from tests.support.checkers import mypy_flags
from tests.support.decompiling import assert_same_graph, decompile_to, rebuild
from tests.support.models import (
    EXPORTED_MODELS,
    REFERENCE_MODELS,
    SOME_MODELS,
    example_inputs,
    model_path,
    reference_marks,
)
from tests.support.paths import ROOT, needs_reference


@pytest.fixture(scope="module")
def module_of(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decompiled")

    def module(name):
        path = folder / f"{name}_model.py"
        if not path.exists():
            decompile_to(model_path(name, tmp_path_factory), path)
        return path

    return module


@pytest.mark.parametrize("name", SOME_MODELS)
def test_the_module_rebuilds_the_graph(name, module_of, tmp_path_factory):
    (original,) = read_model(model_path(name, tmp_path_factory)).graphs
    assert_same_graph(rebuild(module_of(name)), original)


@pytest.mark.parametrize(
    "names",
    [
        EXPORTED_MODELS,
        pytest.param(REFERENCE_MODELS, marks=[needs_reference, pytest.mark.sweep]),
    ],
    ids=["exported", "reference"],
)
def test_the_modules_pass_strict_type_checking(names, module_of, tmp_path):
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent"]
    command += [*mypy_flags(tmp_path), *map(module_of, names)]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


@pytest.mark.parametrize("name", ["control_flow", "dataset", "frozen_convolution"])
def test_black_leaves_the_module_alone(name, module_of):
    source = module_of(name).read_text()
    assert black.format_str(source, mode=black.Mode()) == source


def outputs_of(folder, signature, inputs):
    """By the loader that reads the graph itself, and not the Python objects."""
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        meta_graph = tf.compat.v1.saved_model.load(session, ["serve"], str(folder))
        called = meta_graph.signature_def[signature]
        return session.run(
            {key: info.name for key, info in called.outputs.items()},
            {called.inputs[key].name: value for key, value in inputs.items()},
        )


def frozen_outputs(graph_def, fetch, feeds):
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        theirs = tf.compat.v1.GraphDef.FromString(graph_def.SerializeToString())
        tf.import_graph_def(theirs, name="")
        return session.run(fetch, feeds)


def reference(name, signature, **inputs):
    return pytest.param(name, signature, inputs, marks=reference_marks(name), id=name)


@pytest.mark.parametrize(
    ("name", "signature", "inputs"),
    [
        *(
            pytest.param(name, "serving_default", example_inputs(name), id=name)
            for name in EXPORTED_MODELS
            if name != "frozen_convolution"
        ),
        reference("counter", "incr_counter"),
        reference("keras_lstm", "serving_default", input_1=example_inputs("lstm")["x"]),
        reference("guesslang", "serving_default", inputs=[b"def f(x): return x + 1"]),
    ],
)
def test_a_saved_model_gives_the_same_outputs(
    name, signature, inputs, module_of, tmp_path_factory, tmp_path
):
    source = model_path(name, tmp_path_factory)
    model = read_model(source).message
    model.meta_graphs[0].graph_def.CopyFrom(rebuild(module_of(name)))
    (tmp_path / "saved_model.pb").write_bytes(model.SerializeToString())
    (tmp_path / "variables").mkdir()
    for file in (source / "variables").iterdir():
        shutil.copyfile(file, tmp_path / "variables" / file.name)
    np.testing.assert_equal(
        outputs_of(tmp_path, signature, inputs), outputs_of(source, signature, inputs)
    )


def test_a_frozen_graph_gives_the_same_outputs(module_of, tmp_path_factory):
    name = "frozen_convolution"
    (original,) = read_model(model_path(name, tmp_path_factory)).graphs
    feeds = {"x:0": example_inputs(name)["x"]}
    assert module_of(name).with_suffix(".npz").exists()
    np.testing.assert_equal(
        frozen_outputs(rebuild(module_of(name)), "Identity:0", feeds),
        frozen_outputs(original, "Identity:0", feeds),
    )


@needs_reference
@pytest.mark.parametrize(
    ("name", "fetch", "shapes"),
    [
        ("mnist", "Wx_b/Softmax:0", {"x-input": [2, 784]}),
        ("lstm_v1", "time_distributed_1/Reshape_1:0", {"lstm_1_input": [1, 5, 3]}),
        ("kmeans", "Mean:0", {"Placeholder": [5, 784], "clusters": [25, 784]}),
    ],
)
def test_a_graph_with_fed_weights_gives_the_same_outputs(
    name, fetch, shapes, module_of
):
    (original,) = read_model(REFERENCE_MODELS[name]).graphs
    weights = {
        node.name: [dim.size for dim in node.attr["shape"].shape.dim]
        for node in original.node
        if node.op.startswith("Variable") and node.attr["dtype"].type == tf.float32
    }
    random = np.random.default_rng(0).random
    feeds = {f"{node}:0": random(shape) for node, shape in (weights | shapes).items()}
    expected = frozen_outputs(original, fetch, feeds)
    assert np.isfinite(expected).all()
    np.testing.assert_equal(
        frozen_outputs(rebuild(module_of(name)), fetch, feeds), expected
    )


def test_an_old_style_loop_survives_and_runs(tmp_path):
    tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            n = tf.compat.v1.placeholder(tf.int32, [], name="n")
            _, product = tf.while_loop(
                lambda i, _: i <= n,
                lambda i, p: (i + 1, tf.cond(i > 2, lambda: p * i, lambda: p)),
                (1, 1),
            )
    finally:
        tf.compat.v1.enable_control_flow_v2()
    original = graph.as_graph_def()
    (tmp_path / "loop.pb").write_bytes(original.SerializeToString())
    module = decompile_to(tmp_path / "loop.pb", tmp_path / "loop.py")
    assert module.read_text().count("exact.close_loop(") == 2
    assert_same_graph(rebuild(module), original)
    assert frozen_outputs(rebuild(module), product.name, {"n:0": 5}) == 3 * 4 * 5

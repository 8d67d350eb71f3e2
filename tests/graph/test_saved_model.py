"""Exported SavedModels, as TensorFlow's loaders read them."""

import os
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
import opwright_tf
from opwright_tf import Ops
from tests.support.models import example_inputs, model_path
from tests.support.saved import serving

EXPORT_WITHOUT_TENSORFLOW = """
import sys
sys.modules["tensorflow"] = None
import opwright as ow
from opwright_tf import Ops

graph = ow.Graph()
ops = Ops(graph)
x = ops.placeholder(ow.Int32, shape=[], name="x")
factor, calls = ops.variable(3), ops.variable(0)

def step(ops, n, count):
    is_odd = n % 2 > 0
    return ops.cond(is_odd, lambda _: factor.read() * n + 1, lambda _: n // 2), count + 1

_, steps = ops.while_loop(lambda _, n, count: n > 1, step, [x, 0])
outputs = {"steps": steps, "calls": calls.read(after=calls.assign_add(1))}
graph.export(sys.argv[1], {"serving_default": ow.Signature({"x": x}, outputs)})
"""


def serve(path, name="serving_default", **inputs):
    model = tf.saved_model.load(str(path))
    outputs = model.signatures[name](**{k: tf.constant(v) for k, v in inputs.items()})
    return {key: value.numpy().tolist() for key, value in outputs.items()}


def test_a_process_without_tensorflow_exports_a_working_model(tmp_path, capsys):
    from tensorflow.python.tools import saved_model_cli

    path = str(tmp_path / "model")
    subprocess.run([sys.executable, "-c", EXPORT_WITHOUT_TENSORFLOW, path], check=True)

    model = tf.saved_model.load(path)
    for calls, (x, steps) in enumerate([(27, 111), (6, 8)], 1):
        outputs = model.signatures["serving_default"](x=tf.constant(x))
        assert (outputs["steps"], outputs["calls"]) == (steps, calls)
    # What `saved_model_cli run` calls, without a second start of TensorFlow.
    saved_model_cli.run_saved_model_with_feed_dict(
        path, "serve", "serving_default", {"x": 27}, None, False
    )
    assert "steps:\n111\n" in capsys.readouterr().out


def test_models_loaded_side_by_side_keep_their_own_variables(tmp_path):
    for n in range(2):
        graph = ow.Graph()
        graph.export(tmp_path / str(n), serving(v=Ops(graph).variable(n).read()))
    models = [tf.saved_model.load(str(tmp_path / str(n))) for n in range(2)]
    assert [m.signatures["serving_default"]()["v"] for m in models] == [0, 1]


def test_variables_start_in_order_and_only_once(graph, tmp_path):
    ops = Ops(graph)
    variables = [ops.variable(1)]
    for _ in range(8):
        shared_read = variables[-1].read()
        variables.append(ops.variable(shared_read * 2))
    bumped = variables[-2].assign_add(1)
    bump = ow.Signature({}, {"v": variables[-2].read(after=bumped)})
    signatures = {
        "bump": bump,
        **serving(shared=shared_read, last=variables[-1].read()),
    }
    graph.export(tmp_path, signatures, values={variables[1]: 5})

    model = tf.saved_model.load(str(tmp_path))
    model.signatures["bump"]()
    outputs = model.signatures["serving_default"]()
    assert (outputs["shared"], outputs["last"]) == (5 * 2**6 + 1, 5 * 2**7)


def test_on_load_fills_a_table_after_the_variables(graph, tmp_path):
    ops = Ops(graph)
    table = ops.hash_table(ow.String, ow.Int32, shared_name="fruit")
    filled = ops.lookup_table_import(table, ["pear"], ops.variable([7]).read())
    found = ops.lookup_table_find(table, ["pear", "fig"], -1)
    graph.export(tmp_path, serving(found=found), on_load=filled)
    assert serve(tmp_path) == {"found": [7, -1]}


def test_our_export_loads_runs_and_is_extended(graph, tmp_path):
    graph.export(tmp_path, serving(v=Ops(graph).variable(4).read()))
    loaded = ow.Graph.load(tmp_path, opwright_tf)
    v = loaded.signature().outputs["v"]
    total = Ops(loaded).variable(v + 1).read()
    with ow.Session(loaded) as session:
        assert session.run(total) == 5
    loaded.export(tmp_path, {"total": ow.Signature({}, {"total": total})})
    assert (serve(tmp_path), serve(tmp_path, "total")) == ({"v": 4}, {"total": 5})


@pytest.mark.parametrize("name", ["convolution", "lookup"])
def test_tensorflows_export_is_extended_with_its_state(
    name, tmp_path_factory, tmp_path
):
    source, inputs = model_path(name, tmp_path_factory), example_inputs(name)
    graph = ow.Graph.load(source, opwright_tf)
    old = graph.signature()
    doubled = ow.Signature(old.inputs, {"y": old.outputs["y"] * 2})
    with pytest.warns(UserWarning, match="leaves out the model's Python objects"):
        graph.export(tmp_path / "model", {"doubled": doubled})

    expected = np.array(serve(source, **inputs)["y"])
    np.testing.assert_allclose(serve(tmp_path / "model", **inputs)["y"], expected)
    np.testing.assert_allclose(
        serve(tmp_path / "model", "doubled", **inputs)["y"], expected * 2
    )
    with pytest.raises(FileExistsError, match="opwright did not write"):
        graph.export(source, {"doubled": doubled})


def test_a_failed_export_leaves_the_earlier_one_whole(graph, tmp_path, monkeypatch):
    ops = Ops(graph)
    graph.export(tmp_path, serving(n=ops.constant(1)))
    (tmp_path / "notes.txt").write_text("mine")

    def disk_full(descriptor):
        raise OSError("no space left")

    with monkeypatch.context() as patch, pytest.raises(OSError, match="no space"):
        patch.setattr(os, "fsync", disk_full)
        graph.export(tmp_path, serving(n=ops.constant(2)))
    assert serve(tmp_path) == {"n": 1}

    graph.export(tmp_path, serving(n=ops.constant(3)))
    assert serve(tmp_path) == {"n": 3}
    assert sorted(os.listdir(tmp_path)) == ["notes.txt", "saved_model.pb"]


def test_mistakes_are_named_and_write_nothing(graph, tmp_path):
    ops, other = Ops(graph), Ops(ow.Graph())
    x, v = ops.placeholder(ow.Int32, name="x"), ops.variable([1, 2], name="v")
    good = serving(v=v.read())

    def refused(message, *args, **kwargs):
        with pytest.raises(ow.ArgumentError, match=message):
            graph.export(tmp_path / "model", *args, **kwargs)
        assert not os.listdir(tmp_path)

    refused("placeholder 'x', which is not among", serving(y=x + 1))
    refused("not in this graph", serving(y=other.constant(1)))
    refused("'v' must be an operand", serving(v=v))
    refused("at least one output", serving())
    refused("must map names to signatures", good["serving_default"])
    refused(r"shape \(2,\), but got one of \(3,\)", good, values={v: [1, 2, 3]})
    refused("cannot become Int32", good, values={v: [1.5, 2]})
    refused("not a variable of this graph", good, values={other.variable(1): 1})
    fed = serving(v=ops.variable(x).read())
    refused("runs when the model loads, but needs the placeholder 'x'", fed)

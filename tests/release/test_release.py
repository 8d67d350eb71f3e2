"""The files that releases wrote, against today's code.

Commit b351a3a made `format_1/`, and commit 49490fa `format_2/`. Never make them again.
"""

import runpy
import shutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
import opwright_tf
from opwright_tf import Ops
from tests.support.command import opwright

FORMAT_1 = Path(__file__).with_name("format_1")
FORMAT_2 = Path(__file__).with_name("format_2")


@pytest.fixture
def stored_package(monkeypatch):
    monkeypatch.syspath_prepend(FORMAT_1)
    monkeypatch.syspath_prepend(FORMAT_2)
    return import_module


def serve(graph, session):
    return session.run(graph.operand("y"), {graph.operand("x"): [1.0, 2.0]}).tolist()


@pytest.mark.parametrize("name", ["released_ops", "released_ops_2"])
def test_a_package_builds_and_runs(stored_package, name, graph):
    def program(ops, x):
        top = ops.nn.top_k(x, count=2, sorted=True)
        first, second = ops.with_control_dependencies(ops.no_op()).unpack(top.values, 2)
        return first - second, top.indices

    ops = stored_package(name).Ops(graph)
    x = ops.placeholder(ow.Float32, shape=[None])
    with ow.Session(graph) as session:
        from_graph = session.run(program(ops, x), {x: [1.0, 9.0, 3.0]})
    eager = program(stored_package(name).Ops(ow.Eager()), [1.0, 9.0, 3.0])
    for gap, indices in from_graph, eager:
        assert (np.asarray(gap), np.asarray(indices).tolist()) == (6, [1, 2])


def test_a_package_keeps_its_shape_rules(stored_package, graph):
    ops = stored_package("released_ops_2").Ops(graph)
    assert ops.pairs(ops.zeros([5, 6])).static_shape == (5, 3, 2)


def test_a_package_of_functions_runs(stored_package):
    with tf.Graph().as_default():
        assert stored_package("released_functions").no_op().type == "NoOp"


@pytest.mark.parametrize(
    ("folder", "flags"),
    [
        (FORMAT_1, ""),
        (FORMAT_2, ""),
        (FORMAT_2, "--package released_functions --target tensorflow"),
    ],
)
def test_a_package_passes_its_check_and_is_generated_over(folder, flags, tmp_path):
    project = shutil.copytree(folder, tmp_path / "project")
    for command in "check", "generate", "check":
        done = opwright(command, *flags.split(), cwd=project)
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_files_of_shapes_and_kernels_are_read():
    shown = opwright("show", "Pairs", cwd=FORMAT_2).stdout
    assert "n / 2" in shown
    assert "Runs on CPU" in shown


@pytest.mark.parametrize(
    ("folder", "expected"), [(FORMAT_1, [44, 108]), (FORMAT_2, [42, 46])]
)
def test_an_export_loads_and_is_exported_over(folder, expected, tmp_path):
    folder = shutil.copytree(folder / "model", tmp_path / "model")
    for _ in range(2):
        model = tf.saved_model.load(folder)
        theirs = model.signatures["serving_default"](x=tf.constant([1.0, 2.0]))
        assert theirs["y"].numpy().tolist() == expected
        graph = ow.Graph.load(folder, opwright_tf)
        with ow.Session(graph) as session:
            assert serve(graph, session) == expected
        graph.export(folder, {})


def test_the_checkpoints_are_read():
    arrays = ow.read_checkpoint(FORMAT_2 / "checkpoint/arrays")
    assert {key: array.tolist() for key, array in arrays.items()} == {
        "ids": [0, 1, 2],
        "words": [b"pear", b"fig"],
    }
    trained = FORMAT_2 / "checkpoint/trained"
    graph = ow.Graph.load(FORMAT_2 / "model", opwright_tf)
    with ow.Session(graph) as session:
        session.restore(trained)
        assert serve(graph, session) == [45, 54]
    bare = ow.Graph.load(FORMAT_2 / "graph.pbtxt", checkpoint=trained)
    assert bare.weights()["scale"].tolist() == [5, 7]


def test_the_decompiled_module_builds_its_graph(graph):
    runpy.run_path(str(FORMAT_1 / "decompiled.py"))["build"](Ops(graph))
    built = graph.to_graph_def()
    stored = ow.Graph.load(FORMAT_1 / "model").to_graph_def()

    def parts(graph_def):
        functions = graph_def.library.function
        return {n.name: (n.op, [*n.input], n.device) for n in graph_def.node}, {
            f.signature.name: (f.signature, len(f.node_def), f.ret) for f in functions
        }

    assert parts(built) == parts(stored)
    with ow.Session(graph) as session:
        session.run(graph.operation("on_load"))
        assert serve(graph, session) == [44, 108]


def test_a_decompiled_module_keeps_its_unnamed_resources_and_bad_shapes(graph):
    with pytest.warns(ow.ShapeWarning):
        runpy.run_path(str(FORMAT_2 / "decompiled.py"))["build"](Ops(graph))
    stored = ow.Graph.load(FORMAT_2 / "lenient.pbtxt")
    assert graph.to_graph_def() == stored.to_graph_def()

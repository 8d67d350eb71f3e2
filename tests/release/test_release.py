"""What the first release (commit b351a3a) wrote and offered, against today's code.

That release made every file in `format_1/` but the registry. Never make them again.
"""

import pickle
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
from tests.release.surface import surface
from tests.support.command import opwright

STORED = Path(__file__).with_name("format_1")


@pytest.fixture
def released_ops(monkeypatch):
    monkeypatch.syspath_prepend(STORED)
    return import_module("released_ops")


def test_the_package_builds_and_runs(released_ops, graph):
    def program(ops, x):
        top = ops.nn.top_k(x, count=2, sorted=True)
        first, second = ops.with_control_dependencies(ops.no_op()).unpack(top.values, 2)
        return first - second, top.indices

    ops = released_ops.Ops(graph)
    x = ops.placeholder(ow.Float32, shape=[None])
    with ow.Session(graph) as session:
        from_graph = session.run(program(ops, x), {x: [1.0, 9.0, 3.0]})
    eager = program(released_ops.Ops(ow.Eager()), [1.0, 9.0, 3.0])
    for gap, indices in from_graph, eager:
        assert (np.asarray(gap), np.asarray(indices).tolist()) == (6, [1, 2])


def test_the_package_passes_its_check_and_is_generated_over(tmp_path):
    project = shutil.copytree(STORED, tmp_path / "project")
    for command in "check", "generate", "check":
        done = opwright(command, cwd=project)
        assert done.returncode == 0, done.stdout + done.stderr


def test_the_export_loads_and_is_exported_over(tmp_path):
    folder = shutil.copytree(STORED / "model", tmp_path / "model")
    for _ in range(2):
        serve = tf.saved_model.load(folder).signatures["serving_default"]
        assert serve(x=tf.constant([1.0, 2.0]))["y"].numpy().tolist() == [44, 108]
        graph = ow.Graph.load(folder, opwright_tf)
        signature = graph.signature()
        with ow.Session(graph) as session:
            y = session.run(signature.outputs["y"], {signature.inputs["x"]: [1.0, 2.0]})
        assert y.tolist() == [44, 108]
        graph.export(folder, {})


def test_the_decompiled_module_builds_its_graph(graph):
    runpy.run_path(str(STORED / "decompiled.py"))["build"](Ops(graph))
    built = graph.to_graph_def()
    stored = ow.Graph.load(STORED / "model").to_graph_def()

    def parts(graph_def):
        functions = graph_def.library.function
        return {n.name: (n.op, [*n.input], n.device) for n in graph_def.node}, {
            f.signature.name: (f.signature, len(f.node_def), f.ret) for f in functions
        }

    assert parts(built) == parts(stored)
    with ow.Session(graph) as session:
        session.run(graph.operation("on_load"))
        y = session.run(graph.operand("y"), {graph.operand("x"): [1.0, 2.0]})
    assert y.tolist() == [44, 108]


def test_pickled_options_load(released_ops, graph):
    options = pickle.loads((STORED / "options.pickle").read_bytes())
    for each in options, pickle.loads(pickle.dumps(options)):
        attrs = released_ops.Ops(graph).configured(each).attrs
        assert attrs.kind is ow.Int64
        assert attrs.sizes is ow.UNKNOWN_RANK
        assert attrs.fill.tolist() == [1.5, 2.5]


def test_a_loop_keeps_the_names_of_its_outputs(ops, graph):
    limit = ops.constant(3, name="limit")

    def loop(ops):
        step = lambda _, n, y: (n + 1, y * 2)  # noqa: E731
        return ops.while_loop(lambda _, n, y: n < limit, step, (0, 1.0))

    named = ops.with_sub_scope("layer").with_name("loop")
    results = [*loop(named), *loop(named), *loop(ops)]
    assert [result.name for result in results] == [
        "layer/loop:0",
        "layer/loop:1",
        "layer/loop_1:0",
        "layer/loop_1:1",
        "StatelessWhile:0",
        "StatelessWhile:1",
    ]
    with ow.Session(graph) as session:
        assert session.run(graph.operation("layer/loop").outputs) == [3, 8, 3]


def test_every_public_name_keeps_its_parameters():
    def in_order(names):
        return [name.rstrip("=") for name in names if not name.startswith((":", "*"))]

    now, broken = surface(), []
    for line in (STORED / "surface.txt").read_text().splitlines():
        path, *before = line.split()
        after = now.get(path)
        if after is None or not (
            in_order(after)[: len(in_order(before))] == in_order(before)
            and all(name in after or f"{name}=" in after for name in before)
            and all(x in before or x[0] == "*" or x[-1] == "=" for x in after)
        ):
            broken.append((path, before, after))
    assert not broken

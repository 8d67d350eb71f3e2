"""A damaged model is edited, or refused with a `ValueError` that says where it is damaged."""

import random
import re
import shutil
import warnings
from contextlib import suppress

import pytest

import opwright as ow
from opwright_proto.saved_model_pb2 import SavedModel
from opwright_tf import Ops
from tests.models.test_edit import load, opwright
from tests.support import mutations
from tests.support.models import model_path

MODELS = [
    "control_flow",
    "keras_recurrent",
    "keras_embedding",
    "partitioned",
    "mutable_table",
]


def copied(graph):
    signature = graph.signature()
    ops = Ops(ow.Graph(strict=False))
    given = {x: ops.placeholder(x.dtype) for x in signature.inputs.values()}
    return graph.copy_into(ops, given, signature.outputs.values())


def replaced(graph):
    inputs = graph.signature().inputs.values()
    return graph.replace({x: Ops(graph).placeholder(x.dtype) for x in inputs})


EDITS = [
    ow.Graph.freeze,
    ow.Graph.inline,
    lambda graph: graph.inline().freeze().to_graph_def(),
    lambda graph: graph.prune(signatures=["serving_default"]).freeze().to_graph_def(),
    lambda graph: [*graph.variables.values(), *graph.functions.values()],
    copied,
    replaced,
]


def damage(graph_def, rng):
    functions = graph_def.library.function
    function = rng.choice([None, *functions]) if rng.random() < 0.6 else None
    nodes = graph_def.node if function is None else function.node_def
    with suppress(IndexError):
        kind = rng.random()
        if kind < 0.1:
            del nodes[rng.randrange(len(nodes) or 1)]
        elif kind < 0.2 and function is not None:
            signature = function.signature
            args = rng.choice([signature.input_arg, signature.output_arg])
            rng.choice(
                [
                    lambda: args and args.pop(),
                    function.ret.clear,
                    lambda: functions.remove(function),
                ]
            )()
        else:
            rng.choice(mutations.MUTATIONS)(rng, rng.choice(nodes), nodes)


def check(name, seeds, tmp_path_factory, folder):
    shutil.copytree(model_path(name, tmp_path_factory), folder := folder / "model")
    original, refused = (folder / "saved_model.pb").read_bytes(), 0
    for seed in seeds:
        model = SavedModel.FromString(original)
        damage(graph_def := model.meta_graphs[0].graph_def, random.Random(seed))
        (folder / "saved_model.pb").write_bytes(model.SerializeToString())
        functions = graph_def.library.function
        names = {
            node.name
            for nodes in (graph_def.node, *(f.node_def for f in functions))
            for node in nodes
        }
        for edit in EDITS:
            try:
                with warnings.catch_warnings(action="ignore"):
                    edit(load(folder))
            except ValueError as error:
                refused += 1
                quoted = re.findall(r"'([^']*)'", str(error))
                says_where = re.search(
                    "[Ff]unction |names the node|init op|variables.index|own saver",
                    str(error),
                )
                assert says_where or any(
                    x.rpartition("/")[2] in names or x in names or "/" in x
                    for x in quoted
                ), (seed, error)
    assert refused


@pytest.mark.parametrize("name", MODELS)
def test_random_damage(name, tmp_path_factory, tmp_path):
    check(name, range(8), tmp_path_factory, tmp_path)


@pytest.mark.sweep
@pytest.mark.parametrize("name", MODELS)
def test_much_more_random_damage(name, tmp_path_factory, tmp_path):
    check(name, range(8, 320), tmp_path_factory, tmp_path)


def test_a_branch_without_its_dtypes_is_named(graph, ops, tmp_path):
    v = ops.variable(1.0)
    y = ops.with_name("choice").cond(
        ops.placeholder(ow.Bool, name="p"), lambda _: v.read(), lambda _: -v.read()
    )
    signature = ow.Signature({"p": graph.operand("p")}, {"y": y})
    graph.export(tmp_path, {"serving_default": signature}, weights="checkpoint")
    model = SavedModel.FromString((file := tmp_path / "saved_model.pb").read_bytes())
    del next(x for x in model.meta_graphs[0].graph_def.node if x.op == "If").attr["Tin"]
    file.write_bytes(model.SerializeToString())
    with pytest.raises(
        ValueError, match=r"Node 'choice' \(If\): it lacks the attr 'Tin'"
    ):
        load(tmp_path).freeze()
    status, output = opwright("freeze", tmp_path, "-o", tmp_path / "out.pb")
    assert status == 1 and "Node 'choice'" in output

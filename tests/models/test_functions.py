"""The saved functions of a TensorFlow 2 model, called as TensorFlow's own loader would."""

import copy
import json

import numpy as np
import pytest
import tensorflow as tf
from tensorflow.compiler.tf2xla.python import xla

import opwright as ow
import opwright_grad as grad
from opwright_tf import Ops
from tests.models.test_edit import load, opwright, run
from tests.support.loaders import LOADERS, served
from tests.support.models import REFERENCE_MODELS, example_call
from tests.support.paths import needs_reference

pytestmark = pytest.mark.filterwarnings("ignore:The export leaves out")


class Encoder(tf.Module):
    def __init__(self, words):
        self.rows = tf.Variable([[1.0], [2.0], [3.0]])
        lines = tf.lookup.TextFileInitializer(words, tf.string, -2, tf.int64, -1)
        self.ids = tf.lookup.StaticHashTable(lines, 2)
        self.counts = tf.lookup.experimental.MutableHashTable(tf.string, tf.float32, 0)
        self.counts.insert("pear", 10.0)
        self.file = tf.saved_model.Asset(words)

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def embed(self, words):
        rows = tf.gather(self.rows, self.ids.lookup(words))[:, 0]
        return {
            "rows": rows,
            "more": (self.counts.lookup(words), tf.io.read_file(self.file)),
        }


class Model(tf.Module):
    def __init__(self, words):
        # Variables with no name all have the same one.
        self.w, self.b, self.offset = (
            tf.Variable(2.0),
            tf.Variable(5.0),
            tf.constant([0.5, 0.25]),
        )
        self.encoder = Encoder(words)

    @tf.function(autograph=False)
    def __call__(self, x, training=False):
        return x * self.w + (self.offset if training else self.b)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    folder = tmp_path_factory.mktemp("callable")
    (folder / "words.txt").write_text("fig\npear\n")
    model = Model(str(folder / "words.txt"))
    for training in False, True:
        model.__call__.get_concrete_function(tf.TensorSpec([None, 2]), training)
    tf.saved_model.save(model, folder / "model", signatures={})
    return folder / "model"


def test_inspect_lists_them(path):
    traces = [f"__call__(x: float32[?, 2], training={x})" for x in (False, True)]
    status, output = opwright("inspect", path)
    assert status == 0 and "\n  ".join(["Saved functions: 2", *traces]) in output
    (facts,) = json.loads(opwright("inspect", path, "--json")[1])["graphs"]
    assert facts["saved_functions"] == {
        "__call__": traces,
        "encoder.embed": ["encoder.embed(words: string[?])"],
    }
    assert [*map(repr, load(path).functions["__call__"])] == [
        f"<Function {x}>" for x in traces
    ]


@pytest.mark.parametrize("edit", [lambda g: g, ow.Graph.inline, copy.deepcopy])
def test_they_give_tensorflows_results(path, edit):
    graph, theirs = edit(load(path)), tf.saved_model.load(path)
    ops, x, words = Ops(graph), [[1.0, 2.0]], ["pear", "plum"]
    assert not graph.signatures and [*graph.functions] == ["__call__", "encoder.embed"]
    found = run(graph, [ops.call(f, x) for f in graph.functions["__call__"]])
    assert found == [
        theirs(tf.constant(x), each).numpy().tolist() for each in (False, True)
    ]
    ours, expected = ops.call(
        *graph.functions["encoder.embed"], words
    ), theirs.encoder.embed(words)
    tf.nest.assert_same_structure(
        tf.nest.map_structure(id, expected), {"rows": 0, "more": (0, 0)}
    )
    assert run(graph, [*ours["more"], ours["rows"]]) == [
        np.asarray(each).tolist() for each in (*expected["more"], expected["rows"])
    ]


def test_one_is_trained_inlined_and_served(path, tmp_path):
    ops = Ops(graph := load(path))
    x = ops.placeholder(ow.Float32, shape=[None, 2])
    y = ops.call(graph.functions["__call__"][0], x)
    variables = [
        v for v in graph.variables.values() if graph.weights()[v.name].ndim == 0
    ]
    assert sorted(run(graph, grad.gradients(ops, y, variables), {x: [[3, 4]]})) == [
        2,
        7,
    ]
    signatures = {"serving_default": ow.Signature({"x": x}, {"y": y})}
    graph.export(tmp_path, signatures)
    for loader in LOADERS:
        assert served(loader, tmp_path, x=np.float32([[3, 4]]))["y"].tolist() == [
            [11, 13]
        ]
    frozen = graph.prune(y).inline().freeze()
    assert not frozen.functions and run(frozen, [y], {x: [[3, 4]]}) == [[[11, 13]]]


def test_an_argument_is_held_to_the_traced_shape(path):
    ops = Ops(graph := load(path))
    function = graph.functions["__call__"][0]
    with pytest.raises(
        ow.ArgumentError, match=r"shape \[1\].*traced for __call__\(x: float32\[\?, 2\]"
    ):
        ops.call(function, [1.0])
    y = ops.call(function, x := ops.placeholder(ow.Float32))
    with pytest.raises(tf.errors.InvalidArgumentError, match="not compatible"):
        run(graph, [y], {x: [1.0]})
    with pytest.raises(KeyError, match="no function 'call'"):
        graph.functions["call"]


def test_a_replaced_variable_is_the_one_that_they_capture(path):
    graph = load(path)
    (old,) = (v for k, v in graph.variables.items() if graph.weights()[k].tolist() == 5)
    edited = graph.replace({old.handle: Ops(graph).variable(100.0).handle})
    y = Ops(edited).call(edited.functions["__call__"][0], [[1.0, 2.0]])
    assert run(edited, [y]) == [[[102, 104]]]


def test_a_compiled_one_stays_compiled(tmp_path):
    module = tf.Module()
    # Only XLA has a kernel for this op.
    module.sort = tf.function(
        lambda x: xla.sort(x), [tf.TensorSpec([3])], jit_compile=True
    )
    tf.saved_model.save(module, tmp_path)
    graph = load(tmp_path)
    y = Ops(graph).call(*graph.functions["sort"], [3.0, 1.0, 2.0])
    assert run(graph, [y]) == run(graph.inline(), [y]) == [[1, 2, 3]]


@needs_reference
def test_those_of_an_older_keras_model():
    graph, (_, inputs) = load(REFERENCE_MODELS["keras_lstm"]), example_call(
        "keras_lstm"
    )
    (x,), (y,) = graph.signature().inputs.values(), graph.signature().outputs.values()
    function = next(
        f for f in graph.functions["__call__"] if "training=False" in repr(f)
    )
    called, expected = run(
        graph, [Ops(graph).call(function, x), y], {x: inputs["input_1"]}
    )
    np.testing.assert_allclose(called, expected, 1e-5)
    assert all(graph.functions.values())

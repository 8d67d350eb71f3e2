"""A graph operand's `repr` shows its shape."""

import pytest

import opwright as ow
from opwright._ir import _facts
from opwright_tf import Ops

pytestmark = pytest.mark.filterwarnings("error")


def loaded(graph):
    return ow.Graph.from_graph_def(graph.to_graph_def())


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ([], "shape ()"),
        ([3], "shape (3,)"),
        ([None, 3], "shape (None, 3)"),
        (ow.UNKNOWN_RANK, "unknown rank"),
    ],
)
def test_a_built_and_a_loaded_operand_show_what_is_known(shape, expected):
    graph = ow.Graph()
    ops = Ops(graph)
    y = ops.math.neg(ops.placeholder(ow.Float32, shape=shape), name="y")
    assert repr(y) == f"<Operand[Float32] 'y:0' from Neg, {expected}>"
    assert repr(loaded(graph).operand("y:0")) == repr(y)


def test_an_operand_of_a_function_shows_its_shape():
    seen = []

    def body(ops, x):
        seen.append(repr(x))
        return x

    Ops(ow.Graph()).function(body, [ow.Float32], input_shapes=[[None, 3]])
    assert seen[0].endswith(", shape (None, 3)>")


def test_a_loaded_node_whose_shapes_do_not_fit_neither_raises_nor_warns():
    graph = ow.Graph(strict=False)
    ops = Ops(graph)
    with pytest.warns(ow.ShapeWarning):
        ops.math.add(ops.zeros([2]), ops.zeros([3]), name="sum")
    assert repr(loaded(graph).operand("sum:0")).endswith("unknown rank>")


def test_a_message_shows_the_name_and_the_shape_whole():
    ops = Ops(ow.Graph())
    x = ops.placeholder(ow.Float32, shape=[None, 224, 224, 3], name="input_images")
    with pytest.raises(ow.ArgumentError, match="must be a list") as error:
        ops.concat(x, 0)
    assert repr(x) in str(error.value)


def test_a_failure_of_inference_leaves_the_shape_out(monkeypatch):
    x = Ops(ow.Graph()).placeholder(ow.Float32, name="x")
    monkeypatch.setattr(_facts, "fact_of", lambda operand: 1 / 0)
    assert repr(x) == "<Operand[Float32] 'x:0' from Placeholder>"

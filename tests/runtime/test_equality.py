"""`==` compares elements or is refused, and a tensor is one key."""

import operator
import weakref

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import opwright as ow
import opwright_tf
from opwright._ir._results import op_class_for
from opwright_tf import Ops
from opwright_tf.math import Add
from tests.support.environments import LOCAL

BOTH = pytest.mark.parametrize("compare", [operator.eq, operator.ne])


@pytest.fixture
def eager():
    return Ops(ow.Eager())


@pytest.mark.parametrize("run", LOCAL)
def test_a_branch_and_a_mask_follow_the_elements(run):
    def program(ops):
        n, ids = ops.constant(4), ops.constant([3, 0, 5])
        return [
            ops.cond(n % 2 == 0, lambda _: n // 2, lambda _: 3 * n + 1),
            ops.constant([1.0, 2.0, 3.0]) * ops.cast(ids != 0, ow.Float32),
            ops.while_loop(lambda _, i: i != n, lambda _, i: i + 1, 0),
            ops.constant(["a", "b"]) == "b",
        ]

    assert run(program) == [2, [1, 0, 3], 4, [False, True]]


@BOTH
@given(data=st.data(), dtype=st.sampled_from([bool, "int8", "float32", "complex64"]))
def test_every_spelling_gives_numpys_answer(compare, data, dtype):
    ops = Ops(ow.Eager())
    a, b = (data.draw(arrays(dtype, shape)) for shape in ((2, 3), (3,)))
    x, y = ops.constant(a), ops.constant(b)
    pairs = [(x, y), (x, b), (a, y), (x, b.tolist()), (a.tolist(), y)]
    for left, right in *pairs, (x, tf.constant(b)), (tf.constant(a), y):
        np.testing.assert_array_equal(compare(left, right), compare(a, b), strict=True)
    for scalar in b[0], b[0].item():
        np.testing.assert_array_equal(compare(scalar, x), compare(scalar, a))
    np.testing.assert_array_equal(compare(x, x), compare(a, a))  # NaN is not itself.


@BOTH
def test_what_cannot_be_compared_is_refused_and_adds_nothing(graph, ops, compare):
    x, v = ops.constant([1, 2]), ops.variable(1)
    elsewhere = Ops(ow.Graph()).constant(1)
    subjects = [v, v.handle, v.assign_add(1), ops.nn.top_k(x, 1), ops.unstack(x, 2)]
    pairs = [(a, b) for a in subjects for b in (0, [1, 2], (1, 2), np.ones(2), x)]
    pairs += [(x, b) for b in (1.5, "a", True, elsewhere, ops.constant(1.0))]
    before = graph.operations
    for a, b in pairs:
        for sides in (a, b), (b, a):
            if not isinstance(sides[0], np.ndarray):
                with pytest.raises(ow.ArgumentError):
                    compare(*sides)
    assert graph.operations == before


@BOTH
def test_two_variables_tell_python_if_they_are_one_and_tell_no_op(eager, compare):
    v, w = eager.variable(1), eager.variable(1)
    assert [w, v].index(v) == 1 and v not in [w]
    assert weakref.WeakKeyDictionary({v: 1, w: 2})[w] == 2
    read = tf.function(lambda variable: variable.read())
    assert read(v) == read(w) == 1
    with pytest.raises(ow.ArgumentError, match=r"Compare their `read\(\)`"):
        eager.cond(compare(v, w), lambda _: None, lambda _: None)
    with pytest.raises(TypeError, match="neither true nor false"):
        bool(v)


def test_none_and_other_objects_are_no_tensors(ops):
    x = ops.constant(1)
    for subject in x, x.op, ops.variable(1), ops.nn.top_k([1], 1):
        assert subject not in [None, object(), ...]
        assert subject != None  # noqa: E711


def test_a_look_up_adds_no_node(graph, ops):
    operands = [ops.constant(n) + 1 for n in range(2000)]
    top = ops.nn.top_k([1, 2], 1)
    signatures = [ow.Signature({}, {"y": y}) for y in (*operands[:2], operands[0])]
    before = graph.operations
    numbers = {x: n for n, x in enumerate(operands)}
    for n, x in enumerate(operands):
        assert numbers[x.op.expect(Add)] == numbers[graph.operand(x.name)] == n
    assert top.values not in numbers
    assert {top: 1}[top.op.expect(type(top))] == 1 and top != top[::-1]
    assert signatures[0] == signatures[2] != signatures[1]
    assert graph.operations == before


def test_an_operand_keeps_every_class_that_it_was_viewed_as(graph, ops):
    ops.constant(1) + 1
    y = ow.Graph.from_graph_def(graph.to_graph_def(), opwright_tf).operand("AddV2")
    of_another_package = op_class_for(Add._spec)
    assert y.op.expect(Add) is y.op.expect(of_another_package) is y
    assert isinstance(y, Add) and isinstance(y, of_another_package) and y.z is y


def test_a_search_of_a_list_says_what_to_use(ops):
    x, y = ops.constant(1), ops.constant(2)
    with pytest.raises(TypeError, match="use `is` or a set"):
        [x, y].index(y)


def test_a_computed_scalar_is_a_python_number(eager):
    loss, count = eager.constant(0.5) / 4, eager.constant(3) + 4
    assert (float(loss), int(count), complex(loss)) == (0.125, 7, 0.125)
    assert f"{loss:.2f} {count:03d} {loss}" == f"0.12 007 {loss!r}"
    assert float(eager.constant(1.5, ow.BFloat16)) == 1.5
    assert int(eager.constant(2**63 + 1, ow.UInt64)) == 2**63 + 1
    assert int(eager.constant(5, ow.QInt8)) == 5


def test_other_operands_say_why_they_are_no_number(ops, eager):
    for x, cause in [
        (ops.constant(1.0), "is in a graph"),
        (eager.constant([1.0, 2.0]), "no single number"),
        (eager.constant("1"), "no single number"),
    ]:
        for convert in float, int, "{:.1f}".format:
            with pytest.raises(TypeError, match=cause):
                convert(x)
    with pytest.raises(TypeError, match="part of a trace"):
        tf.function(lambda: f"{eager.constant(1.0) + 1:.1f}")()

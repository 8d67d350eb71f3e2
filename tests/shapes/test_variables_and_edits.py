"""Shapes through variables and iterators, and after a graph is edited."""

import numpy as np
import pytest

import opwright as ow
from opwright_tf import Ops


@pytest.fixture
def graph():
    return ow.Graph(strict=True)


def test_a_value_must_fit_a_variables_declared_shape(graph, ops):
    with pytest.raises(ow.ArgumentError, match=r"'v'.* shape \[2\], but .* has \[3\]"):
        ops.variable([1.0, 2.0, 3.0], shape=[2], name="v")
    assert graph.operations == ()
    rows = ops.variable([[1.0, 2.0]], shape=[None, 2])
    rows.assign(ops.zeros([5, 2]))
    assert rows.read().static_shape == (None, 2)
    with pytest.raises(ow.ArgumentError, match=r"\[\?, 2\], but the value has \[3\]"):
        rows.assign(ops.zeros([3]))
    with pytest.raises(ow.ArgumentError, match=r"holds a value of the shape \[\?, 2\]"):
        rows.assign_add(ops.zeros([3]))


def test_the_two_ways_round_a_static_shape_stay_legal(graph, ops):
    sizes = ops.constant([2, 3])
    zeros = ops.zeros(sizes)
    variable = ops.variable([1.0, 2.0])
    anything = ops.placeholder(ow.Float32)
    value = variable.read(after=ops.assign_variable_op(variable.handle, anything))
    assert (zeros.static_shape, value.static_shape) == ((2, 3), (2,))
    with ow.Session(graph) as session:
        assert session.run(zeros, {sizes: [1, 1]}).shape == (1, 1)
        assert session.run(value, {anything: [1.0, 2.0, 3.0]}).shape == (3,)


def test_an_iterator_gives_its_declared_shapes(ops):
    types, shapes = [ow.Float32], [[None, 3]]
    iterator = ops.data.anonymous_iterator(types, shapes)
    (batch,) = ops.data.iterator_get_next(iterator, types, shapes)
    assert batch.static_shape == (None, 3)


def branch_and_loop(ops, x):
    chosen = ops.cond(ops.size(x) > 0, lambda _: -x, lambda _: x + 1.0)
    _, looped = ops.while_loop(
        lambda _, n, y: n < 2, lambda _, n, y: (n + 1, y * 2.0), (0, chosen)
    )
    return looped


def test_control_flow_forgets_shapes_that_an_edit_undoes(graph, ops):
    x = ops.placeholder(ow.Float32, shape=[2], name="x")
    other = ops.placeholder(ow.Float32, shape=[None], name="other")
    y = branch_and_loop(ops, x)
    call = ops.call(ops.function(lambda o: branch_and_loop(o, x)))
    assert y.static_shape == call.static_shape == (2,)

    replaced = graph.replace({x: other})
    target = Ops(copied := ow.Graph())
    new = target.placeholder(ow.Float32, shape=[None], name="other")
    copies = graph.copy_into(target, {x: new}, [y, call])
    for edited, outputs in (
        (replaced, [replaced.operand(y.name), replaced.operand(call.name)]),
        (copied, copies),
    ):
        assert [output.static_shape for output in outputs] == [(None,)] * 2
        sizes = [Ops(edited).shape(output) for output in outputs]
        with ow.Session(edited) as session:
            found = session.run(sizes, {edited.operand("other"): np.zeros(5, "f")})
        assert [size.tolist() for size in found] == [[5], [5]]

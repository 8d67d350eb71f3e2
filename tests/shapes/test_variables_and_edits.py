"""Shapes through variables and iterators, and after a graph is edited."""

import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
import opwright_tf
from opwright_tf import Ops
from tests.support.environments import LOCAL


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


@pytest.mark.parametrize("run", LOCAL)
@pytest.mark.parametrize(
    "write",
    [
        lambda ops, v, value: v.assign(value),
        lambda ops, v, value: ops.assign_variable_op(v.handle, value),
    ],
    ids=["method", "raw"],
)
def test_no_assignment_goes_round_a_declared_shape(run, write):
    def program(value):
        def build(ops):
            outer = Ops(getattr(ops.scope.environment, "_outer", ops.scope))
            v = outer.variable([[1.0, 2.0]], shape=[None, 2])
            unknown = ops.placeholder_with_default(value, ow.UNKNOWN_RANK)
            return [v.read(after=write(ops, v, unknown))]

        return build

    assert run(program([[3.0, 4.0], [5.0, 6.0]])) == [[[3, 4], [5, 6]]]
    with pytest.raises(
        (tf.errors.InvalidArgumentError, ow.ArgumentError), match="hape"
    ):
        run(program([1.0, 2.0, 3.0]))


def test_a_raw_assignment_of_a_known_shape_is_checked_at_the_call(graph, ops):
    variable = ops.variable([1.0, 2.0], name="v")
    before = len(graph.operations)
    with pytest.raises(ow.ArgumentError, match=r"'v'.* shape \[2\], but .* has \[3\]"):
        ops.assign_variable_op(variable.handle, [1.0, 2.0, 3.0])
    ops.assign_variable_op(variable.handle, [3.0, 4.0], name="write")
    assert [op.name for op in graph.operations[before:]] == ["write/value", "write"]


def test_an_initial_value_is_held_to_the_declared_shape(graph, ops):
    anything = ops.placeholder(ow.Float32)
    value = ops.variable(anything, shape=[2]).read()
    with ow.Session(graph) as session, pytest.raises(tf.errors.InvalidArgumentError):
        session.run(value, {anything: [1.0, 2.0, 3.0]})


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


@pytest.mark.parametrize("known", [[None, 3], ow.UNKNOWN_RANK])
def test_a_replacement_must_fit_the_nodes_after_it(graph, ops, known):
    x = ops.placeholder(ow.Float32, shape=known)
    ops.linalg.mat_mul(-x, ops.zeros([3, 2]), name="product")
    assert graph.replace({x: ops.zeros([5, 3])}).operand("product").shape == (5, 2)
    with pytest.raises(ow.ArgumentError, match=r"'product'.*inner sizes 4 and 3"):
        graph.replace({x: ops.zeros([5, 4])})


def test_a_replacement_is_not_blamed_for_a_mistake_that_was_there():
    ops = Ops(graph := ow.Graph(strict=False))
    x = ops.placeholder(ow.Float32, shape=[None, 3], name="x")
    with pytest.warns(ow.ShapeWarning):
        ops.linalg.mat_mul(x, ops.zeros([4, 2]), name="product")
    other = ops.zeros([5, 3], name="other")
    loaded = ow.Graph.from_graph_def(graph.to_graph_def(), opwright_tf)
    edited = loaded.replace({loaded.operand(x.name): loaded.operand(other.name)})
    assert edited.operation("product").inputs.a.name == other.name


def test_shapes_that_followed_from_a_replaced_constant_go(graph, ops):
    sizes = ops.constant([2, 3])
    flag = ops.placeholder(ow.Bool, shape=[], name="flag")
    y = ops.cond(flag, lambda ops: ops.zeros(sizes), lambda ops: ops.ones(sizes))
    measured = ops.shape(y)
    edited = graph.replace({sizes: ops.constant([4, 1])})
    with ow.Session(edited) as session:
        fed = {edited.operand("flag"): True}
        assert session.run(edited.operand(measured.name), fed).tolist() == [4, 1]

import keras
import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
import opwright_grad as grad
from opwright_tf import Ops

START = np.array([1.0, -2.0, 0.5])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {}),
        ("SGD", {"momentum": 0.75}),
        ("Adam", {}),
        ("Adam", {"beta_1": 0.5, "beta_2": 0.75, "epsilon": 0.125}),
    ],
)
def test_steps_are_those_of_keras(ops, graph, name, options, dtype):
    theirs = tf.Variable(START.astype(dtype))
    optimizer = getattr(keras.optimizers, name)(0.125, **options)
    ours = ops.variable(START.astype(dtype))
    loss = ops.math.cosh(ours.read())
    step = getattr(grad, name)(ops, [ours], 0.125, **options).minimize(ops, loss)
    with ow.Session(graph) as session:
        for _ in range(4):
            before, _ = session.run([loss, step])
            np.testing.assert_allclose(before, tf.cosh(theirs), rtol=1e-5)
            optimizer.apply([tf.sinh(theirs)], [theirs])


def test_no_variable_changes_before_every_gradient_has_read_it(ops, graph):
    a, b = ops.variable(2.0), ops.variable(3.0)
    slow = ops.while_loop(lambda _, n: n < 2000, lambda _, n: n + 1, 0)
    step = grad.SGD(ops, [a, b], 1).apply(ops, [b.read(), a.read(after=slow)])
    with ow.Session(graph) as session:
        session.run(step)
        assert session.run([a.read(), b.read()]) == [-1, 1]


def test_the_state_is_in_variables_that_are_not_trainable(ops, graph):
    v = ops.with_device("/device:CPU:0").variable([1.0, 2.0], shape=[None], name="v")
    state = grad.Adam(ops, [v]).state + grad.SGD(ops, [v], 1, momentum=0.5).state
    assert [x.name for x in state] == [
        "Adam/steps",
        "Adam/v/m",
        "Adam/v/v",
        "SGD/v/velocity",
    ]
    assert [x for x in graph.variables.values() if x.trainable] == [v]
    assert {x.handle.op.device for x in state} == {"/device:CPU:0"}
    with ow.Session(graph) as session:
        assert session.values()["Adam/v/m"].tolist() == [0, 0]


def test_the_rate_may_be_a_variable_and_a_step_may_be_eager():
    ops = Ops(ow.Eager())
    v, rate = ops.variable(np.float64(1)), ops.variable(0.5)
    optimizer, one = grad.SGD(ops, [v], rate), ops.constant(1, ow.Float64)
    optimizer.apply(ops, [one])
    rate.assign(0.25)
    optimizer.apply(ops, [one])
    assert v.read().numpy() == 0.25


def test_many_steps_in_one_loop(ops, graph):
    v = ops.variable(8.0)
    optimizer = grad.SGD(ops, [v], 0.25)

    def body(ops, n):
        optimizer.minimize(ops, ops.math.square(v.read()))
        return n + 1

    done = ops.while_loop(lambda _, n: n < 3, body, 0)
    with ow.Session(graph) as session:
        assert session.run(v.read(after=done)) == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda ops, v: grad.SGD(ops, [], 1), "'variables': it is empty"),
        (lambda ops, v: grad.SGD(ops, v, 1), r"Write \[variable\]"),
        (lambda ops, v: grad.SGD([v], 1, 1), "'ops'"),
        (lambda ops, v: grad.SGD(ops, [v, v], 1), "twice"),
        (lambda ops, v: grad.SGD(ops, [v.read()], 1), "must hold variables"),
        (lambda ops, v: grad.SGD(ops, [ops.variable(1)], 1), "floats or complex"),
        (lambda ops, v: grad.SGD(Ops(ow.Graph()), [v], 1), "another graph"),
        (lambda ops, v: grad.SGD(ops, [v], -1), "'learning_rate'"),
        (lambda ops, v: grad.SGD(ops, [v], "fast"), "'learning_rate'"),
        (lambda ops, v: grad.SGD(ops, [v], 1, momentum=1), "'momentum'"),
        (lambda ops, v: grad.Adam(ops, [v], beta_2=float("nan")), "'beta_2'"),
        (lambda ops, v: grad.Adam(ops, [ops.variable(np.float16(1))]), "Float32 or"),
        (lambda ops, v: grad.SGD(ops, [v], 1).apply(ops, []), "must have 1 items"),
        (lambda ops, v: grad.SGD(ops, [v], 1).apply(ops, [None]), "needs an operand"),
    ],
)
def test_bad_arguments(ops, call, message):
    with pytest.raises(ow.ArgumentError, match=message):
        call(ops, ops.variable(1.0))

"""Inputs for the rules of calls, branches and loops."""

import numpy as np

import opwright as ow
from opwright_tf import core
from tests.grad.cases import c, r, u
from tests.grad.oracle import Case

FLOW_CASES = []
F64 = ow.Float64


def flow(*inputs, **flags):
    def register(build):
        FLOW_CASES.append(Case(build.__name__, build, inputs, **flags))

    return register


def repeat(ops, count, body, *initial):
    """The values after `count` turns of `body(ops, turn, *values)`."""
    return ops.while_loop(
        lambda ops, turn, *_: turn < count,
        lambda ops, turn, *xs: (turn + 1, *body(ops, turn, *xs)),
        (0, *initial),
    )[1:]


def is_positive(ops, x):
    return ops.sum(ops.reshape(x, [-1]), 0) > 0


def effect(ops):
    """Makes a function stateful."""
    ops.random.random_uniform([1], ow.Float32)


@flow(r(2, 3), r(3))
def call_with_a_capture(ops, x, w):
    f = ops.function(lambda ops, x: (ops.math.sin(x * w) * x, ops.size(x), x), [F64])
    return ops.call(f, x)


@flow(r(3))
def call_with_one_argument_twice(ops, x):
    def product(ops, a, b):
        effect(ops)
        return ops.math.exp(a) * b

    f = ops.function(product, [F64, F64])
    return ops.call(f, ops.call(f, x, x), x)


@flow(c(2), c(2))
def nested_calls(ops, x, y):
    inner = ops.function(lambda ops, x: ops.math.tanh(x * y) * x, [x.dtype])
    outer = ops.function(lambda ops, x: ops.call(inner, x * x) * x, [x.dtype])
    return ops.call(outer, x)


def branching(ops, x, a, b):
    return ops.cond(
        is_positive(ops, x),
        lambda ops: (ops.math.sin(x * a) * x, a),
        lambda ops: (ops.math.exp(x + b) * x, x * x),
    )


FLOW_CASES.append(Case("true_branch", branching, (u(2, 3), r(3), r(2, 1))))
FLOW_CASES.append(Case("false_branch", branching, (-u(2, 3), r(3), r(2, 1))))


@flow(u(3), r(3))
def nested_stateful_branches(ops, x, y):
    def outer(ops):
        effect(ops)
        z = ops.math.cos(x) * y
        return z * ops.cond(is_positive(ops, -x), lambda _: z, lambda _: z * z * x)

    return ops.cond(is_positive(ops, x), outer, lambda ops: y)


def choosing(op_class, index):
    def build(ops, x, y):
        branches = [
            ops.function(branch, [F64, F64])
            for branch in (
                lambda ops, x, y: ops.math.sin(x * x),
                lambda ops, x, y: ops.math.exp(x * y) * y,
                lambda ops, x, y: y,
            )
        ]
        return op_class.create(ops.scope, index, [x, y], [F64], branches)

    return Case(f"{op_class.OP_NAME}_{index}", build, (r(3), r(3)))


FLOW_CASES += [choosing(core.StatelessCase, index) for index in (0, 1, 7)]
FLOW_CASES.append(choosing(core.StatefulCase, 1))


def recurrence(count):
    def build(ops, x, w, b):
        return repeat(ops, count, lambda ops, _, h: [ops.math.tanh(h @ w + b)], x)

    return Case(f"loop_of_{count}", build, (r(2, 3), r(3, 3) / 2, r(3)))


FLOW_CASES += [recurrence(count) for count in (0, 1, 4)]


@flow(r(2), r(2), r(2))
def loop_that_rotates_its_values(ops, x, y, z):
    def body(ops, _, a, b, c):
        effect(ops)
        return b, c, ops.math.sin(a) * b

    return repeat(ops, 4, body, x, y, z)[0]


@flow(r(2), r(2))
def loop_that_overwrites_and_hands_on(ops, x, y):
    return repeat(ops, 2, lambda ops, _, a, b: (b * b, b), x, y)


@flow(u(2))
def loop_whose_value_grows(ops, x):
    return repeat(ops, 3, lambda ops, _, a: [ops.concat([a * a, x], 0)], x)


@flow(u(2), u(2))
def loop_that_ends_by_its_values(ops, x, y):
    return ops.while_loop(
        lambda ops, a: ops.sum(a, 0) < 20, lambda ops, a: a * (1.5 + y), x
    )


@flow(r(2), r(2))
def nested_loops(ops, x, w):
    def outer(ops, turn, a):
        return repeat(ops, turn, lambda ops, _, b: [ops.math.sin(b * w) + a], a * x)

    return repeat(ops, 3, outer, x)


@flow(r(2), r(2))
def branch_in_a_loop(ops, x, w):
    def body(ops, turn, a):
        is_even = ops.math.equal(turn % 2, 0)
        return [ops.cond(is_even, lambda ops: ops.math.sin(a * w), lambda _: a * a + x)]

    return repeat(ops, 3, body, x)


def looping_branch(ops, x, w):
    return ops.cond(
        is_positive(ops, x),
        lambda ops: repeat(ops, 3, lambda ops, _, a: [ops.math.sin(a * w)], x)[0],
        lambda ops: x * w * w,
    )


FLOW_CASES.append(Case("loop_in_a_branch", looping_branch, (u(2), r(2))))
FLOW_CASES.append(Case("loop_in_the_other_branch", looping_branch, (-u(2), r(2))))


@flow(r(4, 2), r(2))
def scan_over_lists(ops, xs, w):
    inputs = ops.tensor_list_from_tensor(xs, [2])

    def body(ops, turn, h, outputs):
        h = ops.math.tanh(h * w + ops.tensor_list_get_item(inputs, turn, [2], F64))
        return h, ops.tensor_list_set_item(outputs, turn, h)

    empty = ops.tensor_list_reserve([2], 4, F64)
    last, outputs = repeat(ops, 4, body, np.zeros(2), empty)
    return last, ops.tensor_list_stack(outputs, [2], F64)

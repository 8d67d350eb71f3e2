"""Random programs with calls, branches, loops and lists, checked like a single rule."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.grad.flow_cases import F64, effect, repeat
from tests.grad.oracle import Case, check, random_like

# Each is smooth, and keeps its values small.
UNARY = {
    "sin": lambda ops, x: ops.math.sin(x),
    "tanh": lambda ops, x: ops.math.tanh(x),
    "softmax": lambda ops, x: ops.nn.softmax(x),
    "mean": lambda ops, x: ops.math.mean(x, -1, keep_dims=True),
    "reversed": lambda ops, x: x[..., ::-1],
    "cumsum": lambda ops, x: ops.math.cumsum(x, 0) / 2,
}
BINARY = {
    "add": lambda ops, x, y: x + y,
    "sub": lambda ops, x, y: x - y,
    "mul": lambda ops, x, y: ops.math.sin(x * y),
    "div": lambda ops, x, y: x / (1 + y * y),
}
SHAPES = (2, 3), (3,), (2, 1)


def compound(inner):
    return st.one_of(
        st.tuples(st.just("unary"), st.sampled_from(sorted(UNARY)), inner),
        st.tuples(st.just("binary"), st.sampled_from(sorted(BINARY)), inner, inner),
        st.tuples(st.just("call"), st.booleans(), inner, inner),
        st.tuples(st.just("cond"), st.booleans(), inner, inner),
        st.tuples(st.just("loop"), st.integers(0, 3), inner, inner),
        st.tuples(st.just("map"), st.none(), inner, inner),
    )


# A leaf counts back through the values in scope, so 0 is the nearest parameter.
PROGRAMS = compound(st.recursive(st.integers(0, 3), compound, max_leaves=6))


def evaluate(ops, program, scope):
    if isinstance(program, int):
        return scope[program % len(scope)]
    kind, detail, first, *rest = program
    if kind == "cond":
        # Only the run knows the predicate, but no small step changes it.
        flag = (ops.max(ops.reshape(scope[0], [-1]), 0) < 1e9) & detail
        return ops.cond(
            flag,
            lambda ops: evaluate(ops, first, scope),
            lambda ops: evaluate(ops, rest[0], scope),
        )
    x = evaluate(ops, first, scope)
    if kind == "unary":
        return UNARY[detail](ops, x)
    if kind == "binary":
        return BINARY[detail](ops, x, evaluate(ops, rest[0], scope))

    def body(ops, x):
        if detail is True:
            effect(ops)
        return evaluate(ops, rest[0], (x, *scope)) * ops.math.cos(x)

    if kind == "call":
        return ops.call(ops.function(body, [F64]), x)
    if kind == "loop":
        return repeat(ops, detail, lambda ops, _, x: [body(ops, x)], x)[0]
    items = ops.tensor_list_from_tensor(ops.stack([x, -x]), -1)

    def fill(ops, turn, results):
        item = ops.tensor_list_get_item(items, turn, -1, F64)
        return [ops.tensor_list_set_item(results, turn, body(ops, item))]

    (results,) = repeat(ops, 2, fill, ops.tensor_list_reserve(-1, 2, F64))
    return ops.math.mean(ops.tensor_list_stack(results, -1, F64), 0)


def check_program(program, order):
    def build(ops, *xs):
        return evaluate(ops, program, xs)

    rng = np.random.default_rng(0)
    inputs = tuple(random_like(rng, shape, np.float64) for shape in SHAPES)
    check(Case(repr(program), build, inputs), order, has_functions=True)


@settings(max_examples=4)
@given(PROGRAMS)
def test_a_few_programs(program):
    check_program(program, order=1)


@pytest.mark.sweep
@settings(max_examples=80)
@given(PROGRAMS)
def test_many_programs(program):
    check_program(program, order=1)


@pytest.mark.sweep
@settings(max_examples=25)
@given(PROGRAMS)
def test_second_derivatives(program):
    check_program(program, order=2)

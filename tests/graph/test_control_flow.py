"""Functions, branches, loops and variables, run by TensorFlow from a graph and eagerly."""

import threading

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

import opwright as ow
from opwright_tf import Ops


class Runs:
    def __init__(self, environment):
        self.environment = environment
        self.ops = Ops(environment)

    def __call__(self, *operands):
        if isinstance(self.environment, ow.Eager):
            return [operand.numpy().tolist() for operand in operands]
        with ow.Session(self.environment) as session:
            return [array.tolist() for array in session.run(operands)]


@pytest.fixture(params=[ow.Graph, ow.Eager])
def run(request):
    return Runs(request.param())


def double(ops: Ops, x: ow.Operand[ow.Int32]) -> ow.Operand[ow.Int32]:
    return ops.math.mul(x, 2)


def test_call_takes_dtypes_from_annotations(run):
    assert run(run.ops.call(run.ops.function(double), 21)) == [42]


def test_a_function_is_a_func_attr(run):
    ops = run.ops
    (result,) = ops.partitioned_call([21], [ow.Int32], ops.function(double))
    assert run(result) == [42]


def test_results_keep_their_arrangement(run):
    ops = run.ops
    top = ops.function(lambda ops, x: (x, ops.nn.top_k(x, 1)), (ow.Float32,))
    same, best = ops.call(top, [1.0, 9.0, 3.0])
    assert run(same, best.values, best.indices) == [[1, 9, 3], [9], [1]]


def test_captures_reach_through_nested_bodies(run):
    ops = run.ops
    three, ten = ops.constant(3), ops.constant(10)
    add_ten = ops.function(lambda _, x: ten + x, (ow.Int32,))

    def step(ops, i, total):
        return i + 1, ops.cond(
            i < 2, lambda _: three * total, lambda ops: ops.call(add_ten, total)
        )

    _, total = ops.while_loop(lambda _, i, total: three >= i, step, [0, 1])
    assert run(total) == [1 * 3 * 3 + 10 + 10]


def test_a_loop_value_may_change_its_shape(run):
    ops = run.ops
    grown = ops.while_loop(
        lambda ops, x: ops.size(x) < 5,
        lambda ops, x: ops.concat([x, x], 0),
        ops.constant([1]),
    )
    assert run(ops.shape(grown)) == [[8]]


def test_only_the_chosen_branch_has_effects(run):
    ops = run.ops
    v = ops.variable(1)
    done = ops.cond(False, lambda _: v.assign(5), lambda _: v.assign_sub(3))
    assert isinstance(done, ow.Operation)
    assert run(v.read(after=done)) == [-2]


def test_effects_run_though_no_result_needs_them(run):
    ops = run.ops
    v = ops.variable(0)

    def count(ops, x):
        v.assign_add(1)
        return x

    counted = ops.call(ops.function(count, (ow.Int32,)), 7) + 1
    assert run(counted, v.read(after=counted)) == [8, 1]


@settings(max_examples=15)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["assign", "assign_add", "assign_sub", "branch"]),
            st.integers(-9, 9),
        ),
        max_size=6,
    )
)
def test_stateful_ops_run_in_program_order(program):
    run = Runs(ow.Graph())
    v = run.ops.variable(1)

    def body(ops):
        seen = [v.read()]
        for action, n in program:
            if action == "branch":
                ops.cond(v.read() > n, lambda _: v.assign(v.read() * 2), lambda _: None)
            else:
                getattr(v, action)(n)
            seen.append(v.read())
        return seen

    expected = [1]
    for action, n in program:
        x = expected[-1]
        results = {"assign": n, "assign_add": x + n, "assign_sub": x - n}
        expected.append(results.get(action, x * 2 if x > n else x))
    assert run(*run.ops.call(run.ops.function(body))) == expected


def test_variables_do_not_alias_and_may_start_from_each_other(run):
    ops = run.ops
    first, second = ops.variable([1.0, 2.0]), ops.variable([5.0, 6.0])
    third = ops.variable(first.read() + second.read())
    assert run(first.read(), second.read(), third.read()) == [[1, 2], [5, 6], [6, 8]]


def test_datasets_take_functions_and_their_captures(run):
    ops = run.ops
    limit, scale = ops.constant(3, ow.Int64), ops.constant(10, ow.Int64)
    is_small = ops.function(lambda _, x: x < limit, (ow.Int64,))
    scaled = ops.function(lambda _, x: x * scale, (ow.Int64,))
    total = ops.function(lambda _, a, b: a + b, (ow.Int64, ow.Int64))
    kinds = {"output_types": [ow.Int64], "output_shapes": [[]]}
    data = ops.data.range_dataset(0, 9, 1, **kinds)
    data = ops.data.filter_dataset(data, is_small.captures, is_small, **kinds)
    data = ops.data.map_dataset(data, scaled.captures, scaled, **kinds)
    (result,) = ops.data.reduce_dataset(data, [scale], [], total, **kinds)
    assert run(result) == [10 + 0 + 10 + 20]

    with pytest.raises(ow.ArgumentError, match="`captures` at the end of 'other_arg"):
        ops.data.map_dataset(data, [], scaled, **kinds)
    with pytest.raises(ow.ArgumentError, match="cannot pass them on"):
        ops.data.one_shot_iterator(ops.function(lambda _: data), **kinds)


def test_a_tape_differentiates_through_nested_control_flow():
    ops = Ops(ow.Eager())
    x, steps = tf.Variable(3.0), ops.variable(0)

    def step(ops, i, y):
        steps.assign_add(1)
        return i + 1, ops.cond(i < 2, lambda ops: ops.call(times, y), lambda _: y * 2)

    with tf.GradientTape() as tape:
        factor = ops.identity(x)
        times = ops.function(lambda _, y: y * factor, (ow.Float32,))
        _, y = ops.while_loop(lambda _, i, y: i < 3, step, [0, 1.0])
    assert (y.numpy(), steps.read().numpy()) == (2 * 3 * 3, 3)
    assert tape.gradient(y, x).numpy() == 2 * 2 * 3


def test_control_flow_traces_under_tf_function():
    ops = Ops(ow.Eager())

    @tf.function(jit_compile=True, autograph=False)
    def power(tensor):
        x = ops.math.abs(tensor)
        step = lambda _, i, y: (i + 1, y * x)  # noqa: E731
        return ops.while_loop(lambda _, i, y: i < 3, step, [0, 1.0])[1]

    assert power(tf.constant(-2.0)).numpy() == 8


def test_the_stateless_op_is_chosen_where_the_body_allows(ops):
    x, v = ops.constant(1), ops.variable(1)

    def kinds(make):
        function = ops.function(make)
        branch = ops.cond(True, lambda ops: ops.call(function), lambda _: x)
        loop = ops.while_loop(lambda _, i: i < 0, lambda ops, i: make(ops), x)
        inner = loop.op.inputs.input[0]
        return [each.op.type for each in (ops.call(function), branch, inner)]

    assert kinds(lambda _: x + 1) == [
        "PartitionedCall",
        "StatelessIf",
        "StatelessWhile",
    ]
    assert kinds(lambda _: v.read()) == ["StatefulPartitionedCall", "If", "While"]


def test_functions_are_named_by_content(ops):
    def adding(ops, n):
        return ops.function(lambda _, x: x + n, (ow.Int32,)).name

    assert adding(ops, 1) == adding(Ops(ow.Graph()), 1) != adding(ops, 2)


def test_tracing_does_not_catch_the_operators_of_another_thread(ops):
    x, built = ops.constant(1), []

    def body(_):
        thread = threading.Thread(target=lambda: built.append(x + 1))
        thread.start()
        thread.join()
        return x + 2

    ops.function(body)
    assert built[0].op in ops.scope.environment.operations


def test_a_failed_trace_leaves_operators_outside(ops):
    x = ops.constant(1)
    with pytest.raises(ZeroDivisionError):
        ops.function(lambda _: (x + 1, 1 / 0))
    assert (x + 1).op in ops.scope.environment.operations


def leaked(ops):
    inside = []
    ops.function(lambda _, x: inside.append(x), (ow.Int32,))
    return inside[0]


def one(ops):
    return ops.constant(1)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda o: o.cond(True, one, lambda o: o.ones([])), "Int32, as 'if_true' does"),
        (lambda o: o.cond(one(o), one, one), "'pred': it must be Bool, but got Int32"),
        (lambda o: o.cond(True, lambda: 1, one), "'if_true': it must take an `Ops`"),
        (lambda o: o.cond(True, one(o), one), "it must be a Python function"),
        (lambda o: o.cond(True, lambda _: 1, one), "but returned 1. `ops.constant`"),
        (lambda o: o.while_loop(double, double, 1), "'cond': it must return Bool"),
        (
            lambda o: o.while_loop(lambda _, a, b: a < 1, lambda _, a, b: a, [1, 2.0]),
            r"'body': it must return \(Int32, Float32\), like 'initial'",
        ),
        (lambda o: o.function(lambda _, x: x), "'x' has no annotation"),
        (lambda o: o.function(double, [ow.Bool]), "Bool for 'x', an Operand"),
        (lambda o: o.call(double, 1), "made by `ops.function`"),
        (lambda o: o.call(o.function(double)), r"takes \[Int32\], but got 0"),
        (lambda o: o.call(o.function(double), 1.5), "1.5 cannot become Int32"),
        (lambda o: o.identity(leaked(o)), "belongs to a function's body"),
        (lambda o: leaked(o) + 1, "its function has already returned"),
        (lambda o: o.function(lambda _: one(Ops(ow.Graph()))), "another Graph"),
        (lambda o: o.function(lambda _: o.no_op()), "built outside it"),
        (lambda o: o.function(lambda o: o.variable(1)), "cannot make a variable"),
        (lambda o: o.variable(1).assign(o.ones([])), "must be Int32, but got Float32"),
        (lambda o: o.identity(o.variable(1)), r"Pass its `read\(\)`"),
        (lambda o: o.variable(np.int64(300), ow.UInt8), "300 does not fit UInt8"),
    ],
)
def test_mistakes_are_named(ops, mistake, message):
    with pytest.raises(ow.ArgumentError, match=message):
        mistake(ops)


def test_a_long_loop_over_constants_runs(graph, ops):
    def count(ops, step=lambda _, n: n + 1):
        return ops.while_loop(lambda _, n: n < 50_000, step, 1)

    def by_branches(ops, n):
        return ops.cond(n > 5, lambda _: n + 1, lambda _: n * 2)

    counts = [count(ops), count(ops, by_branches), ops.call(ops.function(count))]
    counts.append(ops.cond(True, count, count))
    with ow.Session(graph) as session:
        assert session.run(counts) == [50_000] * 4


def test_a_loop_gives_its_name_to_its_results(ops, graph):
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

"""Eager branches, loops and calls neither hang nor pile up in TensorFlow."""

import gc
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from tensorflow.python.eager import context

import opwright as ow
from opwright._schema._errors import Misfit
from opwright._schema._literals import Literal, shared_literal
from opwright_tf import Ops

ops = Ops(ow.Eager())

NESTED = """
from concurrent.futures import ThreadPoolExecutor
import tensorflow as tf
tf.config.threading.set_inter_op_parallelism_threads(1)
import opwright as ow
from opwright_tf import Ops

ops = Ops(ow.Eager())

def branches(ops, x, depth):
    if not depth:
        return x + 1
    return ops.cond(x > 0, lambda ops: branches(ops, x, depth - 1), lambda _: x)

def loops(ops, x, depth):
    if not depth:
        return x + 1
    step = lambda ops, y: branches(ops, loops(ops, y, depth - 1), 2)
    return ops.while_loop(lambda _, y: y < x + 1, step, x)

def called(ops, x, depth):
    return ops.call(ops.function(lambda ops, x: loops(ops, x, depth), [x.dtype]), x)

def traced(ops, x, depth):
    return tf.function(lambda x: loops(ops, x, depth), autograph=False)(x)

for form in branches, loops, called, traced:
    with ThreadPoolExecutor(4) as pool:
        values = [ops.constant(1, dtype) for dtype in (ow.Int32, ow.Float32)] * 2
        print(*(int(y.numpy()) for y in pool.map(lambda x: form(ops, x, 4), values)))
"""


def test_nesting_does_not_starve_a_small_pool():
    command = [sys.executable, "-c", NESTED]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.stdout.split() == [*"2222", *"6666" * 3], done.stderr


FORMS = {
    "cond": lambda x, n: ops.cond(x < 1, lambda _: x + n, lambda _: x),
    "loop": lambda x, n: ops.while_loop(lambda _, y: y < 1, lambda _, y: y + n, x),
    "call": lambda x, n: ops.call(ops.function(lambda _: x + n)),
}


@pytest.mark.parametrize("form", FORMS)
def test_another_literal_each_call_leaves_no_more_functions(form):
    zero, counts = ops.constant(0), []
    for start in 1, 51:
        for n in range(start, start + 50):
            assert FORMS[form](zero, n).numpy() == n
        gc.collect()
        counts.append(len(context.context().list_function_names()))
    assert counts[1] <= counts[0]


def test_a_case_takes_the_last_branch_for_any_other_index():
    branches = [ops.function(lambda _, x, n=n: x * n, [ow.Float32]) for n in (2, 3)]

    def chosen(index):
        return ops.stateful_case(index, [1.0], [ow.Float32], branches)[0]

    for function in chosen, tf.function(chosen):
        results = [function(ops.constant(i)).numpy() for i in (0, 1, -1, 7)]
        assert results == [2, 3, 3, 3]


NUMBERS = st.one_of(st.floats(), st.integers(-(2**65), 2**65), st.booleans())


@given(
    st.one_of(
        NUMBERS, st.lists(NUMBERS, max_size=3), st.lists(st.tuples(NUMBERS), max_size=2)
    ),
    st.sampled_from([ow.Bool, ow.Int32, ow.Int64, ow.Float32, ow.Float64, ow.UInt8]),
)
def test_numbers_become_the_same_tensor_with_and_without_numpy(value, dtype):
    def outcome(make):
        try:
            array = make(value).to_tensor(dtype).to_array()
            return array.shape, array.tobytes()
        except Misfit as misfit:
            return str(misfit)

    assert outcome(lambda v: shared_literal(v) or Literal(v)) == outcome(Literal)


def test_repeated_calls_give_what_the_first_gave():
    variable, tensor = tf.Variable([[1.0, 2.0]]), tf.constant([[3.0, -4.0]])
    results = []
    for _ in range(4):
        with tf.GradientTape() as tape:
            joined = ops.concat([variable, tensor, [[0.0, 5.0]]], 0)
            values, _ = ops.nn.top_k(
                ops.linalg.mat_mul(joined, variable, transpose_b=True), 1
            )
            loss = ops.math.mean(values[1:] * -0.5, [0, 1])
        results.append([loss.numpy(), *tape.gradient(loss, variable)[0].numpy()])
        assert np.signbit((ops.constant(1.0) * -0.0).numpy())
        assert not np.signbit((ops.constant(1.0) * 0.0).numpy())
    np.testing.assert_allclose(results, [[-1.25, -0.75, -0.25]] * 4, 1e-6)

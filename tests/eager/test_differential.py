"""`Eager`, `Session` and `tf.raw_ops` give the same results for the same calls."""

import inspect
import sys
from functools import cache

import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
import opwright_tf
from tests.support import op_cases


def to_tensorflow(value):
    if isinstance(value, list):
        return [to_tensorflow(item) for item in value]
    if isinstance(value, type):
        return tf.as_dtype(value.enum)
    return tf.constant(value) if isinstance(value, np.ndarray) else value


def apply_raw_op(op, inputs, attrs, after):
    function = getattr(tf.raw_ops, op)
    given = {**inputs, **attrs}
    parameters = inspect.signature(function).parameters
    # TensorFlow's Python renames a few inputs, and keeps them in order.
    renamed = (name for name in parameters if name not in given)
    return function(
        **{
            name if name in parameters else next(renamed): to_tensorflow(value)
            for name, value in given.items()
        }
    )


@cache
def expected():
    """For each case, the dtypes and the values that `tf.raw_ops` gives."""
    outputs = [op_cases.evaluate(case.call, apply_raw_op) for case in op_cases.cases()]
    return [
        ([t.dtype.as_datatype_enum for t in tensors], [as_array(t) for t in tensors])
        for tensors in outputs
    ]


def as_array(tensor):
    array = np.asarray(tensor.numpy(), object if tensor.dtype == tf.string else None)
    return array.view(tensor.dtype.as_numpy_dtype)


def build_all(environment):
    scope = opwright_tf.Ops(environment).scope
    return [
        op_cases.build(case.call, scope.with_sub_scope(case.op))
        for case in op_cases.cases()
    ]


def run_eagerly():
    operands = build_all(ow.Eager())
    return operands, [[x.numpy() for x in outputs] for outputs in operands]


def run_in_a_session():
    graph = ow.Graph()
    operands = build_all(graph)
    with ow.Session(graph) as session:
        return operands, session.run(operands)


def run_traced():
    operands = tf.function(lambda: build_all(ow.Eager()), autograph=False)()
    return operands, [[x.numpy() for x in outputs] for outputs in operands]


@pytest.mark.parametrize("run", [run_eagerly, run_in_a_session, run_traced])
def test_ops_give_what_raw_ops_give(run, capsys):
    cases = op_cases.cases()
    differences = []
    for case, operands, arrays, (dtypes, values) in zip(
        cases, *run(), expected(), strict=True
    ):
        assert values, f"{case.op} gives nothing to compare"
        assert [operand.dtype.enum for operand in operands] == dtypes, case.op
        if difference := op_cases.difference(arrays, values, case.op):
            differences.append(f"{case.op}: {difference}")
    assert not differences, "\n".join(differences)

    count = len(set().union(*(op_cases.ops_in(case.call) for case in cases)))
    assert count >= 500
    with capsys.disabled():
        # Unlike standard output, this reaches the terminal from an xdist worker.
        print(f"\n{run.__name__}: {count} ops agree with tf.raw_ops", file=sys.stderr)


@pytest.mark.parametrize(
    ("actual", "wanted", "differs"),
    [
        (np.float32([1, 3.0000002]), np.float32([1, 3]), False),
        (np.float32([1, 3.0001]), np.float32([1, 3]), True),
        (np.float64([1, 3.0000002]), np.float64([1, 3]), True),
        (np.float32([1, np.nan]), np.float32([1, np.inf]), True),
        (np.float32([np.inf, 2]), np.float32([np.inf, 1]), True),
        (np.float32([1]), np.float64([1]), True),
        (np.int64([2**62 + 1]), np.int64([2**62]), True),
        (np.array([b"a "], object), np.array([b"a"], object), True),
    ],
)
def test_only_rounding_is_forgiven(actual, wanted, differs):
    assert bool(op_cases.difference([actual], [wanted])) == differs

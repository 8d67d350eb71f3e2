"""Operators and indexing, run in TensorFlow and held against NumPy."""

import operator

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis.extra.numpy import basic_indices

import opwright as ow
from opwright_tf import Ops

FLOATS = np.array([[1.5, -2.0], [3.0, 4.0]])
INTS = np.array([[7, -7], [2, 3]], np.int32)
BOOLS = np.array([[True, False], [True, True]])
CUBE = np.arange(24).reshape(2, 3, 4)


@pytest.fixture(scope="module")
def ops():
    return Ops(ow.Eager())


@pytest.mark.parametrize(
    ("name", "array"),
    [
        *((name, FLOATS) for name in ("add", "sub", "mul", "truediv", "matmul", "pow")),
        *((name, FLOATS) for name in ("floordiv", "mod", "lt", "le", "gt", "ge")),
        *((name, INTS) for name in ("floordiv", "mod", "matmul", "and_", "or_")),
        *((name, BOOLS) for name in ("and_", "or_")),
    ],
)
def test_a_binary_operator(ops, name, array):
    apply, other = getattr(operator, name), array[::-1]
    with np.errstate(invalid="ignore"):
        expected = apply(array, other)
    x, y = ops.constant(array), ops.constant(other)
    for result in (apply(x, y), apply(x, other.tolist()), apply(array, y)):
        assert result.numpy().dtype == expected.dtype
        np.testing.assert_allclose(result.numpy(), expected)


@pytest.mark.parametrize(
    ("name", "array"), [("neg", FLOATS), ("inv", INTS), ("inv", BOOLS)]
)
def test_a_unary_operator(ops, name, array):
    apply = getattr(operator, name)
    np.testing.assert_array_equal(
        apply(ops.constant(array)).numpy(), apply(array), strict=True
    )


def test_true_division_of_integers_is_refused(ops):
    with pytest.raises(ow.ArgumentError, match="Use `//`"):
        ops.constant(1) / 2


@settings(max_examples=300)
@given(index=basic_indices(CUBE.shape, allow_newaxis=True, min_dims=0))
def test_indexing_follows_numpy(ops, index):
    np.testing.assert_array_equal(
        ops.constant(CUBE)[index].numpy(), CUBE[index], strict=True
    )


@pytest.mark.parametrize(
    "index",
    [np.s_[-(10**30) : 10**30], np.s_[:: -(10**30)], np.s_[5:], np.int64(-1), ()],
)
def test_indexing_at_the_edges(ops, index):
    np.testing.assert_array_equal(
        ops.constant(CUBE)[index].numpy(), CUBE[index], strict=True
    )


@pytest.mark.parametrize("dtype", [ow.Int32, ow.Int64])
def test_an_index_may_be_an_operand(ops, dtype):
    one, last = ops.constant(1, dtype), ops.constant(-1, dtype)
    result = ops.constant(CUBE)[last, one:, ::last]
    np.testing.assert_array_equal(result.numpy(), CUBE[-1, 1:, ::-1])


@pytest.mark.parametrize("index", [[0, 1], True, 1.0, np.s_[::0], (..., ...), CUBE > 0])
def test_other_indexes_are_refused(ops, index):
    with pytest.raises(ow.ArgumentError):
        ops.constant(CUBE)[index]


def test_an_operator_keeps_its_operands_scope_but_not_its_name():
    ops = Ops(ow.Graph()).with_sub_scope("layer").with_device("/device:CPU:0")
    y = -ops.with_name("x").placeholder(ow.Float32)
    assert (y.name, y.op.device) == ("layer/Neg:0", "/device:CPU:0")

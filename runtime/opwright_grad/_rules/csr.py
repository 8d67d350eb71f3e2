"""Matrices in compressed sparse rows.

The gradient of one is another. The rules go through dense matrices, so each takes the
memory of a dense one for a moment.
"""

from __future__ import annotations

from typing import Any

from opwright_grad._backprop import through
from opwright_grad._registry import Gradient, gradient_of
from opwright_grad._tensors import Tensor, adjoint, conj
from opwright_tf import Ops
from opwright_tf.linalg import sparse


def _dense(ops: Ops, matrix: Tensor, dtype: Any) -> Tensor:
    dense: Tensor = ops.linalg.sparse.csr_sparse_matrix_to_dense(matrix, dtype)
    return dense


def _sampled(ops: Ops, dense: Tensor, pattern: Tensor) -> Tensor:
    """The elements of `dense` at the places where `pattern` has one."""
    csr = ops.linalg.sparse
    indices = csr.csr_sparse_matrix_to_sparse_tensor(pattern, dense.dtype).indices
    return csr.dense_to_csr_sparse_matrix(dense, indices)


def _flipped(ops: Ops, x: Tensor, transpose: bool, conjugate: bool) -> Tensor:
    if transpose:
        x, conjugate = adjoint(ops, x), not conjugate
    return conj(ops, x) if conjugate else x


def _product(ops: Ops, attrs: Any, a: Tensor, b: Tensor) -> Tensor:
    a = _flipped(ops, a, attrs.transpose_a or attrs.adjoint_a, attrs.adjoint_a)
    return a @ _flipped(ops, b, attrs.transpose_b or attrs.adjoint_b, attrs.adjoint_b)


@gradient_of("CSRSparseMatrixToDense")
def _(ops: Ops, op: sparse.CSRSparseMatrixToDense[Any], g: Tensor) -> Gradient:
    return _sampled(ops, g, op.inputs.sparse_input)


@gradient_of("DenseToCSRSparseMatrix")
def _(ops: Ops, op: sparse.DenseToCSRSparseMatrix, g: Tensor) -> Gradient:
    return _dense(ops, g, op.inputs.dense_input.dtype), None


@gradient_of("CSRSparseMatrixToSparseTensor")
def _(
    ops: Ops,
    op: sparse.CSRSparseMatrixToSparseTensor[Any],
    _: None,
    g: Tensor,
    __: None,
) -> Gradient:
    return ops.linalg.sparse.sparse_tensor_to_csr_sparse_matrix(
        op.indices, g, op.dense_shape
    )


@gradient_of("SparseTensorToCSRSparseMatrix")
def _(ops: Ops, op: sparse.SparseTensorToCSRSparseMatrix, g: Tensor) -> Gradient:
    x = op.inputs
    return None, ops.gather_nd(_dense(ops, g, x.values.dtype), x.indices), None


@gradient_of("SparseMatrixTranspose")
def _(ops: Ops, op: sparse.SparseMatrixTranspose, g: Tensor) -> Gradient:
    attrs = op.attrs
    return ops.linalg.sparse.sparse_matrix_transpose(
        g, attrs.type, conjugate=attrs.conjugate
    )


@gradient_of("SparseMatrixMatMul")
def _(ops: Ops, op: sparse.SparseMatrixMatMul[Any], g: Tensor) -> Gradient:
    a, attrs = op.inputs.a, op.attrs

    def multiply(a: Tensor, b: Tensor) -> list[Tensor]:
        result = _product(ops, attrs, a, b)
        return [_flipped(ops, result, attrs.transpose_output, attrs.conjugate_output)]

    g_a, g_b = through(ops, multiply, [_dense(ops, a, g.dtype), op.inputs.b], [g])
    return _sampled(ops, g_a, a), g_b


@gradient_of("SparseMatrixSparseMatMul")
def _(ops: Ops, op: sparse.SparseMatrixSparseMatMul, g: Tensor) -> Gradient:
    a, b = op.inputs.a, op.inputs.b
    *factors, g = (_dense(ops, matrix, op.attrs.type) for matrix in (a, b, g))
    g_a, g_b = through(ops, lambda a, b: [_product(ops, op.attrs, a, b)], factors, [g])
    return _sampled(ops, g_a, a), _sampled(ops, g_b, b)

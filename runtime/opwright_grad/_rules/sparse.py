"""Sparse and ragged tensors. Only their values have gradients."""

from __future__ import annotations

from typing import Any

from opwright import Int64
from opwright_grad._registry import Gradient, gradient_of
from opwright_grad._rules._forms import moved_back
from opwright_grad._rules.products import mat_mul_back
from opwright_grad._rules.reductions import kept_shape
from opwright_grad._tensors import (
    Tensor,
    adjoint,
    conj,
    positions,
    rank_of,
    shape_of,
    size_of,
    sum_to,
    total,
    zeros_like,
)
from opwright_tf import Ops, core, ragged, sparse


@gradient_of("SparseAdd")
def _(ops: Ops, op: sparse.SparseAdd[Any], _: None, g: Tensor, __: None) -> Gradient:
    x = op.inputs
    g_a, g_b = ops.sparse.sparse_add_grad(g, x.a_indices, x.b_indices, op.sum_indices)
    return None, g_a, None, None, g_b, None, None


@gradient_of("SparseTensorDenseAdd")
def _(ops: Ops, op: sparse.SparseTensorDenseAdd[Any], g: Tensor) -> Gradient:
    return None, lambda: ops.gather_nd(g, op.inputs.a_indices), None, g


@gradient_of("SparseDenseCwiseMul", "SparseDenseCwiseDiv")
def _(ops: Ops, op: Any, g: Tensor) -> Gradient:
    x = op.inputs
    # Where each value meets the dense tensor, which broadcasts.
    missing = ops.ones((ops.size(x.sp_shape) - rank_of(ops, x.dense))[None], Int64)
    shape = ops.concat([missing, shape_of(ops, x.dense, Int64)], 0)
    indices = x.sp_indices % shape
    met = conj(ops, ops.gather_nd(ops.reshape(x.dense, shape), indices))
    if op.op.type == "SparseDenseCwiseMul":
        g_values, g_met = g * met, g * conj(ops, x.sp_values)
    else:
        g_values, g_met = g / met, -g * conj(ops, op.output) / met
    g_dense = ops.reshape(ops.scatter_nd(indices, g_met, shape), shape_of(ops, x.dense))
    return None, g_values, None, g_dense


@gradient_of("SparseReduceSum")
def _(ops: Ops, op: sparse.SparseReduceSum[Any], g: Tensor) -> Gradient:
    x = op.inputs
    shape = kept_shape(ops, x.input_shape, x.reduction_axes)
    return (
        None,
        ops.gather_nd(ops.reshape(g, shape), x.input_indices % shape),
        None,
        None,
    )


@gradient_of("SparseReorder")
def _(ops: Ops, op: sparse.SparseReorder[Any], _: None, g: Tensor) -> Gradient:
    x = op.inputs

    def reorder(ids: Tensor) -> Tensor:
        return ops.sparse.sparse_reorder(
            x.input_indices, ids, x.input_shape
        ).output_values

    return None, moved_back(ops, g, x.input_values, reorder), None


@gradient_of("SparseSlice")
def _(ops: Ops, op: sparse.SparseSlice[Any], _: None, g: Tensor, __: None) -> Gradient:
    x = op.inputs
    spread = ops.sparse.sparse_slice_grad(g, x.indices, x.start, op.output_indices)
    return None, spread, None, None, None


@gradient_of("SparseSoftmax")
def _(ops: Ops, op: sparse.SparseSoftmax[Any], g: Tensor) -> Gradient:
    x, y = op.inputs, op.output
    # The results come in sorted order, whatever that of the input.
    indices, order = ops.sparse.sparse_reorder(
        x.sp_indices, positions(ops, ops.shape(y)), x.sp_shape
    )
    strides = ops.math.cumprod(x.sp_shape[:-1], 0, exclusive=True)
    rows = core.UniqueV1.create(ops.scope, ops.sum(indices[:, :-1] * strides, 1)).idx
    sums = ops.math.unsorted_segment_sum(g * y, rows, ops.size(y))
    in_order = (g - ops.gather(sums, rows, 0)) * y
    return None, ops.math.unsorted_segment_sum(in_order, order, ops.size(y)), None


@gradient_of("SparseToDense")
def _(ops: Ops, op: sparse.SparseToDense[Any], g: Tensor) -> Gradient:
    x = op.inputs
    indices = ops.reshape(x.sparse_indices, ops.stack([-1, ops.size(x.output_shape)]))
    taken = ops.gather_nd(g, indices)
    return (
        None,
        None,
        lambda: sum_to(ops, taken, x.sparse_values),
        lambda: total(ops, g) - total(ops, taken),
    )


@gradient_of("SparseFillEmptyRows")
def _(
    ops: Ops, op: sparse.SparseFillEmptyRows[Any], _: None, g: Tensor, *__: None
) -> Gradient:
    values, default = ops.sparse.sparse_fill_empty_rows_grad(op.reverse_index_map, g)
    return None, values, None, default


@gradient_of("SparseMatMul")
def _(ops: Ops, op: sparse.SparseMatMul, g: Tensor) -> Gradient:
    x, attrs = op.inputs, op.attrs
    return mat_mul_back(ops, g, x.a, x.b, attrs.transpose_a, attrs.transpose_b)


@gradient_of("SparseTensorDenseMatMul")
def _(ops: Ops, op: sparse.SparseTensorDenseMatMul[Any], g: Tensor) -> Gradient:
    x, flip_a, flip_b = op.inputs, op.attrs.adjoint_a, op.attrs.adjoint_b

    def for_values() -> Tensor:
        rows, columns = ops.unstack(x.a_indices, 2, axis=1)[:: -1 if flip_a else 1]
        b = conj(ops, adjoint(ops, x.b) if flip_b else x.b)
        sums = ops.sum(ops.gather(g, rows, 0) * ops.gather(b, columns, 0), 1)
        return conj(ops, sums) if flip_a else sums

    def for_b() -> Tensor:
        back = ops.sparse.sparse_tensor_dense_mat_mul(
            x.a_indices, x.a_values, x.a_shape, g, adjoint_a=not flip_a
        )
        return adjoint(ops, back) if flip_b else back

    return None, for_values, None, for_b


def _sparse_segments(power: float, *op_names: str) -> None:
    """Sums of chosen rows, each divided by this power of its number of rows."""

    @gradient_of(*op_names)
    def _(ops: Ops, op: sparse.SparseSegmentSum[Any], g: Tensor) -> Gradient:
        x = op.inputs
        rows = ops.gather(g, x.segment_ids, 0)
        if power:
            ones = ops.ones_like(rows)
            counts = ops.math.unsorted_segment_sum(ones, x.segment_ids, ops.shape(g)[0])
            rows /= ops.gather(counts, x.segment_ids, 0) ** power
        sums = ops.math.unsorted_segment_sum(rows, x.indices, size_of(ops, x.data, 0))
        return sums, *[None] * (len(vars(x)) - 1)


_sparse_segments(0, "SparseSegmentSum", "SparseSegmentSumWithNumSegments")
_sparse_segments(1, "SparseSegmentMean", "SparseSegmentMeanWithNumSegments")
_sparse_segments(0.5, "SparseSegmentSqrtN", "SparseSegmentSqrtNWithNumSegments")


@gradient_of("RaggedFillEmptyRows")
def _(
    ops: Ops, op: ragged.RaggedFillEmptyRows[Any], _: None, g: Tensor, *__: None
) -> Gradient:
    values, default = ops.ragged.ragged_fill_empty_rows_grad(op.reverse_index_map, g)
    return None, values, None, default


@gradient_of("RaggedGather")
def _(
    ops: Ops, op: ragged.RaggedGather[Any, Any], splits: list[None], g: Tensor
) -> Gradient:
    x = op.inputs

    def gather(ids: Tensor) -> Tensor:
        result = ops.ragged.ragged_gather(
            x.params_nested_splits, ids, x.indices, len(splits)
        )
        return result.output_dense_values

    return None, moved_back(ops, g, x.params_dense_values, gather), None


@gradient_of("RaggedTensorToSparse")
def _(
    ops: Ops, op: ragged.RaggedTensorToSparse[Any], _: None, g: Tensor, __: None
) -> Gradient:
    return None, ops.reshape(g, shape_of(ops, op.inputs.rt_dense_values))


@gradient_of("RaggedTensorToTensor")
def _(ops: Ops, op: ragged.RaggedTensorToTensor[Any], g: Tensor) -> Gradient:
    x = op.inputs

    def densify(values: Tensor, default: int = 0) -> Tensor:
        return ops.ragged.ragged_tensor_to_tensor(
            x.shape,
            values,
            default,
            x.row_partition_tensors,
            op.attrs.row_partition_types,
        )

    return (
        None,
        lambda: moved_back(ops, g, x.values, densify),
        lambda: sum_to(ops, g * densify(zeros_like(ops, x.values), 1), x.default_value),
        None,
    )

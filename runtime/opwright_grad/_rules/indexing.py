"""Ops that read or write parts of a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from opwright import Float64
from opwright_grad._registry import Gradient, NoFormula, gradient_of
from opwright_grad._rules._forms import gathered_back, last_writes, moved_back
from opwright_grad._tensors import (
    Tensor,
    cast,
    known_rank,
    known_value,
    positions,
    reshape_like,
    rows_or_zeros,
    settings,
    shape_of,
    size_dtype,
    size_of,
    sum_to,
    zeros_like,
)
from opwright_tf import Ops, core


@gradient_of("Slice")
def _(ops: Ops, op: core.Slice[Any], g: Tensor) -> Gradient:
    x, dtype = op.inputs.input, size_dtype(op.inputs.input)
    before = cast(ops, op.inputs.begin, dtype)
    after = shape_of(ops, x, dtype) - shape_of(ops, op.output, dtype) - before
    return ops.pad(g, ops.stack([before, after], axis=1), 0), None, None


@gradient_of("StridedSlice")
def _(ops: Ops, op: core.StridedSlice[Any], g: Tensor) -> Gradient:
    x = op.inputs
    dtype = size_dtype(x.input, x.begin)
    begin, end, strides = (cast(ops, i, dtype) for i in (x.begin, x.end, x.strides))
    shape = shape_of(ops, x.input, dtype)
    spread = ops.strided_slice_grad(shape, begin, end, strides, g, **settings(op))
    return spread, None, None, None


@gradient_of("StridedSliceGrad")
def _(ops: Ops, op: core.StridedSliceGrad[Any], g: Tensor) -> Gradient:
    x = op.inputs
    part = ops.strided_slice(g, x.begin, x.end, x.strides, **settings(op))
    return None, None, None, None, part


@gradient_of("TensorStridedSliceUpdate")
def _(ops: Ops, op: core.TensorStridedSliceUpdate[Any], g: Tensor) -> Gradient:
    x, masks = op.inputs, settings(op)
    part = ops.strided_slice(g, x.begin, x.end, x.strides, **masks)
    rest = ops.tensor_strided_slice_update(
        g, x.begin, x.end, x.strides, ops.zeros_like(part), **masks
    )
    return rest, None, None, None, lambda: sum_to(ops, part, x.value)


def _rows_back(ops: Ops, g: Tensor, x: Tensor, indices: Tensor) -> Tensor:
    return ops.math.unsorted_segment_sum(g, indices, size_of(ops, x, 0))


@gradient_of("Gather")
def _(ops: Ops, op: core.GatherV1[Any], g: Tensor) -> Gradient:
    return _rows_back(ops, g, op.inputs.params, op.inputs.indices), None


@gradient_of("GatherV2")
def _(ops: Ops, op: core.Gather[Any], g: Tensor) -> Gradient:
    x, batch_dims = op.inputs, op.attrs.batch_dims
    if known_value(x.axis) == [0] and not batch_dims:
        return _rows_back(ops, g, x.params, x.indices), None, None
    return gathered_back(ops, g, x.params, x.indices, x.axis, batch_dims), None, None


@gradient_of("ResourceGather")
def _(ops: Ops, op: core.ResourceGather[Any], g: Tensor) -> Gradient:
    x, batch_dims = op.inputs, op.attrs.batch_dims
    if not batch_dims:
        return _rows_back(ops, g, x.resource, x.indices), None
    axis = ops.constant(batch_dims)
    return gathered_back(ops, g, x.resource, x.indices, axis, batch_dims), None


@gradient_of("GatherNd", "ResourceGatherNd")
def _(ops: Ops, op: core.GatherNd[Any], g: Tensor) -> Gradient:
    x, indices = vars(op.inputs).values()
    dtype = size_dtype(x, indices)
    indices = cast(ops, indices, dtype)
    if (known_rank(indices) or 1) == 1:
        # ScatterNd takes no lone index, so it gets a list of one.
        indices, g = ops.expand_dims(indices, 0), ops.expand_dims(g, 0)
    return ops.scatter_nd(indices, g, shape_of(ops, x, dtype), **settings(op)), None


@gradient_of("ScatterNd")
def _(ops: Ops, op: core.ScatterNd[Any], g: Tensor) -> Gradient:
    return None, ops.gather_nd(g, op.inputs.indices, **settings(op)), None


@gradient_of("TensorScatterAdd", "ScatterNdNonAliasingAdd")
def _(ops: Ops, op: core.TensorScatterNdAdd[Any], g: Tensor) -> Gradient:
    return g, None, lambda: ops.gather_nd(g, op.inputs.indices, **settings(op))


@gradient_of("TensorScatterSub")
def _(ops: Ops, op: core.TensorScatterNdSub[Any], g: Tensor) -> Gradient:
    return g, None, lambda: -ops.gather_nd(g, op.inputs.indices, **settings(op))


@gradient_of("TensorScatterUpdate")
def _(ops: Ops, op: core.TensorScatterNdUpdate[Any], g: Tensor) -> Gradient:
    indices, updates, policy = op.inputs.indices, op.inputs.updates, settings(op)

    def update(tensor: Tensor, values: Tensor) -> Tensor:
        return ops.tensor_scatter_nd_update(tensor, indices, values, **policy)

    return (
        lambda: update(g, zeros_like(ops, updates)),
        None,
        # Of the updates to one place, only one shows in the result.
        lambda: moved_back(
            ops,
            g,
            updates,
            lambda ids: update(ops.zeros(ops.shape(g), ids.dtype), ids),
        ),
    )


@gradient_of("TensorScatterMax", "TensorScatterMin")
def _(ops: Ops, op: core.TensorScatterNdMax[Any], g: Tensor) -> Gradient:
    x, policy = op.inputs, settings(op)

    def at_indices(tensor: Tensor) -> Tensor:
        return ops.gather_nd(tensor, x.indices, **policy)

    kept = cast(ops, ops.math.equal(x.tensor, op.output), g.dtype)
    taken = cast(ops, ops.math.equal(x.updates, at_indices(op.output)), g.dtype)
    shares = g / ops.tensor_scatter_nd_add(kept, x.indices, taken, **policy)
    return shares * kept, None, at_indices(shares) * taken


@gradient_of("DynamicPartition")
def _(ops: Ops, op: core.DynamicPartition[Any], gs: Sequence[Tensor]) -> Gradient:
    partitions = op.inputs.partitions
    numbers = positions(ops, shape_of(ops, partitions))
    sources = ops.dynamic_partition(numbers, partitions, len(gs))
    return reshape_like(ops, ops.dynamic_stitch(sources, gs), op.inputs.data), None


@gradient_of("DynamicStitch", "ParallelDynamicStitch")
def _(ops: Ops, op: core.DynamicStitch[Any], g: Tensor) -> Gradient:
    indices = [ops.reshape(x, [-1]) for x in op.inputs.indices]
    joined = ops.concat(indices, 0) if len(indices) > 1 else indices[0]
    rows = rows_or_zeros(ops, g, last_writes(ops, joined, ops.shape(g)[0]))
    parts = ops.split_v(
        rows, ops.stack([ops.size(x) for x in indices]), 0, len(indices)
    )
    pairs = zip(parts, op.inputs.data, strict=True)
    return None, [partial(reshape_like, ops, part, x) for part, x in pairs]


@gradient_of("ExtractVolumePatches")
def _(ops: Ops, op: core.ExtractVolumePatches[Any], g: Tensor) -> Gradient:
    # The kernel takes no integers, and a double counts exactly.
    def extract(ids: Tensor) -> Tensor:
        patches = ops.extract_volume_patches(cast(ops, ids, Float64), **settings(op))
        return cast(ops, patches, ids.dtype)

    return moved_back(ops, g, op.inputs.input, extract)


@gradient_of("ApproxTopK")
def _(ops: Ops, op: core.ApproxTopK[Any], g: Tensor, _: None) -> Gradient:
    x, axis = op.inputs.input, op.attrs.reduction_dimension
    if axis != -1 and axis + 1 != known_rank(x):
        raise NoFormula("its rule serves only the last axis")
    return gathered_back(ops, g, x, op.indices, ops.constant(-1), -1)

"""TensorLists and optionals.

A list's gradient is a list of the same length, in which an element that was never set
stands for zeros. So each read from it says which shape it expects.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from opwright import UNKNOWN_RANK, Int64
from opwright_grad._bodies import beside
from opwright_grad._registry import Gradient, gradient_of
from opwright_grad._rules._forms import last_writes
from opwright_grad._tensors import (
    Tensor,
    cast,
    positions,
    rows_or_zeros,
    shape_of,
    zeros_like,
)
from opwright_tf import Ops, core, data

_ANY_SHAPE = -1


def _length(ops: Ops, handle: Tensor) -> Tensor:
    return beside(ops, handle).tensor_list_length(handle)


@gradient_of("TensorListPushBack")
def _(ops: Ops, op: core.TensorListPushBack, g: Tensor) -> Gradient:
    x = op.inputs.tensor
    return ops.tensor_list_pop_back(g, shape_of(ops, x), x.dtype)


@gradient_of("TensorListPopBack", takes_none=True)
def _(
    ops: Ops, op: core.TensorListPopBack[Any], rest: Tensor | None, g: Tensor | None
) -> Gradient:
    if rest is None:
        length = _length(ops, op.output_handle)
        rest = ops.tensor_list_reserve(_ANY_SHAPE, length, op.tensor.dtype)
    last = zeros_like(ops, op.tensor) if g is None else g
    return ops.tensor_list_push_back(rest, last), None


@gradient_of("TensorListStack")
def _(ops: Ops, op: core.TensorListStack[Any], g: Tensor) -> Gradient:
    return ops.tensor_list_from_tensor(g, _ANY_SHAPE), None


@gradient_of("TensorListFromTensor")
def _(ops: Ops, op: core.TensorListFromTensor, g: Tensor) -> Gradient:
    x = op.inputs.tensor
    return ops.tensor_list_stack(g, shape_of(ops, x)[1:], x.dtype), None


@gradient_of("TensorListGetItem")
def _(ops: Ops, op: core.TensorListGetItem[Any], g: Tensor) -> Gradient:
    length = _length(ops, op.inputs.input_handle)
    blank = ops.tensor_list_reserve(_ANY_SHAPE, length, g.dtype)
    return ops.tensor_list_set_item(blank, op.inputs.index, g), None, None


@gradient_of("TensorListSetItem")
def _(ops: Ops, op: core.TensorListSetItem, g: Tensor) -> Gradient:
    index, item = op.inputs.index, op.inputs.item
    taken = ops.tensor_list_get_item(g, index, shape_of(ops, item), item.dtype)

    def rest() -> Tensor:
        cleared = ops.tensor_list_set_item(g, index, ops.zeros_like(taken))
        if not op.attrs.resize_if_index_out_of_bounds:
            return cleared
        return ops.tensor_list_resize(cleared, _length(ops, op.inputs.input_handle))

    return rest, None, taken


@gradient_of("TensorListResize")
def _(ops: Ops, op: core.TensorListResize, g: Tensor) -> Gradient:
    return ops.tensor_list_resize(g, _length(ops, op.inputs.input_handle)), None


@gradient_of("TensorListGather")
def _(ops: Ops, op: core.TensorListGather[Any], g: Tensor) -> Gradient:
    indices, slots = core.UniqueV1.create(ops.scope, op.inputs.indices)
    sums = ops.math.unsorted_segment_sum(g, slots, ops.size(indices))
    length = _length(ops, op.inputs.input_handle)
    return ops.tensor_list_scatter(sums, indices, _ANY_SHAPE, length), None, None


def _scattered_back(ops: Ops, g: Tensor, x: Tensor, indices: Tensor) -> Tensor:
    rows = ops.tensor_list_gather(g, indices, shape_of(ops, x)[1:], x.dtype)
    shows = last_writes(ops, indices, ops.tensor_list_length(g)) >= 0
    turns = positions(ops, ops.shape(indices))
    return rows_or_zeros(ops, rows, ops.select(shows, turns, -1))


@gradient_of("TensorListScatterV2", "TensorListScatter")
def _(ops: Ops, op: core.TensorListScatter, g: Tensor) -> Gradient:
    rows = _scattered_back(ops, g, op.inputs.tensor, op.inputs.indices)
    return rows, *[None] * (len(vars(op.inputs)) - 1)


@gradient_of("TensorListScatterIntoExistingList")
def _(ops: Ops, op: core.TensorListScatterIntoExistingList, g: Tensor) -> Gradient:
    x, indices = op.inputs.tensor, op.inputs.indices
    rest = ops.tensor_list_scatter_into_existing_list(g, zeros_like(ops, x), indices)
    return (
        ops.tensor_list_resize(rest, _length(ops, op.inputs.input_handle)),
        lambda: _scattered_back(ops, g, x, indices),
        None,
    )


@gradient_of("TensorListConcatV2", "TensorListConcat")
def _(ops: Ops, op: core.TensorListConcat[Any], g: Tensor, _: None) -> Gradient:
    shape = ops.concat([[-1], ops.shape(g)[1:]], 0)
    pieces = ops.tensor_list_split(g, shape, op.lengths)
    return pieces, *[None] * (len(vars(op.inputs)) - 1)


@gradient_of("TensorListSplit")
def _(ops: Ops, op: core.TensorListSplit, g: Tensor) -> Gradient:
    x, lengths = op.inputs.tensor, cast(ops, op.inputs.lengths, Int64)
    shape = ops.concat([[-1], shape_of(ops, x)[1:]], 0)
    return ops.tensor_list_concat(g, shape, lengths, x.dtype).tensor, None, None


@gradient_of("OptionalFromValue")
def _(ops: Ops, op: data.OptionalFromValue, g: Tensor) -> Gradient:
    dtypes = [x.dtype for x in op.inputs.components]
    return ops.data.optional_get_value(g, dtypes, [UNKNOWN_RANK] * len(dtypes))


@gradient_of("OptionalGetValue")
def _(ops: Ops, op: data.OptionalGetValue, gs: Sequence[Tensor | None]) -> Gradient:
    pairs = zip(gs, op.op.outputs, strict=True)
    return ops.data.optional_from_value(
        [zeros_like(ops, y) if g is None else g for g, y in pairs]
    )

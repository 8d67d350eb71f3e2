"""`operand[...]`: NumPy's basic indexing as one StridedSlice."""

import operator
from typing import Any

from opwright._calls._build import build
from opwright._ir import _builtin_ops
from opwright._ir._operand import Operand
from opwright._ir._scope import Scope
from opwright._schema._dtypes import Int32, Int64
from opwright._schema._errors import ArgumentError, brief

_MOST_INDEXES = 31  # The kernel keeps each mask in a signed 32-bit integer.


def subscript(scope: Scope, operand: Operand[Any], index: object) -> Operand[Any]:
    items = index if isinstance(index, tuple) else (index,)
    if len(items) > 1 and sum(item is Ellipsis for item in items) > 1:
        raise ArgumentError("An index can hold only one ellipsis (...).")
    if len(items) > _MOST_INDEXES:
        raise ArgumentError(f"An index can hold at most {_MOST_INDEXES} items.")
    masks: dict[str, int] = {}
    rows = []
    for position, item in enumerate(items or (Ellipsis,)):
        row, flags = _row(item)
        rows.append(row)
        for flag in flags:
            masks[flag] = masks.get(flag, 0) | 1 << position
    inputs = (operand, *_columns(scope, rows))
    result: Operand[Any] = build(_builtin_ops.get("StridedSlice"), scope, inputs, masks)
    return result


def _row(item: Any) -> tuple[tuple[Any, Any, Any], list[str]]:
    """The begin, end and stride of one item, and the masks that it sets."""
    if item is None:
        return (0, 0, 1), ["new_axis_mask"]
    if item is Ellipsis:
        return (0, 0, 1), ["ellipsis_mask"]
    if not isinstance(item, slice):
        position = _integer(item)
        # With this mask the kernel reads no end.
        return (position, position, 1), ["shrink_axis_mask"]
    begin, end = (0 if x is None else _integer(x) for x in (item.start, item.stop))
    stride = 1 if item.step is None else _integer(item.step)
    if isinstance(stride, int) and not stride:
        raise ArgumentError("A slice's step cannot be zero.")
    open_ends = {"begin_mask": item.start is None, "end_mask": item.stop is None}
    return (begin, end, stride), [mask for mask, is_set in open_ends.items() if is_set]


def _integer(item: Any) -> int | Operand[Any]:
    if isinstance(item, Operand):
        if item.dtype in (Int32, Int64):
            return item
    elif not isinstance(item, bool):
        try:
            # NumPy clamps bounds to the axis, and no axis is longer than this.
            return max(-(2**62), min(operator.index(item), 2**62))
        except TypeError:
            pass
    raise ArgumentError(
        "An index is an int, a scalar Int32 or Int64 operand, a slice, None or ..., "
        f"but got {brief(item)}. To pick by a list or a mask, use `ops.gather`."
    )


def _columns(scope: Scope, rows: list[tuple[Any, Any, Any]]) -> list[Any]:
    """The begins, ends and strides: lists of ints, or packed if they hold operands."""
    dtypes = {x.dtype for row in rows for x in row if isinstance(x, Operand)}
    if not dtypes:
        return [*zip(*rows, strict=True)]
    if len(dtypes) > 1:
        raise ArgumentError("An index cannot mix Int32 and Int64 operands.")
    return [
        (
            build(_builtin_ops.get("Pack"), scope, [column])
            if any(isinstance(x, Operand) for x in column)
            else column
        )
        for column in zip(*rows, strict=True)
    ]

"""Ops that slice, gather and scatter."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

from opwright._inference import _sizes
from opwright._inference._facts import UNKNOWN, Fact, Facts, Shapes, Texts, is_small
from opwright._inference._sizes import (
    Dims,
    Ints,
    Mismatch,
    Size,
    Sizes,
    axis_in,
    known,
    spell,
    unknown,
)


def _take(x: Fact, picks: Sequence[Sequence[int] | None]) -> Ints:
    """The elements at these indices of each axis."""
    shape = known(x.shape)
    if x.value is None or shape is None or None in picks:
        return None
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    offsets = [
        [i * step for i in p or ()] for p, step in zip(picks, strides, strict=True)
    ]
    return tuple(x.value[sum(place)] for place in itertools.product(*offsets))


def _same_length(*lists: Ints) -> int | None:
    lengths = sorted({len(numbers) for numbers in lists if numbers is not None})
    if len(lengths) > 1:
        raise Mismatch(f"the lengths {lengths[0]} and {lengths[1]} must be equal")
    return lengths[0] if lengths else None


def block(x: Fact, begin: Ints, sizes: Ints) -> Fact:
    """The block of these sizes from `begin` on. A size of -1 reaches to the end."""
    rank = _same_length(x.shape, begin, sizes)
    if rank is None:
        return UNKNOWN
    shape: list[Size] = []
    picks: list[range | None] = []
    lists = [_sizes.with_rank(numbers, rank) for numbers in (x.shape, begin, sizes)]
    for whole, start, size in zip(*lists, strict=True):
        length = _sizes.subtract(whole, start) if size == -1 else size
        first, span = (n if isinstance(n, int) else 0 for n in (start, length))
        if min(first, span) < 0 or (isinstance(whole, int) and first + span > whole):
            raise Mismatch(
                f"a block of {spell(sizes)} from {spell(begin)} does not lie within "
                f"{spell(x.shape)}"
            )
        shape.append(length)
        picks.append((known((start, length)) and range(first, first + span)) or None)
    return Fact(tuple(shape), _take(x, picks))


def strided_slice(
    x: Fact,
    begin: Ints,
    end: Ints,
    strides: Ints,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Fact:
    """The result of indexing as Python does, with the masks of `StridedSlice`."""
    count = _same_length(begin, end, strides)
    if count is None or x.shape is None or count > 32:
        return UNKNOWN
    starts, stops, steps = (_sizes.with_rank(n, count) for n in (begin, end, strides))
    ellipses = [i for i in range(count) if ellipsis_mask >> i & 1]
    if len(ellipses) > 1:
        raise Mismatch("an index can have only one ellipsis")
    used = sum(not (ellipsis_mask | new_axis_mask) >> i & 1 for i in range(count))
    if used > len(x.shape):
        raise Mismatch(f"{used} indices are too many for a rank of {len(x.shape)}")

    shape: list[Size] = []
    picks: list[range | None] = []
    for i in range(count + (not ellipses)):
        if i == count or i in ellipses:
            skipped = x.shape[len(picks) :][: len(x.shape) - used]
            shape += skipped
            picks += [range(d) if isinstance(d, int) else None for d in skipped]
        elif new_axis_mask >> i & 1:
            shape.append(1)
        elif shrink_axis_mask >> i & 1:
            picks.append(_one_index(x.shape[len(picks)], starts[i]))
        else:
            bounds = [
                () if mask >> i & 1 else (numbers[i],)
                for mask, numbers in ((begin_mask, starts), (end_mask, stops))
            ]
            size, pick = _stretch(x.shape[len(picks)], bounds[0], bounds[1], steps[i])
            shape.append(size)
            picks.append(pick)
    return Fact(tuple(shape), _take(x, picks))


def _one_index(size: Size, index: Size) -> range | None:
    if not isinstance(size, int) or not isinstance(index, int):
        return None
    if not -size <= index < size:
        raise Mismatch(f"the index {index} is outside an axis of size {size}")
    return range(index % size, index % size + 1)


def _stretch(
    size: Size, start: Sizes, stop: Sizes, step: Size
) -> tuple[Size, range | None]:
    """The length and the indices of one slice. A bound that is left out is empty."""
    if step == 0:
        raise Mismatch("a stride cannot be 0")
    first, last = known(start), known(stop)
    if isinstance(size, int) and isinstance(step, int) and None not in (first, last):
        indices = range(size)[
            first[0] if first else None : last[0] if last else None : step
        ]
        return len(indices), indices
    is_whole = (step == -1 and not start and not stop) or (
        step == 1 and start in ((), (0,)) and stop in ((), (size,))
    )
    return (size if is_whole or size == 0 else None), None


def gather(
    x: Fact,
    indices: Fact,
    axis: Size = 0,
    batch_dims: int = 0,
    compares_batches: bool = True,
) -> Fact:
    """The slices at these indices of an axis, after `batch_dims` shared axes."""
    _sizes.need_rank(x.shape, 1, "what is gathered from")
    if x.shape is not None and isinstance(axis, int):
        axis = axis_in(axis, len(x.shape))
    if x.shape is None or indices.shape is None:
        return UNKNOWN
    if abs(batch_dims) > len(indices.shape):
        raise Mismatch(f"the indices have fewer than {abs(batch_dims)} axes")
    shared = batch_dims + len(indices.shape) if batch_dims < 0 else batch_dims
    if not isinstance(axis, int):
        return Fact(unknown(len(x.shape) + len(indices.shape) - 1 - shared))
    if axis < shared:
        raise Mismatch(f"axis {axis} is one of the {shared} batch axes")
    batch = x.shape[:shared]
    if compares_batches:
        batch = _sizes.merge(batch, indices.shape[:shared]) or ()
    shape = batch + x.shape[shared:axis] + indices.shape[shared:] + x.shape[axis + 1 :]
    chosen, sizes = known(indices.value), known(x.shape)
    if x.value is None or chosen is None or sizes is None or shared:
        return Fact(shape)
    if not is_small(shape) or not all(0 <= index < sizes[axis] for index in chosen):
        return Fact(shape)
    picks = [chosen if i == axis else range(size) for i, size in enumerate(sizes)]
    return Fact(shape, _take(x, picks))


def gather_nd(shape: Dims, indices: Dims) -> Dims:
    """The slices that the rows of `indices` address."""
    _sizes.need_rank(indices, 1, "the indices")
    if shape is None or indices is None or not isinstance(depth := indices[-1], int):
        return None
    if depth > len(shape):
        raise Mismatch(f"{depth} indices are too many for a rank of {len(shape)}")
    return indices[:-1] + shape[depth:]


def scatter_nd(shape: Dims, indices: Dims, updates: Dims) -> Dims:
    """The shape, whose slices at the rows of `indices` must fit the updates."""
    _sizes.need_rank(indices, 1, "the indices")
    if indices is None or updates is None or 0 in indices or 0 in updates:
        return shape
    # Kernels also take a vector of indices as a column, and compare only the counts.
    if len(indices) > 1:
        rows = indices[:-1]
        _sizes.need_rank(updates, len(rows), "the updates")
        _sizes.merge(rows, updates[: len(rows)])
        _sizes.merge(gather_nd(shape, indices), updates)
    return shape


def scatter(shape: Dims, indices: Dims, updates: Dims) -> Dims:
    """The shape, whose rows at `indices` must fit the updates, unless they are a scalar."""
    if shape and indices is not None and updates:
        _sizes.merge(indices + shape[1:], updates)
    return shape


def stitch(indices: Facts, data: Facts) -> Fact:
    """The rows of all `data`, each at its index."""
    row: Dims = None
    for places, rows in zip(indices, data, strict=False):
        if places.shape is not None and rows.shape is not None:
            _sizes.need_rank(rows.shape, len(places.shape), "the data")
            _sizes.merge(places.shape, rows.shape[: len(places.shape)])
            row = _sizes.merge(row, rows.shape[len(places.shape) :])
    if row is None:
        return UNKNOWN
    lists = [known(places.value) for places in indices]
    if None in lists:
        return Fact((None, *row))
    length = max((i + 1 for numbers in lists for i in numbers or ()), default=0)
    if row or not is_small((length,)) or len(indices) != len(data):
        return Fact((length, *row))
    found: dict[int, Size] = {}
    for numbers, rows in zip(lists, data, strict=True):
        found.update(
            zip(numbers or (), rows.value or itertools.repeat(None), strict=False)
        )
    return Fact((length,), tuple(map(found.get, range(length))))


def reverse(x: Fact, axes: Ints) -> Fact:
    """The tensor reversed along these axes."""
    if x.shape is None:
        return UNKNOWN
    places = [axis_in(a, len(x.shape)) for a in axes or () if isinstance(a, int)]
    if len(set(places)) < len(places):
        raise Mismatch(f"the axes {spell(axes)} name one axis twice")
    is_vector = len(x.shape) == 1 and places == [0]
    return Fact(x.shape, x.value[::-1] if x.value and is_vector else None)


def total_rows(shapes: Shapes) -> Size:
    """The sum of the first sizes."""
    return _sizes.total(shape[0] if shape else None for shape in shapes)


def unique(shape: Dims, axes: Ints) -> Dims:
    """The shape without repeated slices along one axis, or of a vector if none is given."""
    if axes is not None and len(axes) > 1:
        raise Mismatch(f"expected one axis or none, but got {len(axes)}")
    if axes == ():
        _sizes.with_rank(shape, 1)
    if shape is None or not axes or not isinstance(axes[0], int):
        return (None,) if axes == () else shape and unknown(len(shape))
    return _sizes.replaced(shape, axis_in(axes[0], len(shape)), None)


def unique_count(shape: Dims, axes: Ints) -> Size:
    """The number of slices that `unique` compares."""
    axis = 0 if axes == () or (shape and len(shape) == 1) else axes and axes[0]
    return shape[axis_in(axis, len(shape))] if shape and isinstance(axis, int) else None


def ragged_to_dense(shape: Ints, values: Dims, partitions: Texts) -> Dims:
    """The padded form of a ragged tensor, in which a size of -1 is the least that fits."""
    if values is None:
        return _sizes.as_dims(shape)
    ragged_rank = sum(kind != b"FIRST_DIM_SIZE" for kind in partitions)
    rank = ragged_rank + len(values)
    return _sizes.with_rank(_sizes.as_dims(shape), rank, "the shape")

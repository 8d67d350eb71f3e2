"""Ops that rearrange, join, split, pad and reduce."""

from __future__ import annotations

import functools
import math

from opwright._inference import _sizes
from opwright._inference._facts import UNKNOWN, DataType, Fact, Facts, Shapes, is_small
from opwright._inference._sizes import (
    Dims,
    Ints,
    Mismatch,
    Size,
    Sizes,
    axis_in,
    known,
    replaced,
    spell,
    unknown,
)
from opwright._inference.functions.values import exactly


def reshape(x: Fact, shape: Ints) -> Fact:
    """The same elements in another shape, in which one size may be -1."""
    if shape is None:
        return UNKNOWN
    negative = [size for size in shape if isinstance(size, int) and size < 0]
    if negative not in ([], [-1]):
        raise Mismatch(f"only one size of {spell(shape)} may be negative, and only -1")
    have = _sizes.product(x.shape)
    # An element that is not known at all may be the -1.
    gaps = [axis for axis, size in enumerate(shape) if size == -1 or size is None]
    if not gaps and _sizes.differ(have, _sizes.product(shape)):
        raise Mismatch(
            f"{have} elements do not fill the shape {spell(shape)}, which has "
            f"{_sizes.product(shape)}"
        )
    if not gaps and isinstance(have, int) and have:
        gaps = [axis for axis, size in enumerate(shape) if not isinstance(size, int)]
    if len(gaps) != 1 or x.shape is None:
        return Fact(_sizes.as_dims(shape), x.value)
    rest = replaced(shape, gaps[0])
    given = _sizes.product(rest)
    if isinstance(have, int) and isinstance(given, int) and given and have % given:
        raise Mismatch(
            f"{have} elements do not fill the shape {spell(shape)}, which has a "
            f"multiple of {given}"
        )
    is_inferred = shape[gaps[0]] == -1 or (isinstance(given, int) and given > 0)
    missing = _missing_size(x.shape, rest) if is_inferred else None
    return Fact(replaced(shape, gaps[0], missing), x.value)


def _missing_size(source: Sizes, given: Sizes) -> Size:
    # Where a given size is 0, the kernel leaves out every 0 on both sides. So a size
    # that may be 0 cancels only against itself, and only if the others cannot be 0.
    left, divisor = list(source), 1
    for size in given:
        if isinstance(size, int) and size > 0:
            divisor *= size
        elif size in left:
            left.remove(size)
        else:
            return None
    rest = _sizes.product(tuple(left))
    if len(left) < len(source) and not (isinstance(rest, int) and rest > 0):
        return None
    if isinstance(rest, int) and rest % divisor:
        return None
    return _sizes.floor_divide(rest, divisor)


def expand_dims(x: Fact, axis: Fact) -> Fact:
    """The tensor with a new axis of size 1."""
    if _sizes.differ(_sizes.product(axis.shape), 1):
        raise Mismatch("the axis must be one number")
    if x.shape is None:
        return UNKNOWN
    if not isinstance(axis.number, int):
        return Fact(unknown(len(x.shape) + 1) if x.shape else (1,))
    place = axis_in(axis.number, len(x.shape) + 1)
    return Fact((*x.shape[:place], 1, *x.shape[place:]), x.value)


def squeeze(x: Fact, axes: Ints) -> Fact:
    """The tensor without these axes of size 1, or without all if none is given."""
    chosen = known(axes)
    if x.shape is None or chosen is None or (not chosen and known(x.shape) is None):
        return UNKNOWN
    if not chosen:
        return Fact(tuple(size for size in x.shape if size != 1), x.value)
    places = {axis_in(axis, len(x.shape)) for axis in chosen}
    for place in places:
        if _sizes.differ(x.shape[place], 1):
            raise Mismatch(f"axis {place} has size {x.shape[place]}, and not 1")
    return Fact(tuple(d for i, d in enumerate(x.shape) if i not in places), x.value)


def transpose(x: Fact, order: Ints) -> Fact:
    """The tensor with its axes in another order."""
    if order is None:
        return Fact(x.shape and unknown(len(x.shape)))
    shape = _sizes.with_rank(x.shape, len(order))
    axes = [axis_in(a, len(shape)) if isinstance(a, int) else None for a in order]
    for axis in axes:
        if axis is not None and axes.count(axis) > 1:
            raise Mismatch(f"the permutation {spell(order)} repeats axis {axis}")
    if len(shape) < 2:
        return Fact(shape, x.value)
    result = tuple(None if axis is None else shape[axis] for axis in axes)
    if x.value and axes == [1, 0] and isinstance(width := shape[1], int):
        return Fact(result, tuple(v for i in range(width) for v in x.value[i::width]))
    return Fact(result)


def stack(tensors: Facts, axis: int) -> Fact:
    """Tensors of one shape, side by side along a new axis."""
    shape = functools.reduce(_sizes.merge, [x.shape for x in tensors], None)
    if shape is None:
        return UNKNOWN
    place = axis_in(axis, len(shape) + 1)
    result = (*shape[:place], len(tensors), *shape[place:])
    parts = [Fact(shape, x.value) for x in tensors]
    return Fact(result, _interleave(parts, result, place))


def _interleave(parts: Facts, shape: Sizes, axis: int) -> Ints:
    """The value of tensors that are joined along an axis, into one of this shape."""
    if not is_small(shape) or all(part.value is None for part in parts):
        return None
    rows = math.prod(known(shape[:axis]) or ())
    values = [part.elements or () for part in parts]
    return tuple(
        element
        for row in range(rows)
        for value in values
        for element in value[len(value) // rows * row : len(value) // rows * (row + 1)]
    )


def unstack(x: Fact, count: int, axis: int) -> Facts:
    """The `count` slices along an axis."""
    if x.shape is None:
        return ()
    place = axis_in(axis, len(x.shape))
    if _sizes.differ(x.shape[place], count):
        raise Mismatch(f"axis {place} has size {x.shape[place]}, and not {count}")
    shape = replaced(x.shape, place)
    if x.value and place == 0:
        step = len(x.value) // count
        return [Fact(shape, x.value[i * step : (i + 1) * step]) for i in range(count)]
    return [Fact(shape)] * count


def concat(tensors: Facts, axis: Size) -> Fact:
    """Tensors end to end along an axis."""
    ranks = sorted({len(x.shape) for x in tensors if x.shape is not None})
    if len(ranks) > 1:
        raise Mismatch(f"the ranks {ranks[0]} and {ranks[1]} must be equal")
    if not ranks:
        return UNKNOWN
    if ranks == [0]:
        raise Mismatch("scalars have no axis to be joined along; stack them")
    if not isinstance(axis, int) and ranks != [1]:
        return Fact(unknown(ranks[0]))
    place = axis_in(axis, ranks[0]) if isinstance(axis, int) else 0
    shapes = [_sizes.with_rank(x.shape, ranks[0]) for x in tensors]
    result = tuple(
        (
            _sizes.total(sizes)
            if i == place
            else functools.reduce(
                functools.partial(_sizes.merge_sizes, of=f"axis {i}"), sizes
            )
        )
        for i, sizes in enumerate(zip(*shapes, strict=True))
    )
    parts = [
        Fact(replaced(result, place, s[place]), x.value)
        for s, x in zip(shapes, tensors, strict=True)
    ]
    return Fact(result, _interleave(parts, result, place))


def split(x: Fact, axis: Size, count: int) -> Facts:
    """`count` equal parts along an axis."""
    if x.shape is None or count < 1:
        return ()
    if not isinstance(axis, int):
        return [Fact(x.shape if count == 1 else unknown(len(x.shape)))] * count
    place = axis_in(axis, len(x.shape))
    return _parts(
        x, x.shape, place, (_sizes.divide_exactly(x.shape[place], count),) * count
    )


def split_sizes(x: Fact, sizes: Ints, axis: Size, count: int) -> Facts:
    """Parts of these sizes along an axis. One size may be -1."""
    if sizes is not None and len(sizes) != count:
        raise Mismatch(f"{count} parts need as many sizes, but got {len(sizes)}")
    if x.shape is None:
        return ()
    _sizes.need_rank(x.shape, 1)
    if not isinstance(axis, int):
        return [Fact(x.shape if count == 1 else unknown(len(x.shape)))] * count
    place = axis_in(axis, len(x.shape))
    whole = x.shape[place]
    sizes = (None,) * count if sizes is None else sizes
    gaps = [i for i, size in enumerate(sizes) if size is None or size == -1]
    given = _sizes.total(size for size in sizes if size is not None and size != -1)
    rest = _sizes.subtract(whole, given)
    if isinstance(rest, int) and (rest < 0 or (rest and not gaps)):
        raise Mismatch(f"the sizes {spell(sizes)} do not add up to {whole}")
    if len(gaps) == 1:
        sizes = replaced(sizes, gaps[0], rest)
    return _parts(x, x.shape, place, tuple(map(_sizes.as_size, sizes)))


def _parts(x: Fact, shape: Sizes, axis: int, sizes: Sizes) -> Facts:
    lengths = known(sizes)
    if x.value is None or len(shape) > 1 or lengths is None:
        return [Fact(replaced(shape, axis, size)) for size in sizes]
    parts, start = [], 0
    for length in lengths:
        parts.append(Fact((length,), x.value[start : (start := start + length)]))
    return parts


def tile(x: Fact, multiples: Ints) -> Fact:
    """The tensor repeated along each axis."""
    if multiples is None:
        return Fact(x.shape and unknown(len(x.shape)))
    if any(isinstance(times, int) and times < 0 for times in multiples):
        raise Mismatch(f"the multiples {spell(multiples)} cannot be negative")
    sizes = _sizes.with_rank(x.shape, len(multiples))
    shape = tuple(map(_sizes.multiply, sizes, multiples))
    if (
        x.value
        and len(shape) == 1
        and is_small(shape)
        and isinstance(multiples[0], int)
    ):
        return Fact(shape, x.value * multiples[0])
    return Fact(shape)


def pad(shape: Dims, paddings: Ints, sign: int = 1) -> Dims:
    """The shape with a pair of paddings added to each axis, or with -1 taken off."""
    if paddings is None or len(paddings) % 2:
        return shape and unknown(len(shape))
    if any(isinstance(size, int) and size < 0 for size in paddings):
        raise Mismatch(f"the paddings {spell(paddings)} cannot be negative")
    sizes = _sizes.with_rank(shape, len(paddings) // 2)
    change = _sizes.add if sign > 0 else _sizes.subtract
    result = tuple(map(change, sizes, map(_sizes.add, paddings[::2], paddings[1::2])))
    if any(isinstance(size, int) and size < 0 for size in result):
        raise Mismatch(f"the paddings {spell(paddings)} exceed {spell(shape)}")
    return result


def broadcast_to(shape: Dims, target: Ints) -> Dims:
    """The target, to which the shape must broadcast."""
    result = exactly(target)
    if shape is None or result is None:
        return result
    _sizes.need_rank(result, len(shape), "the target shape")
    extra = len(result) - len(shape)
    fixed = tuple(d if isinstance(d, int) and d != 1 else None for d in shape)
    if not _sizes.compatible(fixed, result[extra:]):
        raise Mismatch(f"{spell(shape)} does not broadcast to {spell(result)}")
    return _sizes.merge(result, (None,) * extra + fixed)


def reduce(shape: Dims, axes: Ints, keep_dims: bool = False) -> Dims:
    """The shape without these axes, or with 1 for each."""
    if shape is None or (not shape and axes is None):
        return shape
    chosen = known(axes)
    if chosen is not None:
        places = {axis_in(axis, len(shape)) for axis in chosen}
        if keep_dims:
            return tuple(1 if i in places else d for i, d in enumerate(shape))
        return tuple(d for i, d in enumerate(shape) if i not in places)
    if keep_dims:
        return tuple(1 if size == 1 else None for size in shape)
    return unknown(len(shape) - 1) if axes is not None and len(axes) == 1 else None


def accumulate(operation: str, x: Fact, axes: Ints, keep_dims: bool) -> Fact:
    """As `reduce`, with the value of an "add" or a "multiply" over all elements."""
    shape = reduce(x.shape, axes, keep_dims)
    if x.value is None or _sizes.product(shape) != 1:
        return Fact(shape)
    combine = {"add": _sizes.total, "multiply": _sizes.product}.get(operation)
    return Fact(shape, combine and (combine(x.value),))


def along(shape: Dims, axes: Ints) -> Dims:
    """The shape, which must have these axes."""
    for axis in axes or ():
        if shape is not None and isinstance(axis, int):
            axis_in(axis, len(shape))
    return shape


def resized(shape: Dims, axis: Size, size: Size) -> Dims:
    """The shape with another size at one axis."""
    if shape is None or not isinstance(axis, int):
        return shape and unknown(len(shape))
    return replaced(shape, axis_in(axis, len(shape)), _sizes.as_size(size))


def insert(shape: Dims, axis: int, size: Size) -> Dims:
    """The shape with a new axis."""
    if shape is None:
        return None
    place = axis_in(axis, len(shape) + 1)
    return (*shape[:place], _sizes.as_size(size), *shape[place:])


def bitcast(shape: Dims, source: DataType, target: DataType) -> Dims:
    """The shape of the same bytes, read in another dtype."""
    have, want = _width(source), _width(target)
    if shape is None or not have or not want:
        return None
    if have >= want:
        return shape if have == want else (*shape, have // want)
    if not shape or _sizes.differ(shape[-1], want // have):
        raise Mismatch(f"the last axis must have size {want // have}")
    return shape[:-1]


def width(dtype: DataType) -> Size:
    """The bytes in one element."""
    return _width(dtype) or None


def _width(dtype: DataType) -> int:
    bits = "".join(filter(str.isdigit, dtype.name.partition("_")[0]))
    return 1 if dtype.name == "bool" else int(bits or 0) // 8


def select(condition: Dims, shape: Dims) -> Dims:
    """The shape, given a condition that is a scalar, has it too, or picks its rows."""
    if not condition:
        return shape
    if len(condition) > 1:
        return _sizes.merge(condition, shape)
    if shape is None:
        return None
    _sizes.need_rank(shape, 1, "each choice")
    return (_sizes.merge_sizes(shape[0], condition[0]), *shape[1:])


def with_batch(batch: Dims, shapes: Shapes) -> Shapes:
    """Each shape, after the sizes of `batch`."""
    return [None if batch is None or s is None else batch + s for s in shapes]


def any_batch(shapes: Shapes) -> Shapes:
    """Each shape, with an unknown first size."""
    return [shape and (None, *shape[1:]) for shape in shapes]

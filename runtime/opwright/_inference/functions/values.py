"""Sizes, and the small integer tensors from which programs compute shapes."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from opwright._inference import _sizes
from opwright._inference._facts import (
    MOST_ELEMENTS,
    UNKNOWN,
    Fact,
    Facts,
    Shapes,
    Texts,
    is_small,
    join,
    vector,
)
from opwright._inference._sizes import Dims, Ints, Mismatch, Size, known
from opwright._schema._errors import Misfit

if TYPE_CHECKING:
    from opwright._schema._tensors import Tensor

_SCALAR = Fact(())


def constant(tensor: Tensor) -> Fact:
    """A tensor attr's shape and value."""
    shape, dtype = tensor.shape, tensor.dtype.name
    try:
        if dtype in ("int32", "int64") and (not shape or is_small(shape)):
            return Fact(shape, tuple(tensor.elements()))
        if not shape and dtype == "bool":
            return Fact((), tuple(map(int, tensor.elements())))
        if not shape and dtype in ("float32", "float64"):
            (real,) = tensor.elements()
            return Fact((), None, None, real) if math.isfinite(real) else _SCALAR
    except Misfit:
        return UNKNOWN  # A damaged constant never runs; `lint` reports it.
    return Fact(shape)


def same(x: Fact, shape: Dims = None) -> Fact:
    """The tensor itself, with its value and contents. It must have `shape`."""
    return x if shape is None else x._replace(shape=_sizes.merge(x.shape, shape))


def each(tensors: Facts) -> Facts:
    """The tensors themselves."""
    return tensors


def either(tensors: Facts) -> Fact:
    """Any one of the tensors."""
    return functools.reduce(join, tensors) if tensors else UNKNOWN


def cast(x: Fact) -> Fact:
    """The tensor in another dtype."""
    return Fact(x.shape, x.value)


def rank(shape: Dims) -> Size:
    """The number of axes."""
    return None if shape is None else len(shape)


def count(shape: Dims) -> Size:
    """The number of elements."""
    return _sizes.product(shape)


def length(shapes: Shapes) -> Size:
    """The number of tensors in a list."""
    return len(shapes)


def first(shapes: Shapes) -> Dims:
    """The shape of a list's first tensor."""
    return shapes[0] if shapes else None


def count_texts(texts: Texts) -> Size:
    """The number of strings in an attr."""
    return len(texts)


def equal(a: Size, b: Size) -> Size:
    """The better known of two sizes that must be equal."""
    return _sizes.merge_sizes(a, b)


def as_many(shape: Dims, other: Dims) -> Dims:
    """The shape, which must have as many elements as the other."""
    _sizes.merge_sizes(count(shape), count(other), "numbers of elements")
    return shape


def or_else(shape: Dims, fallback: Dims) -> Dims:
    """The shape if its rank is known, and else the fallback."""
    return fallback if shape is None else shape


def least(a: Size, b: Size) -> Size:
    """The smaller of two sizes."""
    if isinstance(a, int) and isinstance(b, int):
        return min(a, b)
    return a if a == b else None


def most(a: Size, b: Size) -> Size:
    """The larger of two sizes."""
    if isinstance(a, int) and isinstance(b, int):
        return max(a, b)
    return a if a == b else None


def up_to(size: Size, limit: Size) -> Size:
    """The size, which may not exceed the limit."""
    if isinstance(size, int) and isinstance(limit, int) and size > limit:
        raise Mismatch(f"the size {size} must be at most {limit}")
    return size


def positive(size: Size) -> Size:
    """The number if it is above 0, and else an unknown size."""
    return size if isinstance(size, int) and size > 0 else None


def size_at(shape: Dims, axis: Size) -> Size:
    """The size of one axis."""
    if shape is None or not isinstance(axis, int):
        return None
    return shape[_sizes.axis_in(axis, len(shape))]


def of_rank(rank: Size) -> Dims:
    """A shape of that many unknown sizes."""
    return _sizes.unknown(rank)


def rank_between(shape: Dims, lowest: int, highest: int) -> Dims:
    """The shape, whose rank must lie in a range."""
    if shape is not None and not lowest <= len(shape) <= highest:
        raise Mismatch(f"the rank must be from {lowest} to {highest}, not {len(shape)}")
    return shape


def broadcast(a: Dims, b: Dims) -> Dims:
    """The shape to which both broadcast."""
    return _sizes.broadcast(a, b)


def compare(a: Dims, b: Dims) -> Dims:
    """As `broadcast`, but a scalar where the shapes do not broadcast."""
    if a is None or b is None:
        return None
    pairs = list(zip(reversed(a), reversed(b), strict=False))
    if all(1 in (x, y) or (x is not None and x == y) for x, y in pairs):
        return _sizes.broadcast(a, b)
    return () if any(1 not in pair and _sizes.differ(*pair) for pair in pairs) else None


def alike(a: Dims, b: Dims) -> Dims:
    """The shape of two tensors that have one shape, unless either is a scalar."""
    if a == () or b == ():
        return b if a == () else a
    return _sizes.merge(a, b)


def all_alike(shapes: Shapes) -> Dims:
    """As `alike`, for a list."""
    start: Dims = ()
    return functools.reduce(alike, shapes, start)


def scalar(size: Size) -> Fact:
    """A scalar that holds the size."""
    return Fact((), (size,))


def sizes_of(shape: Dims) -> Fact:
    """A vector that holds the shape."""
    return vector(shape)


def sizes_of_each(shapes: Shapes) -> Facts:
    """A vector for each shape."""
    return [*map(vector, shapes)]


def _remainder(a: Size, b: Size) -> Size:
    return a % b if isinstance(a, int) and isinstance(b, int) and b else None


def _test(holds: Callable[[int, int], int]) -> Callable[[Size, Size], Size]:
    """An operation that gives 1 for true and 0 for false."""

    def test(a: Size, b: Size) -> Size:
        return int(holds(a, b)) if isinstance(a, int) and isinstance(b, int) else None

    return test


_OPERATIONS: Mapping[str, Callable[[Size, Size], Size]] = {
    "add": _sizes.add,
    "subtract": _sizes.subtract,
    "multiply": _sizes.multiply,
    "floor_divide": _sizes.floor_divide,
    "floor_mod": _remainder,
    "maximum": most,
    "minimum": least,
    "equal": _test(operator.eq),
    "not_equal": _test(operator.ne),
    "less": _test(operator.lt),
    "less_equal": _test(operator.le),
    "greater": _test(operator.gt),
    "greater_equal": _test(operator.ge),
    "and": _sizes.multiply,
    "or": lambda a, b: 1 if 1 in (a, b) else most(a, b),
}


def elementwise(operation: str, x: Fact, y: Fact) -> Fact:
    """The broadcast result of "add", "multiply" or the like, with its value."""
    shape = _sizes.broadcast(x.shape, y.shape)
    if (x.value is None and y.value is None) or not is_small(shape):
        return Fact(shape)
    a, b = _spread(x, shape), _spread(y, shape)
    if a is None or b is None or operation not in _OPERATIONS:
        return Fact(shape)
    return Fact(shape, tuple(map(_OPERATIONS[operation], a, b)))


def _spread(x: Fact, shape: Dims) -> Ints:
    elements, wanted = x.elements, _sizes.product(shape)
    if elements is None or not isinstance(wanted, int):
        return None
    if len(elements) == 1:
        return elements * wanted
    return elements if len(elements) == wanted else None


def negative(x: Fact) -> Fact:
    """The tensor with its signs changed."""
    return Fact(x.shape, x.value and tuple(_sizes.multiply(v, -1) for v in x.value))


def fill(shape: Ints, value: Size) -> Fact:
    """A tensor of that shape, all of whose elements are `value`."""
    dims = exactly(shape)
    size = _sizes.product(dims)
    if value is None or not is_small(dims) or not isinstance(size, int):
        return Fact(dims)
    return Fact(dims, (value,) * size)


def exactly(sizes: Ints) -> Dims:
    """Integers as a shape, in which none may be negative."""
    for size in sizes or ():
        if isinstance(size, int) and size < 0:
            raise Mismatch(f"a size cannot be {size}")
    return sizes


def count_up(start: Fact, limit: Fact, delta: Fact) -> Fact:
    """The numbers from `start` to before `limit`, in steps of `delta`."""
    if start.real is not None and limit.real is not None and delta.real:
        steps = (limit.real - start.real) / delta.real
        # The kernel rounds in its own dtype, which matters close to a whole number.
        is_whole = all(x.is_integer() for x in (start.real, limit.real, delta.real))
        is_clear = 0 <= steps < 1e4 and abs(steps - round(steps)) > 0.01
        is_exact = 0 <= steps < 1e4 and (
            (is_whole and abs(limit.real - start.real) < 2**24)
            or (steps * delta.real == limit.real - start.real and steps.is_integer())
        )
        return Fact((math.ceil(steps) if is_clear or is_exact else None,))
    numbers = known((start.number, limit.number, delta.number))
    if numbers is None:
        is_plain = start.number == 0 and delta.number == 1
        return Fact((limit.number if is_plain else None,))
    low, high, step = numbers
    if step == 0 or (high - low) * step < 0:
        raise Mismatch(f"steps of {step} do not lead from {low} to {high}")
    size = -((low - high) // step)
    if size > MOST_ELEMENTS:
        return Fact((size,))
    return vector(tuple(range(low, high, step)))


def broadcast_sizes(a: Ints, b: Ints) -> Fact:
    """A vector that holds the shape to which two shapes broadcast."""
    return vector(_sizes.broadcast(a, b))


def broadcast_axes(own: Ints, other: Ints) -> Fact:
    """A vector of the axes along which the first shape is broadcast to the second."""
    a, b = known(own), known(other)
    if a is None or b is None:
        return vector(None)
    padded = () if a == b else (1,) * (len(b) - len(a)) + a
    return vector(tuple(axis for axis, size in enumerate(padded) if size == 1))


def inverse_permutation(order: Fact) -> Fact:
    """The permutation that undoes this one."""
    axes = known(order.value)
    if axes is None or sorted(axes) != [*range(len(axes))]:
        return Fact(_sizes.with_rank(order.shape, 1))
    return vector(tuple(map(axes.index, range(len(axes)))))


def difference(x: Fact, y: Fact, as_indices: bool) -> Fact:
    """A vector of the elements of `x` that `y` lacks, or of their indices."""
    own, other = known(x.value), known(y.value)
    if own is None or other is None:
        return vector(None)
    kept = [(i, number) for i, number in enumerate(own) if number not in other]
    return vector(tuple(i if as_indices else number for i, number in kept))


def concat_offsets(axis: Size, shapes: Facts) -> Facts:
    """For each shape, a vector of where a tensor of that shape starts in a `concat`."""
    offsets: list[Fact] = []
    start: Size = 0
    for shape in shapes:
        sizes = shape.elements
        if not sizes or not isinstance(axis, int):
            return [Fact(shape.shape) for shape in shapes]
        place = _sizes.axis_in(axis, len(sizes))
        offsets.append(vector(_sizes.replaced((0,) * len(sizes), place, start)))
        start = _sizes.add(start, sizes[place])
    return offsets


def largest(a: Dims, b: Dims) -> Dims:
    """The larger size at each axis."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple(map(most, a, b))


def leading(shape: Dims) -> Dims:
    """The shape without its last axis."""
    return shape and shape[:-1]


def spectrum(size: Size) -> Size:
    """The number of frequencies in the Fourier transform of a real signal."""
    return size and _sizes.add(_sizes.floor_divide(size, 2), 1)

"""Products and diagonals of matrices."""

from __future__ import annotations

import re

from opwright._inference import _sizes
from opwright._inference._facts import Shapes
from opwright._inference._sizes import Dims, Ints, Mismatch, Size, Sizes, known
from opwright._inference.functions.values import least

_SUBSCRIPTS = re.compile(r"([A-Za-z]*)(\.\.\.)?([A-Za-z]*)")


def transposed(shape: Dims, when: bool = True) -> Dims:
    """The shape with its last two axes swapped."""
    _sizes.need_rank(shape, 2, "a matrix")
    return (*shape[:-2], shape[-1], shape[-2]) if shape and when else shape


def matmul(
    a: Dims, b: Dims, transpose_a: bool = False, transpose_b: bool = False
) -> Dims:
    """The product of two stacks of matrices, which broadcast."""
    a, b = transposed(a, transpose_a), transposed(b, transpose_b)
    if a is None or b is None:
        return None
    _sizes.merge_sizes(a[-1], b[-2], "inner sizes")
    return (*(_sizes.broadcast(a[:-2], b[:-2]) or ()), a[-2], b[-1])


def einsum(shapes: Shapes, equation: str) -> Dims:
    """The result of an equation such as "...ij,...jk->...ik"."""
    left, arrow, right = equation.partition("->")
    matches = [_SUBSCRIPTS.fullmatch(part) for part in (*left.split(","), right)]
    terms = [match.groups("") for match in matches if match]
    if not arrow or len(terms) != len(matches):
        return None
    if len(terms) != len(shapes) + 1:
        raise Mismatch(f"the equation has {len(terms) - 1} inputs, not {len(shapes)}")
    sizes: dict[str, Size] = {}
    batch: Dims = ()
    for shape, (before, dots, after) in zip(shapes, terms, strict=False):
        labels, what = before + after, f"the input for '{before}{dots}{after}'"
        if not dots:
            shape = _sizes.with_rank(shape, len(labels), what)
        if shape is None:
            batch = None
            continue
        _sizes.need_rank(shape, len(labels), what)
        end = len(shape) - len(after)
        batch = _sizes.broadcast(batch, shape[len(before) : end])
        for label, size in zip(labels, shape[: len(before)] + shape[end:], strict=True):
            sizes[label] = _sizes.merge_sizes(sizes.get(label), size, of=f"'{label}'")
    before, dots, after = terms[-1]
    if batch and not dots:
        raise Mismatch("the inputs have axes for '...', but the output has no '...'")
    if dots and batch is None:
        return None
    return (*map(sizes.get, before), *(batch or ()), *map(sizes.get, after))


def einsum_of_two(a: Dims, b: Dims, equation: str) -> Dims:
    """As `einsum`, for two inputs that are no list."""
    return einsum([a, b], equation)


def _band(diagonals: Ints) -> tuple[int, int] | None:
    numbers = known(diagonals)
    if diagonals is not None and len(diagonals) not in (1, 2):
        raise Mismatch(f"expected one or two diagonals, but got {len(diagonals)}")
    if not numbers:
        return None
    if numbers[0] > numbers[-1]:
        raise Mismatch(f"the diagonal {numbers[0]} lies above {numbers[-1]}")
    return numbers[0], numbers[-1]


def diagonals_of(shape: Dims, diagonals: Ints) -> Dims:
    """The diagonals from the first given to the last, of a stack of matrices."""
    _sizes.need_rank(shape, 2, "a matrix")
    band = _band(diagonals)
    if shape is None or band is None:
        return None
    low, high = band
    length = least(
        _sizes.add(shape[-2], min(high, 0)), _sizes.add(shape[-1], -max(low, 0))
    )
    rows: Sizes = () if low == high else (high - low + 1,)
    return (*shape[:-2], *rows, _sizes.as_size(length))


def with_diagonals(shape: Dims, given: Dims, diagonals: Ints) -> Dims:
    """The stack of matrices, whose diagonals must have the given shape."""
    _sizes.need_rank(given, 1, "the diagonals")
    band = _band(diagonals)
    if shape is None and given is not None and band is not None:
        return (*given[: -1 if band[0] == band[1] else -2], None, None)
    _sizes.merge(diagonals_of(shape, diagonals), given)
    return shape


def from_diagonals(shape: Dims, diagonals: Ints, rows: Size, columns: Size) -> Dims:
    """The matrices that have these diagonals. A size of -1 is the least that fits."""
    _sizes.need_rank(shape, 1, "the diagonals")
    band = _band(diagonals)
    if shape is None or band is None:
        return None
    low, high = band
    if low < high:
        _sizes.need_rank(shape, 2, "the diagonals")
        _sizes.merge_sizes(shape[-2], high - low + 1, "numbers of diagonals")
    height = _sizes.add(shape[-1], -min(high, 0))
    width = _sizes.add(shape[-1], max(low, 0))
    if rows == columns == -1:
        rows = columns = _sizes.add(shape[-1], max(-min(high, 0), low, 0))
    elif rows == -1:
        rows = None if columns is None else height
    elif columns == -1:
        columns = None if rows is None else width
    for given, needed in ((rows, height), (columns, width)):
        if isinstance(given, int) and isinstance(needed, int) and given < needed:
            raise Mismatch(f"the diagonals need a size of {needed}, but got {given}")
    return (*shape[: -1 if low == high else -2], rows, columns)


def half(shape: Dims) -> Dims:
    """The shape that, written twice, gives this one."""
    if shape is None:
        return None
    if not shape or len(shape) % 2:
        raise Mismatch(f"the rank must be even and not 0, but is {len(shape)}")
    return _sizes.merge(shape[: len(shape) // 2], shape[len(shape) // 2 :])

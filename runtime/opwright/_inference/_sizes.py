"""Sizes and shapes that may be unknown, and their arithmetic."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

MOST_AXES = 254  # TensorFlow's own limit.
_MOST_ATOMS = 8

_atoms = itertools.count()


class Symbol(NamedTuple):
    """An unknown size with an identity: `factor` times a product of unknown sizes.

    It is never negative, and equal symbols are equal at run time.
    """

    factor: int
    atoms: tuple[int, ...]


# None is an unknown with no identity: two of them need not be equal.
Size: TypeAlias = int | Symbol | None
Sizes: TypeAlias = tuple[Size, ...]
# A shape, or None if its rank is unknown.
Dims: TypeAlias = Sizes | None
# The elements of an integer tensor, or None if even their number is unknown.
Ints: TypeAlias = Sizes | None


class Mismatch(Exception):
    """Shapes that cannot fit.

    Attributes:
        problem: What is wrong, in lower case and with no full stop.
        inputs: The indices of the input tensors that clash.
    """

    def __init__(self, problem: str, inputs: Iterable[int] = ()) -> None:
        super().__init__(problem)
        self.problem = problem
        self.inputs = tuple(sorted(set(inputs)))


class HandleMismatch(Mismatch):
    """A handle of the wrong kind, or one that holds something else than a call takes."""


def new_symbol() -> Symbol:
    return Symbol(1, (next(_atoms),))


def spell(dims: Dims) -> str:
    """A shape for a message, such as "[?, 3]"."""
    if dims is None:
        return "[...]"
    return f"[{', '.join(str(d) if isinstance(d, int) else '?' for d in dims)}]"


def anonymous(dims: Dims) -> Dims:
    """The shape without identities for its unknown sizes."""
    return dims and tuple([size if isinstance(size, int) else None for size in dims])


def known(sizes: Ints) -> tuple[int, ...] | None:
    """The same numbers, if all of them are known."""
    if sizes is None:
        return None
    numbers = tuple([size for size in sizes if isinstance(size, int)])
    return numbers if len(numbers) == len(sizes) else None


def unknown(rank: Size) -> Dims:
    """A shape of which only the rank is known."""
    return (None,) * rank if isinstance(rank, int) and 0 <= rank <= MOST_AXES else None


def as_size(number: Size) -> Size:
    return None if isinstance(number, int) and number < 0 else number


def as_dims(numbers: Ints) -> Dims:
    """Numbers read as a shape, in which a negative one stands for an unknown size."""
    return None if numbers is None else tuple(map(as_size, numbers))


def add(a: Size, b: Size) -> Size:
    if isinstance(a, int) and isinstance(b, int):
        return a + b
    if a == 0 or b == 0:
        return b if a == 0 else a
    if isinstance(a, Symbol) and isinstance(b, Symbol) and a.atoms == b.atoms:
        return Symbol(a.factor + b.factor, a.atoms)
    return None


def subtract(a: Size, b: Size) -> Size:
    if isinstance(b, int):
        return add(a, -b)
    return 0 if a is not None and a == b else None


def multiply(a: Size, b: Size) -> Size:
    if a == 0 or b == 0:
        return 0
    if a is None or b is None:
        return None
    if isinstance(a, int):
        return a * b if isinstance(b, int) else multiply(b, a)
    if isinstance(b, int):
        return Symbol(a.factor * b, a.atoms) if b > 0 else None
    atoms = tuple(sorted(a.atoms + b.atoms))
    return Symbol(a.factor * b.factor, atoms) if len(atoms) <= _MOST_ATOMS else None


def floor_divide(a: Size, b: Size) -> Size:
    if a is None or not isinstance(b, int) or b == 0:
        return None
    if isinstance(a, int):
        return a // b
    return Symbol(a.factor // b, a.atoms) if b > 0 and a.factor % b == 0 else None


def divide_exactly(size: Size, parts: Size) -> Size:
    if isinstance(size, int) and isinstance(parts, int) and parts and size % parts:
        raise Mismatch(f"the size {size} must be a multiple of {parts}")
    return floor_divide(size, parts)


def product(sizes: Dims) -> Size:
    if sizes is None:
        return None
    result: Size = 1
    for size in sizes:
        result = multiply(result, size)
    return result


def total(sizes: Iterable[Size]) -> Size:
    result: Size = 0
    for size in sizes:
        result = add(result, size)
    return result


def differ(a: Size, b: Size) -> bool:
    """Whether two sizes are sure to differ."""
    return isinstance(a, int) and isinstance(b, int) and a != b


def merge_sizes(a: Size, b: Size, what: str = "sizes", of: str = "") -> Size:
    """The better known of two sizes that must be equal."""
    if differ(a, b):
        raise Mismatch(f"the {what} {a} and {b}{of and f' of {of}'} must be equal")
    return b if a is None or isinstance(b, int) else a


def compatible(a: Dims, b: Dims) -> bool:
    if a is None or b is None:
        return True
    return len(a) == len(b) and not any(map(differ, a, b))


def merge(a: Dims, b: Dims) -> Dims:
    """All that is known of two shapes that must be equal."""
    if a is None or b is None or a == b:
        return b if a is None else a
    if not compatible(a, b):
        raise Mismatch(f"the shapes {spell(a)} and {spell(b)} must be equal")
    return tuple(map(merge_sizes, a, b))


def common(a: Dims, b: Dims) -> Dims:
    """What holds of either shape."""
    if a is None or b is None or len(a) != len(b):
        return None
    return tuple([x if x == y else None for x, y in zip(a, b, strict=True)])


def broadcast(a: Dims, b: Dims) -> Dims:
    if a is None or b is None:
        return None
    if a == b or not b:
        return a
    extra = len(a) - len(b)
    return tuple(map(_broadcast_sizes, (1,) * -extra + a, (1,) * extra + b))


def _broadcast_sizes(a: Size, b: Size) -> Size:
    if a == b or b == 1:
        return a
    if a == 1:
        return b
    if differ(a, b):
        raise Mismatch(f"the sizes {a} and {b} do not broadcast")
    return a if isinstance(a, int) else b if isinstance(b, int) else None


def with_rank(dims: Dims, rank: int, what: str = "the input") -> Sizes:
    if dims is None:
        return (None,) * rank
    if len(dims) != rank:
        raise Mismatch(f"{what} must have rank {rank}, but has rank {len(dims)}")
    return dims


def need_rank(dims: Dims, least: int, what: str = "the input") -> None:
    if dims is not None and len(dims) < least:
        raise Mismatch(
            f"{what} must have rank {least} or more, but has rank {len(dims)}"
        )


def axis_in(axis: int, rank: int) -> int:
    """An axis counted from the front."""
    if not -rank <= axis < rank:
        raise Mismatch(f"there is no axis {axis} in a shape of rank {rank}")
    return axis % rank


def replaced(sizes: Sizes, axis: int, *new: Size) -> Sizes:
    return (*sizes[:axis], *new, *sizes[axis + 1 :])

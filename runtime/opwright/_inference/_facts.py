"""What is known about one tensor."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

from opwright._inference import _sizes
from opwright._inference._sizes import Dims, Ints, Size, Sizes, Symbol
from opwright._schema._dtypes import DType
from opwright._schema._shapes import UNKNOWN_RANK, Shape

# The most elements that a tensor may have for its value to be followed.
MOST_ELEMENTS = 256


class Contents(NamedTuple):
    """What a resource or a variant holds.

    Attributes:
        length: That of a TensorList.
        kind: Such as "Table"; empty if it is unknown.
        dtypes: One for each component; None if even their number is unknown.
    """

    shapes: tuple[Dims, ...]
    length: Size = None
    kind: str = ""
    dtypes: tuple[type[DType] | None, ...] | None = None


class Fact(NamedTuple):
    """What holds of a tensor whenever it is computed.

    Attributes:
        value: The elements of a small Int32 or Int64 tensor, row by row. Its shape is
            then fully known. A Bool scalar has 0 or 1.
        real: The value of a constant Float32 or Float64 scalar.
    """

    shape: Dims = None
    value: Ints = None
    holds: Contents | None = None
    real: float | None = None

    @classmethod
    def of(cls, shape: Shape) -> Fact:
        """A tensor of this shape, whose unknown sizes have no identity yet."""
        return cls(dims_of(shape))

    @classmethod
    def of_handle(cls, shape: Shape) -> Fact:
        """The handle of a variable that is declared with this shape."""
        return cls((), holds=Contents((dims_of(shape),)))

    @property
    def static_shape(self) -> Shape:
        return _static(self.shape)

    @property
    def held_shape(self) -> Shape:
        """The shape of the variable, if this is its handle."""
        return _static(self.held)

    @property
    def held(self) -> Dims:
        shapes = self.holds.shapes if self.holds else ()
        return shapes[0] if len(shapes) == 1 else None

    @property
    def elements(self) -> Ints:
        """Its value, with None for each element if only their number is known."""
        if self.value is not None:
            return self.value
        count = _sizes.product(self.shape)
        is_small = isinstance(count, int) and count <= MOST_ELEMENTS
        return (None,) * count if is_small and isinstance(count, int) else None

    @property
    def has_value(self) -> bool:
        return self.value is not None or self.real is not None

    @property
    def number(self) -> Size:
        """Its only element."""
        return self.value[0] if self.value and len(self.value) == 1 else None


Facts: TypeAlias = Sequence[Fact]
Shapes: TypeAlias = Sequence[Dims]
Texts: TypeAlias = Sequence[bytes]
DataType: TypeAlias = type[DType]

UNKNOWN = Fact()


def dims_of(shape: Shape) -> Dims:
    return shape if isinstance(shape, tuple) else None


def _static(dims: Dims) -> Shape:
    if dims is None:
        return UNKNOWN_RANK
    return tuple([size if isinstance(size, int) else None for size in dims])


def is_small(dims: Dims) -> bool:
    """Whether the value of a tensor of this shape is worth following."""
    sizes = _sizes.known(dims)
    if sizes is None or max(sizes, default=0) > MOST_ELEMENTS:
        return False
    count = _sizes.product(tuple([size or 1 for size in sizes]))
    return isinstance(count, int) and count <= MOST_ELEMENTS


def vector(elements: Ints) -> Fact:
    return Fact((None,)) if elements is None else Fact((len(elements),), elements)


def join(a: Fact, b: Fact) -> Fact:
    """What holds of either. Sizes that differ lose their identity, so joins converge."""
    if a == b:
        return a
    value = _sizes.common(a.value, b.value) if a.shape == b.shape else None
    holds = a.holds and b.holds and _join_contents(a.holds, b.holds)
    return Fact(_sizes.common(a.shape, b.shape), value, holds)


def _join_contents(a: Contents, b: Contents) -> Contents:
    is_alike = len(a.shapes) == len(b.shapes)
    return Contents(
        tuple(map(_sizes.common, a.shapes, b.shapes)) if is_alike else (),
        a.length if a.length == b.length else None,
        a.kind if a.kind == b.kind else "",
        a.dtypes if a.dtypes == b.dtypes else None,
    )


def without_shapes(handle: Fact) -> Fact:
    """Only the kind of a handle, and the dtypes that it holds."""
    return Fact(holds=handle.holds and handle.holds._replace(shapes=(), length=None))


def narrowed(fact: Fact, shape: Shape) -> Fact:
    """The fact with a shape that holds as well, or a `Mismatch`."""
    return fact._replace(shape=_sizes.merge(fact.shape, dims_of(shape)))


def named(fact: Fact) -> Fact:
    """The fact with a new identity for each size of its shape that has none."""
    if fact.shape is None or None not in fact.shape:
        return fact
    shape = tuple([_sizes.new_symbol() if d is None else d for d in fact.shape])
    return Fact(shape, None, fact.holds)


def anonymous(fact: Fact) -> Fact:
    """The fact without identities."""
    return _map_symbols(fact, lambda symbol: None)


def renewed(results: Facts, arguments: Facts) -> tuple[Fact, ...]:
    """A function's results for one more call: its own unknown sizes may now differ."""
    atoms = {
        atom: atom
        for fact in arguments
        for size in _sizes_in(fact)
        if isinstance(size, Symbol)
        for atom in size.atoms
    }

    def renew(symbol: Symbol) -> Symbol:
        for atom in symbol.atoms:
            if atom not in atoms:
                (atoms[atom],) = _sizes.new_symbol().atoms
        return Symbol(symbol.factor, tuple(sorted(atoms[a] for a in symbol.atoms)))

    return tuple(named(_map_symbols(fact, renew)) for fact in results)


def _sizes_in(fact: Fact) -> Iterable[Size]:
    held = (*fact.holds.shapes, (fact.holds.length,)) if fact.holds else ()
    return (size for sizes in (fact.shape, fact.value, *held) for size in sizes or ())


def _map_symbols(fact: Fact, change: Callable[[Symbol], Size]) -> Fact:
    def one(size: Size) -> Size:
        return change(size) if isinstance(size, Symbol) else size

    def each(sizes: Sizes | None) -> Sizes | None:
        return sizes and tuple(map(one, sizes))

    holds = fact.holds and fact.holds._replace(
        shapes=tuple(map(each, fact.holds.shapes)), length=one(fact.holds.length)
    )
    return Fact(each(fact.shape), each(fact.value), holds, fact.real)

"""The tensors that a handle holds, or that a function takes or returns."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from opwright._inference import _sizes
from opwright._inference._facts import UNKNOWN, Contents, DataType, Fact
from opwright._inference._sizes import HandleMismatch, spell


class Component(NamedTuple):
    """One tensor of an element: a key, a value, or a column of a dataset."""

    dtype: DataType | None = None
    fact: Fact = UNKNOWN

    def __str__(self) -> str:
        shape = "" if self.fact.shape is None else spell(self.fact.shape)
        return f"{self.dtype or ''} {shape}".strip() or "?"


# None if even the number of components is unknown.
Elements: TypeAlias = tuple[Component, ...] | None
# Gives the results of an op's function for some arguments, or raises a `Mismatch`.
Callee: TypeAlias = Callable[[Elements], Elements]


def held_by(handle: Fact) -> Elements:
    """The components of what a handle holds."""
    holds = handle.holds
    if holds is None or holds.dtypes is None:
        return None
    # A TensorList has two shapes for its one dtype, and a queue may declare none.
    if len(holds.shapes) != len(holds.dtypes):
        return tuple(map(Component, holds.dtypes))
    return tuple(map(Component, holds.dtypes, map(Fact, holds.shapes)))


def holding(handle: Fact, kind: str, elements: Elements) -> Fact:
    """The handle with its kind and dtypes, and with these shapes unless it has some."""
    holds = handle.holds or Contents(
        tuple(_sizes.anonymous(x.fact.shape) for x in elements or ())
    )
    dtypes = holds.dtypes if elements is None else tuple(x.dtype for x in elements)
    return handle._replace(holds=holds._replace(kind=kind or holds.kind, dtypes=dtypes))


def differ(a: Elements, b: Elements) -> bool:
    """Whether two elements are sure to differ in length, in a dtype or in a shape."""
    if a is None or b is None:
        return False
    return len(a) != len(b) or any(
        (x.dtype and y.dtype and x.dtype is not y.dtype)
        or not _sizes.compatible(x.fact.shape, y.fact.shape)
        for x, y in zip(a, b, strict=True)
    )


def unify(a: Elements, b: Elements) -> Elements:
    """All that is known of two elements that must be alike."""
    if a is None or b is None:
        return b if a is None else a
    if differ(a, b):
        raise HandleMismatch(f"{spell_elements(a)} and {spell_elements(b)} must agree")
    return tuple(
        Component(x.dtype or y.dtype, Fact(_sizes.merge(x.fact.shape, y.fact.shape)))
        for x, y in zip(a, b, strict=True)
    )


def spell_elements(elements: Elements) -> str:
    """Components for a message: "Int64 [?]", or "(Int64, String)"."""
    text = ", ".join(map(str, elements or ()))
    return text if len(elements or ()) == 1 else f"({text})"


def spell_handle(handle: Fact) -> str:
    """Such as "a Table of (String [], Int64 [])". Empty if its kind is unknown."""
    kind, elements = handle.holds.kind if handle.holds else "", held_by(handle)
    return kind and with_article(kind) + (
        (elements and f" of {spell_elements(elements)}") or ""
    )


def with_article(kind: str) -> str:
    return f"{'an' if kind[0] in 'AEIOU' else 'a'} {kind}"

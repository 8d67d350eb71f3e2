"""The shapes and the values with which `padded_batch` pads each component."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from opwright._inference import Component, spell
from opwright._schema._attr_values import CHECKS, is_list
from opwright._schema._errors import Misfit, brief


def shapes(components: Sequence[Component], given: Any) -> list[list[int]]:
    """Each component's padded shape, in which -1 is the largest size of a batch."""
    if given is None:
        given = [x.fact.static_shape for x in components]
    elif len(components) == 1 and is_list(given) and not any(map(is_list, given)):
        given = [given]
    return [*map(_shape, components, _one_each(components, given, "shape"))]


def values(components: Sequence[Component], given: Any) -> list[Any]:
    """Each component's padding value. The default is zero, "" or False."""
    items = given if is_list(given) else [given] * len(components)
    pairs = zip(components, _one_each(components, items, "value"), strict=True)
    return [zero_of(x.dtype) if item is None else item for x, item in pairs]


def zero_of(dtype: Any) -> Any:
    return {"string": b"", "bool": False}.get(dtype._kind, 0)


def _one_each(components: Sequence[Component], given: Any, noun: str) -> Any:
    if not is_list(given) or len(given) != len(components):
        raise Misfit(
            f"it must hold a {noun} for each of the {len(components)} components, "
            f"but got {brief(given)}"
        )
    return given


def _shape(component: Component, given: object) -> list[int]:
    padded, own = CHECKS["shape"](given), component.fact.static_shape
    if not isinstance(padded, tuple):
        raise Misfit(f"it must give a rank to the component {component}")
    if isinstance(own, tuple) and (
        len(own) != len(padded)
        or any(b is not None and b < (a or 0) for a, b in zip(own, padded, strict=True))
    ):
        raise Misfit(f"the component {component} does not fit in {spell(padded)}")
    return [-1 if size is None else size for size in padded]

"""What handles hold, and the functions that a rule's equations may call: the public ones.

A function's annotations say what an equation may pass to it. Generated packages name
these functions, so none may go, or change its parameters.
"""

from __future__ import annotations

from opwright._inference import _sizes
from opwright._inference._components import (
    Callee,
    Component,
    Elements,
    held_by,
    spell_elements,
    spell_handle,
    unify,
)
from opwright._inference._facts import UNKNOWN, Fact, Facts, named
from opwright._inference._sizes import Dims, HandleMismatch, Size
from opwright._schema._dtypes import Variant


def _with_shapes(elements: Elements, shapes: list[Dims]) -> Elements:
    pairs = zip(elements or (), shapes, strict=True)
    return elements and tuple([Component(x.dtype, Fact(shape)) for x, shape in pairs])


def _shapes(elements: Elements) -> list[Dims]:
    return [x.fact.shape for x in elements or ()]


def dtypes(elements: Elements) -> Elements:
    """The same dtypes, with unknown shapes."""
    return _with_shapes(elements, [None for _ in elements or ()])


def scalars(elements: Elements) -> Elements:
    """A scalar of each dtype."""
    return _with_shapes(elements, [() for _ in elements or ()])


def batched(
    elements: Elements, size: Size = None, is_exact: Fact = UNKNOWN
) -> Elements:
    """Each component with a new first axis, whose size holds only if `is_exact` is true."""
    first = (
        size if is_exact.number == 1 and isinstance(size, int) and size > 0 else None
    )
    shapes = [None if x is None else (first, *x) for x in _shapes(elements)]
    return _with_shapes(elements, shapes)


def padded(elements: Elements, sizes: Facts) -> Elements:
    """Each component padded to the shape in a tensor, where -1 is its batch's largest size."""
    if elements is None:
        return None
    if len(sizes) != len(elements):
        raise HandleMismatch(
            f"there must be a padded shape for each of the {len(elements)} components, "
            f"but there are {len(sizes)}"
        )
    return _with_shapes(elements, [_sizes.as_dims(x.elements) for x in sizes])


def unbatched(elements: Elements) -> Elements:
    """Each component without its first axis, whose size is the same in all."""
    length: Size = None
    for shape in _shapes(elements):
        if shape == ():
            raise HandleMismatch("a component is a scalar, and has no axis to split")
        if shape and _sizes.differ(length, shape[0]):
            raise HandleMismatch(
                f"the components must agree in their first axis, but have the sizes "
                f"{length} and {shape[0]}"
            )
        length = _sizes.merge_sizes(length, shape[0] if shape else None)
    return _with_shapes(elements, [shape and shape[1:] for shape in _shapes(elements)])


def windows(elements: Elements) -> Elements:
    """A dataset for each component."""
    return elements and (Component(Variant, Fact(())),) * len(elements)


def zipped(handles: Facts) -> Elements:
    """The components of all these handles, end to end."""
    parts = [held_by(handle) for handle in handles]
    return None if None in parts else tuple(x for part in parts for x in part or ())


def either(a: Elements, b: Elements) -> Elements:
    """What holds of an element of either. They must have the same dtypes."""
    if a is None or b is None:
        return dtypes(a or b)
    shapes = [*map(_sizes.common, _shapes(a), _shapes(b))]
    return _with_shapes(unify(dtypes(a), dtypes(b)), shapes)


def any_of(handles: Facts) -> Elements:
    """What holds of an element of any of these handles."""
    elements = held_by(handles[0]) if handles else None
    for handle in handles[1:]:
        elements = either(elements, held_by(handle))
    return elements


def apply(function: Callee, arguments: Elements) -> Elements:
    """What a function returns for these arguments, which must fit it."""
    given = arguments and tuple([x._replace(fact=named(x.fact)) for x in arguments])
    return function(given)


def inside(returned: Elements) -> Elements:
    """What the one dataset among a function's results holds."""
    if returned is None:
        return None
    holds = returned[0].fact.holds if len(returned) == 1 else None
    is_variant = len(returned) == 1 and returned[0].dtype in (None, Variant)
    if not is_variant or (holds and holds.kind not in ("", "Dataset")):
        found = (is_variant and spell_handle(returned[0].fact)) or spell_elements(
            returned
        )
        raise HandleMismatch(
            f"its function must return one dataset, but returns {found}"
        )
    return held_by(returned[0].fact)


def after(elements: Elements, first: Elements) -> Elements:
    """The components after the first ones, which must have the dtypes of `first`."""
    if elements is None or first is None:
        return None
    unify(dtypes(elements[: len(first)]), dtypes(first))
    return elements[len(first) :]


def but_last(elements: Elements) -> Elements:
    """All components but the last."""
    return elements and elements[:-1]


def results(function: Callee) -> Elements:
    """What a function returns for any arguments."""
    return function(None)

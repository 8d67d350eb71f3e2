"""Traces the functions that a dataset applies to its elements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from opwright import ArgumentError, Bool, Function, Operand
from opwright._inference import Component, named, spell_elements
from opwright._ir._facts import set_fact
from opwright._schema._errors import Misfit, blaming, brief
from opwright_tf import Ops


def trace(
    ops: Ops,
    components: Sequence[Component],
    fn: Callable[..., object],
    check: Callable[[Any], Any],
    place: tuple[str, str],
) -> Function:
    """Records a function whose parameters have the components' dtypes and shapes.

    Args:
        check: Turns what `fn` returns into operands, or raises a `Misfit`.
        place: The method and its argument, for errors.
    """
    was_called = False

    @wraps(fn, updated=())
    def body(ops: Ops, *parameters: Operand[Any]) -> Any:
        nonlocal was_called
        was_called = True
        for parameter, component in zip(parameters, components, strict=True):
            set_fact(parameter, named(component.fact))
        result = fn(ops, *parameters)
        with blaming(*place):
            return check(result)

    with blaming(*place):
        if not callable(fn):
            raise Misfit(f"it must be a Python function, but got {brief(fn)}")
        dtypes: list[Any] = [x.dtype for x in components]
        try:
            return ops.function(body, dtypes)
        except ArgumentError:
            if was_called:
                raise
            raise Misfit(
                "it must take an `Ops`, and then an operand for each component of "
                f"{spell_elements(tuple(components))}"
            ) from None


def an_element(result: object) -> Sequence[Operand[Any]]:
    items: Any = result if isinstance(result, tuple | list) else [result]
    if not items or not all(isinstance(item, Operand) for item in items):
        raise Misfit(
            "it must return an operand or a flat tuple of operands, but returned "
            f"{brief(result)}. `ops.constant` makes an operand of a literal"
        )
    return tuple(items)


def a_condition(result: object) -> Operand[Bool]:
    if not isinstance(result, Operand) or result.dtype is not Bool:
        raise Misfit(f"it must return an Operand[Bool], but returned {brief(result)}")
    if isinstance(shape := result.static_shape, tuple) and shape:
        raise Misfit(f"it must return a scalar, but returned the shape {[*shape]}")
    return result

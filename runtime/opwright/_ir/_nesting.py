"""How a Python function arranges its results, so that a call can arrange its own alike.

A nesting is a dtype for an operand, None for no result, or a `Nest` for a tuple, a list or
a dict.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._schema._errors import Misfit, brief


@dataclass(frozen=True)
class Nest:
    kind: type = field(compare=False)
    items: tuple[object, ...]
    keys: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return repr(self.items)


# The nesting of a function that only a graph's library describes: a tuple of its results.
FLAT = object()


def take_apart(result: object) -> tuple[object, list[Operand[Any]]]:
    """A result's nesting, and its operands in order."""
    operands: list[Operand[Any]] = []

    def nesting_of(value: object) -> object:
        if isinstance(value, Operand):
            operands.append(value)
            return value.dtype
        if isinstance(value, tuple | list):
            return Nest(type(value), tuple(map(nesting_of, value)))
        raise Misfit(
            "it must return an operand, a tuple of operands or None, but returned "
            f"{brief(value)}. `ops.constant` makes an operand of a literal"
        )

    is_nothing = result is None or isinstance(result, Operation)
    return None if is_nothing else nesting_of(result), operands


def put_together(
    nesting: object, outputs: Iterable[Operand[Any]], op: Operation
) -> Any:
    """Arranges the outputs of a call. With no result, returns the call's operation."""

    def fill(part: object, operands: Iterator[Operand[Any]]) -> Any:
        if not isinstance(part, Nest):
            return None if part is None else next(operands)
        items = [fill(item, operands) for item in part.items]
        if part.kind is dict:
            return dict(zip(part.keys, items, strict=True))
        if not issubclass(part.kind, tuple):
            return items
        nest = tuple.__new__(part.kind, items)
        if hasattr(part.kind, "OP_NAME"):
            vars(nest)["op"] = op
        return nest

    if nesting is FLAT:
        return tuple(outputs)
    return op if nesting is None else fill(nesting, iter(outputs))

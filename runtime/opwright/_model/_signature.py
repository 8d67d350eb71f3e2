"""A way to call a SavedModel."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from opwright._ir._operand import Operand


@dataclass(frozen=True, eq=False)
class Signature:
    """The operands that a caller feeds and gets, by the names that the caller uses."""

    inputs: Mapping[str, Operand[Any]]
    outputs: Mapping[str, Operand[Any]]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Signature):
            return NotImplemented
        return self._ids() == other._ids()

    def _ids(self) -> list[dict[str, int]]:
        """Stands for its operands, whose own `==` would compare elements."""
        return [
            {k: id(x) for k, x in side.items()} for side in (self.inputs, self.outputs)
        ]

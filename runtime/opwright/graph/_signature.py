"""A way to call a SavedModel."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from opwright._core._operand import Operand


@dataclass(frozen=True)
class Signature:
    """The operands that a caller feeds and gets, by the names that the caller uses."""

    inputs: Mapping[str, Operand[Any]]
    outputs: Mapping[str, Operand[Any]]

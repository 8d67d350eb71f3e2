"""All that this package reads of the runtime's insides."""

from __future__ import annotations

from collections.abc import Sequence

from opwright import Operation
from opwright._schema import _origin
from opwright_grad._tensors import Tensor


def inputs_of(op: Operation) -> Sequence[Tensor]:
    """An op's input tensors, lists flattened."""
    return op._inputs or ()


def input_sizes(op: Operation) -> Sequence[int | None]:
    """The length of each input that is a list, and None for the others."""
    return op._binding.input_sizes


def output_sizes(op: Operation) -> Sequence[int | None]:
    return op._binding.output_sizes


def where_built(op: Operation) -> str:
    return f"built at {_origin.describe(op._origin)}" if op._origin else "loaded"

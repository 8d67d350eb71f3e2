"""The shapes that are written into nodes, which TensorFlow believes without a check."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from opwright._inference import Fact
from opwright._ir._body import FunctionBody
from opwright._ir._facts import fact_of
from opwright._ir._function import Function
from opwright._ir._graph import BaseGraph
from opwright._ir._op_kinds import CONTROL_FLOW
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._rewriting import rewrite_functions
from opwright._schema._shapes import UNKNOWN_RANK, Shape, fits


def note_shapes(op: Operation) -> None:
    """Writes what was inferred for a branch or a loop into its `output_shapes`."""
    if op._facts and any(fact.shape is not None for fact in op._facts):
        shapes = tuple(fact.static_shape for fact in op._facts)
        op._binding = op._binding.changed(output_shapes=shapes)


def known_shape(operand: Operand[Any]) -> Shape:
    """The shape that we infer, with any further sizes that TensorFlow noted on the node."""
    inferred = fact_of(operand).static_shape
    shapes = operand.op._attr("_output_shapes", "list(shape)", ())
    if operand._index >= len(shapes):
        return inferred
    noted: Shape = shapes[operand._index]
    if not isinstance(inferred, tuple):
        return noted
    if not isinstance(noted, tuple) or len(noted) != len(inferred):
        return inferred
    return tuple(b if a is None else a for a, b in zip(inferred, noted, strict=True))


def keeps_shape(old: Operand[Any], new: Fact) -> bool:
    """Whether all that is known of `old` holds for its replacement, and so do the shapes after it."""
    before = fact_of(old)
    if before.has_value and before != new:
        return False
    return fits(new.static_shape, before.static_shape)


def forget_shapes(graph: BaseGraph, operations: Iterable[Operation]) -> None:
    """Drops the shapes noted on these nodes, on all after them, and in all functions."""
    for op in graph._downstream(operations):
        if op._graph is graph:
            drop_noted_shapes(op)

    def edit(function: Function, body: FunctionBody) -> bool:
        for op in body.operations:
            drop_noted_shapes(op)
        return "_input_shapes" in function._definition.attr

    rewrite_functions(graph, edit, without=["_input_shapes"])


def drop_noted_shapes(op: Operation) -> None:
    attrs: dict[str, object] = {}
    if op._attr("_output_shapes", "list(shape)") is not None:
        attrs["_output_shapes"] = None
    shapes = (
        op._attr("output_shapes", "list(shape)", ()) if op.type in CONTROL_FLOW else ()
    )
    if any(shape is not UNKNOWN_RANK for shape in shapes):
        attrs["output_shapes"] = [UNKNOWN_RANK] * len(shapes)
    if attrs:
        op._graph._change_attrs(op, attrs)

"""Checks the shapes of a node, and says what does not fit."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from opwright._inference import (
    Fact,
    HandleMismatch,
    Mismatch,
    narrowed,
    spell,
    spell_handle,
)
from opwright._ir._facts import input_fact, settle
from opwright._ir._operation import Operation
from opwright._ir._scope import Scope
from opwright._schema import _origin
from opwright._schema._binding import Binding
from opwright._schema._errors import ArgumentError, ShapeWarning
from opwright._schema._shapes import Shape
from opwright._schema._spec import ArgSpec

if TYPE_CHECKING:
    from opwright._ir._graph import BaseGraph

_MOST_INPUTS_SHOWN = 6


def report(scope: Scope, op: Operation, inputs: Sequence[Any]) -> None:
    """Raises a node's mismatch, or warns of it where the scope is lenient."""
    assert op._mismatch
    _complain(scope, describe_mismatch(op._binding, inputs, op._mismatch))


def describe_mismatch(
    binding: Binding, inputs: Sequence[Any], mismatch: Mismatch
) -> list[str]:
    """The lines of a message: what does not fit, and where the inputs come from."""
    details = _describe_inputs(binding, inputs, mismatch)
    return [f"{binding.spec}: {mismatch.problem}.", *details]


def check_assigned(scope: Scope, variable: str, shape: Shape, value: Any) -> bool:
    """Reports a value that cannot have a variable's shape, and says whether it may."""
    fact = input_fact(value)
    try:
        narrowed(fact, shape)
    except Mismatch:
        problem = (
            f"Variable '{variable}': it is declared with the shape "
            f"{spell(Fact.of(shape).shape)}, but the value has {spell(fact.shape)}."
        )
        source = [f"It comes from {source_of(value.op)._where()}."] if value.op else []
        _complain(scope, [problem, *source])
        return False
    return True


def _complain(scope: Scope, lines: list[str]) -> None:
    origin = _origin.capture()
    if callers := _origin.callers(origin):
        lines.append(f"This call is at {_origin.place(origin)}{callers}.")
    if scope._environment._is_strict and not scope._is_exact:
        raise ArgumentError("\n  ".join(lines))
    _origin.warn("\n  ".join(lines), ShapeWarning)


def mismatches(graph: BaseGraph) -> list[tuple[Operation, str]]:
    """Each node of a graph whose shapes cannot fit, with what is wrong."""
    settle(graph.operations)
    return [
        (op, " ".join([f"{op._mismatch.problem}.", *details]))
        for op in graph.operations
        if op._mismatch
        for details in [
            _describe_inputs(op._binding, op._readable_edges(), op._mismatch)
        ]
    ]


def input_labels(binding: Binding) -> list[tuple[ArgSpec, str]]:
    """For each input tensor, its arg and its name in a message, such as "values[1]"."""
    return [
        (arg, arg.label if size is None else f"{arg.label}[{n}]")
        for arg, size in zip(binding.spec.inputs, binding.input_sizes, strict=True)
        for n in range(1 if size is None else size)
    ]


def _describe_inputs(
    binding: Binding, inputs: Sequence[Any], mismatch: Mismatch
) -> list[str]:
    labels = [label for _, label in input_labels(binding)]
    lines: list[str] = []
    if len(inputs) != len(labels):
        return lines
    for index in (mismatch.inputs or range(len(inputs)))[:_MOST_INPUTS_SHOWN]:
        value, fact = inputs[index], input_fact(inputs[index])
        line = f"'{labels[index]}' has the shape {spell(fact.shape)}"
        if isinstance(mismatch, HandleMismatch) and (handle := spell_handle(fact)):
            line = f"'{labels[index]}' is {handle}"
        elif fact.held is not None:
            line = f"'{labels[index]}' holds a value of the shape {spell(fact.held)}"
        elif fact.value is not None and len(fact.value) <= _MOST_INPUTS_SHOWN:
            elements = spell(fact.value)
            line += f" and the value {elements if fact.shape else elements[1:-1]}"
        if value.op:
            line += f". It comes from {source_of(value.op)._where()}"
        lines.append(f"{line}.")
    return lines


def source_of(op: Operation) -> Operation:
    """The node itself, or the outer one that it stands for in a function."""
    stand_ins = getattr(op._scope._environment, "stand_ins", {})
    outer = next((x for x, stand_in in stand_ins.items() if stand_in.op is op), None)
    return op if outer is None else source_of(outer.op)

"""Runs the nodes of a graph or a function, one by one, in an environment that has no graph."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from opwright._calls._apply import apply
from opwright._ir._edge import Edge
from opwright._ir._function import Function
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._results import FlatOutputs
from opwright._ir._scope import Scope


def replay(
    operations: Sequence[Operation], scope: Scope, given: Mapping[Edge, Operand[Any]]
) -> dict[Edge, Operand[Any]]:
    """Runs nodes in this order, and returns `given` together with all their outputs."""
    values, scope = dict(given), scope._replace(_name=None)
    done = {edge.op: operand.op for edge, operand in given.items()}
    for op in operations:
        placed = scope._replace(_device=op.device) if op.device else scope
        if controls := [
            done[control] for control in op.control_inputs if control in done
        ]:
            placed = placed.with_control_dependencies(controls)
        inputs = [values[edge] for edge in op._input_edges()]
        binding = op._with_functions()
        outputs = apply(FlatOutputs, binding, placed, inputs, op.name, checks=False)
        values.update((Edge(op, position), x) for position, x in enumerate(outputs))
        done[op] = outputs.op
    return values


def replay_function(
    function: Function, scope: Scope, arguments: Sequence[Operand[Any]]
) -> list[Operand[Any]]:
    """Runs a function's body on these operands, and returns its results."""
    body = function._body
    given = dict(zip(map(Edge, body.inputs), arguments, strict=True))
    values = replay(body.steps, scope, given)
    return [values[edge] for edge in body.outputs]

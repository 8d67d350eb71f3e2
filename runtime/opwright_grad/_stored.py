"""Applies the gradient that `tf.custom_gradient` stored in a loaded model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import cast

from opwright import Operation
from opwright._calls._inputs import to_input
from opwright._ir._clone import clone
from opwright._ir._edge import Edge
from opwright._ir._noted_shapes import drop_noted_shapes
from opwright._ir._stored_gradients import bound_gradient, capture_count
from opwright._ir._walks import upstream
from opwright_grad import _nodes
from opwright_grad._registry import NoFormula
from opwright_grad._tensors import Tensor, zeros_like
from opwright_tf import Ops


def apply_stored_gradient(
    ops: Ops, op: Operation, arrived: Sequence[Tensor | None], wanted: Sequence[bool]
) -> list[Tensor | None]:
    """A gradient or None for each input of a node, from those of its outputs."""
    if (stored := bound_gradient(op)) is None:
        raise NoFormula(
            "it was given a custom gradient in TensorFlow's Python, which only a whole "
            "SavedModel of TensorFlow 2 stores"
        )
    function, positions = stored
    body, inputs = function._body, _nodes.inputs_of(op)
    found: list[Tensor | None] = [None] * len(inputs)
    if all(g is None for g in arrived):
        return found
    results = {n: x for n, x in zip(positions, body.outputs, strict=True) if wanted[n]}
    needed = {*upstream([*body.effects, *(edge.op for edge in results.values())])}

    # It takes a gradient for each output that the node had as stored, and then captures.
    count, values = len(inputs) - capture_count(op), {}
    for position, parameter in enumerate(body.inputs):
        if parameter in needed:
            x, g = inputs[position], arrived[position]
            given = x if position >= count else zeros_like(ops, x) if g is None else g
            values[Edge(parameter)] = Edge.of(
                cast(Tensor, to_input(ops.scope, given, None))
            )
    nodes = [x for x in body.steps if x in needed]
    waits = {parameter.op: [argument.op] for parameter, argument in values.items()}
    copies = clone(nodes, ops.with_sub_scope(op.name).scope, values, waits)
    for copy in copies.values():
        drop_noted_shapes(copy)
    for position, edge in results.items():
        found[position] = (
            values.get(edge) or edge._replace(op=copies[edge.op])
        ).operand
    return found

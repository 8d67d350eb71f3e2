"""Writes an operation as a `NodeDef`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright_proto.node_def_pb2 import NodeDef


def write_node(
    op: Operation, node: NodeDef, reference: Callable[[Operand[Any]], str] | None = None
) -> None:
    """Fills an empty node. `reference` names an input, if not as a graph does."""
    op._binding.write_node(node)
    # A graph has settled every `_name`, and the property costs a call.
    node.name = op._name or ""
    scope = op._scope
    if op._inputs:
        if reference:
            node.input.extend(map(reference, op._inputs))
        else:
            node.input.extend(
                [x.name if x._index else x.op._name or "" for x in op._inputs]
            )
    if scope._control_inputs:
        node.input.extend([f"^{control.name}" for control in scope._control_inputs])
    if scope._device:
        node.device = scope._device

"""Follows what handles hold where ops run at once, and no graph infers it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from opwright._inference import UNKNOWN, Fact, HandleMismatch, Mismatch, anonymous
from opwright._ir._facts import infer, infer_new_node, input_fact
from opwright._ir._op_kinds import CONTROL_FLOW
from opwright._ir._operation import Operation
from opwright._schema._binding import Binding


def follow_handles(op: Operation, inputs: Sequence[Any]) -> Mismatch | None:
    """Notes what the op's handles will hold, and returns a mistake with those it takes.

    Other shapes are left to the kernel.
    """
    binding = op._binding
    if binding.functions and _only_captures_handles(binding, inputs):
        return None
    facts = [
        (
            _lasting(input_fact(x))
            if binding.gives_handles or x._dtype._kind == "opaque"
            else UNKNOWN
        )
        for x in inputs
    ]
    outputs, mismatch = infer(op._scope._environment, binding, tuple(facts))
    if binding.gives_handles:
        op._facts = tuple(map(_lasting, outputs))
    op._mismatch = mismatch if isinstance(mismatch, HandleMismatch) else None
    return op._mismatch


def check_handles(graph: Any, op: Operation, inputs: Sequence[Any]) -> Mismatch | None:
    """`infer_new_node`, for a body in which only a mistake with a handle is sure to be one."""
    mismatch = infer_new_node(graph, op, inputs) if op._binding.has_handles else None
    return mismatch if isinstance(mismatch, HandleMismatch) else None


def _lasting(fact: Fact) -> Fact:
    """Drops what differs from call to call, so that a rule can reuse its results."""
    fact = anonymous(fact)
    return fact._replace(holds=fact.holds._replace(length=None)) if fact.holds else fact


def _only_captures_handles(binding: Binding, inputs: Sequence[Any]) -> bool:
    """Whether a call, a branch or a loop has no handles but those checked in its trace."""
    if (flow := CONTROL_FLOW.get(binding.spec.name)) is None:
        return False
    captured = len(binding.functions[0].captures)
    dtypes = [x._dtype for x in inputs[: len(inputs) - captured]]
    if flow.kind != "loop":
        dtypes += binding.output_dtypes
    return all(dtype._kind != "opaque" for dtype in dtypes)

"""Follows what handles hold where ops run at once, and no graph infers it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from opwright._inference import (
    UNKNOWN,
    Fact,
    HandleMismatch,
    Mismatch,
    anonymous,
    equations_of,
    without_shapes,
)
from opwright._ir._environment import Environment
from opwright._ir._facts import infer, input_fact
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
    reads_all = binding.gives_handles and _fills_handles_from_tensors(binding)
    facts = [
        _lasting(input_fact(x)) if reads_all or _is_handle(x) else UNKNOWN
        for x in inputs
    ]
    outputs = _check(op._scope._environment, op, facts)
    if binding.gives_handles:
        op._facts = tuple(map(_lasting, outputs))
    return op._mismatch


def check_handles(
    body: Environment, op: Operation, inputs: Sequence[Any]
) -> Mismatch | None:
    """Returns a mistake in a handle's kind or dtypes, for a body whose shapes may not fit."""
    if op._binding.has_handles:
        facts = [
            without_shapes(input_fact(x)) if _is_handle(x) else UNKNOWN for x in inputs
        ]
        _check(body, op, facts)
    return op._mismatch


def noting_handles(shortcut: Callable[..., Any], op: Operation) -> Callable[..., Any]:
    """Makes the shortcut for calls like `op` note what their new handles hold.

    It declines unless that follows from attrs and handles, in which all those calls agree.
    """
    binding, facts = op._binding, op._facts
    if not binding.spec.reads_handles or _fills_handles_from_tensors(binding):
        return lambda *arguments: None

    def run(*arguments: Any) -> Any:
        result = shortcut(*arguments)
        if result is not None:
            result.op._facts = facts
        return result

    return run


def _check(graph: Environment, op: Operation, inputs: list[Fact]) -> Sequence[Fact]:
    """Notes on the op any mismatch with a handle, and returns the facts of its outputs."""
    outputs, mismatch = infer(graph, op._binding, tuple(inputs))
    op._mismatch = mismatch if isinstance(mismatch, HandleMismatch) else None
    return outputs


def _is_handle(value: Any) -> bool:
    return bool(value._dtype._kind == "opaque")


def _fills_handles_from_tensors(binding: Binding) -> bool:
    """Whether the shapes and values of other inputs decide what a new handle holds."""
    spec = binding.spec
    if flow := CONTROL_FLOW.get(spec.name):
        return flow.kind != "loop"  # These very shapes may be why a loop never starts.
    return equations_of(spec.shape_rule, spec).reads_tensors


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

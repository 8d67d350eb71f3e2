"""Lets seeded random ops go on with their numbers after a gradient has been added.

TensorFlow keeps a generator in its node's kernel. Its nodes cannot gain outputs, so a call
that a gradient has grown is another node to it, and so is all that reads the call. Where
that would restart a generator, a session runs the call's nodes in its place.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cache

from opwright._ir._calling import callees, flow_of, is_compiled
from opwright._ir._clone import clone
from opwright._ir._expanding import expand
from opwright._ir._function import Function
from opwright._ir._graph import BaseGraph
from opwright._ir._library import Library
from opwright._ir._op_kinds import CALL, CONTROL_FLOW, OLD_CONTROL_FLOW
from opwright._ir._operation import Operation
from opwright._ir._scope import Scope
from opwright._model._effects import is_seeded
from opwright._schema._walk import walk


def calls_to_expand(operations: Sequence[Operation]) -> list[Operation]:
    """The calls among these nodes that have a seeded op in them, or after them."""

    @cache
    def holds_seeded(function: Function) -> bool:
        return any(map(is_seeded, function._body.operations))

    def draws(op: Operation) -> bool:
        functions = walk(op._functions(), Function._callees) if flow_of(op) else ()
        return is_seeded(op) or any(map(holds_seeded, functions))

    if not (calls := [op for op in operations if CONTROL_FLOW.get(op.type) is CALL]):
        return []
    among = {*operations}
    before = {
        *walk(filter(draws, operations), lambda op: among.intersection(op._sources()))
    }
    return [op for op in calls if op in before and _plain_callee(op)]


def expansion_of(call: Operation) -> Mapping[str, Operation]:
    """By name, nodes that do what a call does. The one with the call's name gives its outputs."""
    graph = BaseGraph(Library(call._graph._library))
    pending = [(clone([call], Scope(graph))[call], 0)]
    for op, depth in pending:
        if depth < _MOST_DEPTH and (function := _plain_callee(op)):
            pending += [
                (x, depth + 1)
                for x in expand(op, function, [*dict.fromkeys(op._sources())])
            ]
    return graph._operations


_MOST_DEPTH = 12


def _plain_callee(op: Operation) -> Function | None:
    """The function of a call that means the same as its nodes do."""
    if (
        CONTROL_FLOW.get(op.type) is not CALL
        or is_compiled(op)
        or not (found := callees(op))
    ):
        return None
    (function,) = found
    nodes = [*function._body.operations, *op._sources()]
    # TensorFlow may swap a function that names its interface for a quicker one.
    is_plain = "api_implements" not in function._definition.attr and all(
        x._find_spec() and x.type not in OLD_CONTROL_FLOW for x in nodes
    )
    return function if is_plain else None

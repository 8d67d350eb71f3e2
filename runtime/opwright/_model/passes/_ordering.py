"""Which nodes must keep their order when a call is replaced by its body."""

from __future__ import annotations

from collections.abc import Iterable
from enum import IntEnum

from opwright._ir._calling import flow_of
from opwright._ir._edge import Edge
from opwright._ir._function import Function
from opwright._ir._op_kinds import OLD_CONTROL_FLOW, STATE_READS, SWITCHES, VARIABLES
from opwright._ir._operation import Operation
from opwright._ir._storage import makes_state
from opwright._schema._walk import walk


class Effect(IntEnum):
    """The most that a node, or anything before it, does."""

    NONE = 0
    READ = 1
    WRITE = 2
    # It may be in an old-style branch or loop, and so decide whether its readers run.
    CONDITIONAL = 3


class Ordering:
    """Knows the effects of the nodes that it has been shown, in the order of the graph."""

    def __init__(self) -> None:
        self._so_far: dict[Operation, Effect] = {}
        self._of_functions: dict[Function, Effect] = {}

    def note(self, op: Operation) -> None:
        """Takes in a node whose sources it has been shown."""
        before = [self._so_far.get(source, Effect.NONE) for source in op._sources()]
        self._so_far[op] = max([self._own(op), *before])

    def of_function(self, function: Function) -> Effect:
        known = self._of_functions
        for each in walk([function], lambda f: () if f in known else f._callees()):
            if each not in known:
                effects = map(self._own, each._body.operations)
                known[each] = min(max(effects, default=Effect.NONE), Effect.WRITE)
        return known[function]

    def waits(
        self, op: Operation, inputs: Iterable[Edge], effect: Effect
    ) -> list[Operation]:
        """The nodes to wait for, so that work with this effect follows some inputs of `op`.

        Two reads need no order. Leaving them apart lets a model be cut between its layers.
        """
        nodes = []
        for edge in inputs:
            if self._so_far.get(edge.op, Effect.NONE) + effect < Effect.CONDITIONAL:
                continue
            source = edge.op
            if source.type in SWITCHES:
                # To wait for it would be to wait for either side.
                name, dtype = f"{op.name}/input", source._binding.attrs["T"]
                source = op._graph._add_node("Identity", name, [edge], T=dtype)
                self.note(source)
            nodes.append(source)
        return nodes

    def _own(self, op: Operation) -> Effect:
        spec = op._find_spec()
        if spec is None:
            return Effect.WRITE
        if op.type in OLD_CONTROL_FLOW:
            return Effect.CONDITIONAL
        if op.type in STATE_READS or (op.type in VARIABLES and spec.has_refs):
            return Effect.READ
        if not (spec.op_def.is_stateful or spec.has_refs or flow_of(op)):
            return Effect.NONE
        if flow_of(op) and (functions := op._functions()):
            # A function that is still being looked at calls itself.
            return max(self._of_functions.get(f, Effect.WRITE) for f in functions)
        return Effect.NONE if makes_state(op) else Effect.WRITE

"""Orders the steps that start a model, in one way for a session and an export.

Initializers that follow each other form a phase, and so do the operations of `on_load`.
An init op is a phase alone. A phase is like one run, in which each node runs once, but
what a step is the first to need waits for the steps before it.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

from opwright._calls import _builtin_ops
from opwright._calls._results import make_outputs
from opwright._core._operation import Operation
from opwright._core._scope import Scope
from opwright._formats import ASSIGN_OPS
from opwright._schema import walk
from opwright._schema._binding import Binding
from opwright.graph._body import is_stateful
from opwright.graph._graph import Graph

_PREFIX = "on_load"
# An old-style loop is copied whole, into a frame of its own.
_ENTRIES = ("Enter", "RefEnter")


def needed_by(operations: Iterable[Operation]) -> list[Operation]:
    return walk(operations, lambda op: op._sources())


def phases(graph: Graph, steps: Iterable[str]) -> list[list[Operation]]:
    initializers = {*graph._model.initializers.values()}
    groups = itertools.groupby(steps, lambda step: step in initializers or step)
    return [[*map(graph.operation, group)] for _, group in groups]


class Startup:
    """Chains phases. The nodes that wait are copies, since other runs use the originals.

    Args:
        add: Gives a new node its name, given the one that it wants.
    """

    def __init__(self, graph: Graph, add: Callable[[Operation, str], None]) -> None:
        self._scope, self._add = Scope(graph), add
        # The one node that runs all that has been added, once there is any.
        self.last: list[Operation] = []

    def finish(self) -> Operation | None:
        """A node that runs all phases, if there are any."""
        return self._join(self.last, _PREFIX) if self.last else None

    def initialize(
        self, steps: Sequence[Operation], initializers: Iterable[Operation]
    ) -> None:
        """Adds a phase of `Model.steps`.

        Args:
            initializers: The graph's. To wait for one does not run it again.
        """
        settled = {*initializers} - {*steps}
        if len(steps) == 1:
            self.run(steps, settled=settled if steps[0].type in ASSIGN_OPS else ())
            return
        # An initializer whose value stands alone needs no order, and mostly all are so.
        values = {x: x._sources()[1:] for x in steps if x.type in ASSIGN_OPS}
        needed = needed_by(op for sources in values.values() for op in sources)
        ordered = _readers(needed, _has_effects if self.last else _uses_state)
        free = [x for x, sources in values.items() if ordered.isdisjoint(sources)]
        if free:
            self.last = [self._join([*free, *self.last])]
        done = {*free, *(op for op in needed if op not in ordered)}
        self.run([step for step in steps if step not in done], done, settled)

    def run(
        self,
        steps: Sequence[Operation],
        done: Iterable[Operation] = (),
        settled: Collection[Operation] = (),
    ) -> None:
        """Adds a phase of any operations.

        Args:
            done: The nodes that the phase has run already.
            settled: Nodes that nothing is to wait for.
        """
        copies = {op: op for op in done}

        def new(operations: Iterable[Operation]) -> list[Operation]:
            return [op for op in operations if op not in copies and op not in settled]

        def waits_in_vain(op: Operation) -> bool:
            return any(source in settled for source in op._sources())

        everything = walk(new(steps), lambda op: new(op._sources()))
        if (
            not self.last
            and len(steps) == 1
            and not any(map(waits_in_vain, everything))
        ):
            self.last = [*steps]
            return
        ordered = _readers(everything, lambda op: _has_effects(op) or waits_in_vain(op))
        frame = f"after/{self.last[0].name}" if self.last else _PREFIX
        for step in steps:
            needed = walk(new([step]), lambda op: new(op._sources()))
            twins = {op: Operation() for op in needed if op in ordered}
            copies |= {op: twins.get(op, op) for op in needed}
            for op, twin in twins.items():
                twin._binding, twin._origin = op._binding, op._origin
                twin._scope, twin._extra = op._scope, op._extra
                if op.type in _ENTRIES:
                    name = f"{frame}/".encode() + op._binding.attrs["frame_name"]
                    twin._binding = op._binding.changed(frame_name=name)
                make_outputs(twin, [None] * len(op.outputs))
            for op, twin in twins.items():
                waits = [copies[x] for x in op.control_inputs if x not in settled]
                if twins.keys().isdisjoint(op._sources()):
                    waits += self.last
                twin._scope = op._scope._replace(_control_inputs=tuple(waits))
                twin._inputs = [
                    copies[x.op].outputs[x._index] for x in op._inputs or ()
                ]
                self._add(twin, f"{_PREFIX}/{op.name}")
            self.last = [self._join([copies[step], *self.last])]

    def _join(
        self, operations: Sequence[Operation], name: str = f"{_PREFIX}/step"
    ) -> Operation:
        op = Operation()
        op._binding = Binding(_builtin_ops.get("NoOp")._spec, {})
        op._scope = self._scope._replace(_control_inputs=tuple(operations))
        op._inputs, op._outputs = (), ()
        self._add(op, name)
        return op


def _readers(
    operations: Sequence[Operation], is_start: Callable[[Operation], bool]
) -> set[Operation]:
    """Those of the nodes that are starts, and all that read or wait for them."""
    readers: dict[Operation, list[Operation]] = {}
    for op in operations:
        if not makes_state(op):
            for source in op._sources():
                readers.setdefault(source, []).append(op)
    return {*walk(filter(is_start, operations), lambda op: readers.get(op, ()))}


def _is_state(operand: Any) -> bool:
    return bool(operand._dtype.name == "resource" or operand._is_ref)


def _uses_state(op: Operation) -> bool:
    return op.type in _ENTRIES or any(map(_is_state, op._inputs or ()))


def makes_state(op: Operation) -> bool:
    """Whether it is like a table, of which a copy would be another table."""
    return any(map(_is_state, op.outputs)) and not _uses_state(op)


def _has_effects(op: Operation) -> bool:
    return _uses_state(op) or (is_stateful(op) and not makes_state(op))

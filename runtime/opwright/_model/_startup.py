"""Orders the steps that start a model, in one way for a session and an export.

Initializers that follow each other form a phase, and so do the operations of `on_load`.
An init op is a phase alone. A phase is like one run, in which each node runs once, but
what a step is the first to need waits for the steps before it.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence

from opwright._ir._clone import clone
from opwright._ir._graph import BaseGraph
from opwright._ir._op_kinds import ASSIGNMENTS, ENTERS
from opwright._ir._operation import Operation
from opwright._ir._scope import Scope
from opwright._ir._storage import is_handle, makes_state
from opwright._ir._walks import upstream
from opwright._model._base import ModelGraph
from opwright._schema import walk

_PREFIX = "on_load"


def phases(graph: ModelGraph, steps: Iterable[str]) -> list[list[Operation]]:
    initializers = {*graph._state.initializers.values()}
    groups = itertools.groupby(steps, lambda step: step in initializers or step)
    return [[*map(graph.operation, group)] for _, group in groups]


class Startup:
    """Chains phases. The nodes that wait are copies, since other runs use the originals.

    Args:
        graph: Gets the new nodes. For a session, that is not the graph of the steps.
    """

    def __init__(self, graph: BaseGraph) -> None:
        self._graph = graph
        # The one node that runs all that has been added, once there is any.
        self.last: list[Operation] = []

    def finish(self) -> Operation | None:
        """A node that runs all phases, if there are any."""
        return self._join(self.last, _PREFIX) if self.last else None

    def initialize(
        self, steps: Sequence[Operation], initializers: Iterable[Operation]
    ) -> None:
        """Adds a phase of `ModelState.steps`.

        Args:
            initializers: All of the graph's. Waiting for one does not run it again.
        """
        settled = {*initializers} - {*steps}
        if len(steps) == 1:
            self.run(steps, settled=settled if steps[0].type in ASSIGNMENTS else ())
            return
        # An initializer whose value stands alone needs no order, and mostly all are so.
        values = {x: x._sources()[1:] for x in steps if x.type in ASSIGNMENTS}
        needed = upstream(op for sources in values.values() for op in sources)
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
            waiting = [op for op in needed if op in ordered]
            copies |= {op: op for op in needed}
            copies |= self._copy(waiting, copies, settled, frame)
            self.last = [self._join([copies[step], *self.last])]

    def _copy(
        self,
        operations: Sequence[Operation],
        earlier: Mapping[Operation, Operation],
        settled: Collection[Operation],
        frame: str,
    ) -> dict[Operation, Operation]:
        """Copies nodes so that they wait for `last`, and read the `earlier` copies."""
        graph, own = self._graph, {*operations}
        edges = (x for op in operations for x in op._input_edges() if x.op not in own)
        values = {x: x._replace(op=earlier.get(x.op, x.op)) for x in edges}
        controls = (x for op in operations for x in op.control_inputs if x not in own)
        waits = {x: [] if x in settled else [earlier[x]] for x in controls}
        copies = clone(operations, Scope(graph).with_sub_scope(_PREFIX), values, waits)
        for op, copy in copies.items():
            if own.isdisjoint(op._sources()):
                graph._rewire(copy, controls=[*copy.control_inputs, *self.last])
            if op.type in ENTERS:
                # An old-style loop is copied whole, into a new frame.
                name = f"{frame}/".encode() + op._attr("frame_name", "string", b"")
                graph._change_attrs(copy, {"frame_name": name})
        return copies

    def _join(
        self, operations: Sequence[Operation], name: str = f"{_PREFIX}/step"
    ) -> Operation:
        return self._graph._add_node("NoOp", name, (), operations)


def _readers(
    operations: Sequence[Operation], is_start: Callable[[Operation], bool]
) -> set[Operation]:
    """The starts among these nodes, and all among them that read or wait for a start."""
    among = {op for op in operations if not makes_state(op)}
    starts = filter(is_start, operations)
    return {
        *walk(starts, lambda op: [x for x in op._graph._readers_of(op) if x in among])
    }


def _uses_state(op: Operation) -> bool:
    return op.type in ENTERS or any(map(is_handle, op._inputs or ()))


def _has_effects(op: Operation) -> bool:
    return _uses_state(op) or (op._is_stateful() and not makes_state(op))

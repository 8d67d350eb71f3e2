"""Finds the branches whose conditions are constant, and removes the dead sides of old ones."""

from __future__ import annotations

from typing import cast

from opwright._inference import Fact
from opwright._ir._edge import Edge
from opwright._ir._facts import fact_of_edge, rely_on_value
from opwright._ir._op_kinds import BACK_EDGES, CASE, CONTROL_FLOW, MERGES, SWITCHES
from opwright._ir._operation import Operation
from opwright._model._base import ModelGraph
from opwright._model.passes._drafts import add_constant
from opwright._model.passes._ordering import Effect, Ordering
from opwright._schema._dtypes import Int32
from opwright._schema._walk import walk

# The position that the readers of a switch's dead side get, until they are removed.
_DEAD = -2


def constant_value(edge: Edge) -> Fact | None:
    """What is known of a scalar that constants alone decide, or else None.

    A value that follows from a static shape does not count, since an edit may change that.
    """
    fact = fact_of_edge(edge)
    if fact.shape != () or not isinstance(fact.number, int):
        return None

    def known_inputs(op: Operation) -> list[Operation]:
        return [x.op for x in op._input_edges() if fact_of_edge(x).has_value]

    for op in walk([edge.op], known_inputs):
        if op._input_edges() and not known_inputs(op):
            return None
    return fact


def taken_side(op: Operation, count: int) -> int | None:
    """Which of its functions a branch runs, if its condition is constant."""
    condition = op._input_edges()[0]
    if (fact := constant_value(condition)) is None:
        return None
    rely_on_value(condition.op, f"the branch '{op.name}' was inlined for it")
    number = cast(int, fact.number)
    if CONTROL_FLOW.get(op.type) is CASE:
        return number if 0 <= number < count else count - 1
    return int(not number)


class OldBranches:
    """Follows what is dead after each `Switch` with a constant condition, as a run would.

    Attributes:
        dead: The nodes that can never run.
    """

    def __init__(self, graph: ModelGraph, ordering: Ordering) -> None:
        self._graph, self._ordering = graph, ordering
        self.dead: dict[Operation, None] = {}
        self._has_folded = False

    def visit(self, op: Operation) -> bool:
        """Simplifies a node whose sources have been visited. Returns whether it is dead."""
        if self._has_folded and self._is_dead(op):
            self.dead[op] = None
            return True
        if op.type in SWITCHES:
            self._fold(op)
        return False

    def _is_dead(self, op: Operation) -> bool:
        inputs, controls = op._input_edges(), op.control_inputs
        live = [
            n
            for n, x in enumerate(inputs)
            if x.position != _DEAD and x.op not in self.dead
        ]
        waits = [control for control in controls if control not in self.dead]
        if len(live) == len(inputs) and len(waits) == len(controls):
            return False
        if op.type == "ControlTrigger":
            self._graph._rewire(op, controls=waits)
            return False
        if op.type not in MERGES or all(inputs[n].op.type in BACK_EDGES for n in live):
            return True
        self._merge_only(op, live, waits)
        return False

    def _fold(self, switch: Operation) -> None:
        graph = self._graph
        switch._require_all_inputs()
        data, condition = switch._input_edges()
        if (fact := constant_value(condition)) is None:
            return
        rely_on_value(condition.op, f"the branch '{switch.name}' was inlined for it")
        self._has_folded, side = True, int(bool(fact.number))
        sides = {
            Edge(switch, side): Edge(switch),
            Edge(switch, 1 - side): Edge(switch, _DEAD),
        }
        for reader in graph._readers_of(switch):
            graph._rewire(reader, [sides.get(x, x) for x in reader._input_edges()])
        graph._state.redirect({}, {f"{switch.name}:{side}": f"{switch.name}:0"})
        waits = self._ordering.waits(switch, [condition], Effect.READ)
        name = switch.type.replace("Switch", "Identity")
        graph._change_op(
            switch,
            name,
            [data],
            [*switch.control_inputs, *waits],
            T=switch._binding.attrs["T"],
        )

    def _merge_only(
        self, merge: Operation, live: list[int], waits: list[Operation]
    ) -> None:
        """Leaves a merge with the inputs at these positions."""
        graph, dtype = self._graph, merge._binding.attrs["T"]
        inputs = [merge._input_edges()[position] for position in live]
        # Its second output says which input arrived, by the old positions.
        if readers := graph._readers_of_edge(old := Edge(merge, 1)):
            name = f"{merge.name}/value_index"
            index = add_constant(
                graph, name, live if live[1:] else live[0], Int32, [merge]
            )
            if live[1:]:
                axis = add_constant(graph, f"{name}/axis", 0, Int32, [merge])
                dtypes = dict.fromkeys(["Tparams", "Tindices", "Taxis"], Int32)
                index = graph._add_node(
                    "GatherV2", name, [Edge(index), old, Edge(axis)], **dtypes
                )
            for reader in readers:
                graph._rewire(
                    reader,
                    [Edge(index) if x == old else x for x in reader._input_edges()],
                )
        name = merge.type if live[1:] else merge.type.replace("Merge", "Identity")
        graph._change_op(merge, name, inputs, waits, T=dtype, N=len(live))

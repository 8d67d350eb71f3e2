"""Gives a copy of a graph other stored state, in place of what filled that before."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import NamedTuple

from opwright._ir._collector import collector_paused
from opwright._ir._edge import Edge
from opwright._ir._op_kinds import VARIABLES
from opwright._ir._operation import Operation
from opwright._ir._storage import storage
from opwright._ir._uses import Action, Uses
from opwright._ir._walks import topological_order, upstream
from opwright._model._base import ModelGraph
from opwright._model._changes import Changes
from opwright._model._stored import Values
from opwright._model.passes._drafts import GraphT, add_constant
from opwright._schema._dtypes import String, Variant


class Position(NamedTuple):
    """Where an iterator stands.

    Attributes:
        start: The node that starts the iterator, or "" if it starts by itself.
        state: What TensorFlow stores of it, as a serialized tensor.
    """

    start: str
    state: bytes


@collector_paused()
def with_values(graph: GraphT, values: Values) -> GraphT:
    """A copy whose variables and tables have these values once it has started."""
    copy = graph._copy()
    state, storages = copy._state, {storage(copy.operation(name)) for name in values}
    state.changes = Changes()
    own = [x for x in state.initializers if storage(copy.operation(x)) in storages]
    initializers = [copy.operation(state.initializers.pop(name)) for name in own]
    _leave_out(copy, dict.fromkeys(initializers, ()))
    if writes := _writes_of_init_ops(copy, storages):
        _leave_out(copy, writes)
        state.outline_as_loaded = None
    for op in copy._nodes_among([*state.weights, *state.tables]):
        if op.name not in values and storage(op) in storages:
            state.weights.pop(op.name, None)
            state.tables.pop(op.name, None)
    state.store(values)
    return copy


def set_positions(graph: ModelGraph, positions: Mapping[str, Position | None]) -> None:
    """Makes the start-up put iterators in these positions, and in no earlier ones."""
    state = graph._state
    for name, position in positions.items():
        if old := state.initializers.get(name):
            if position is None and graph.operation(old).type == "MakeIterator":
                continue  # It starts again, from its first element.
            _leave_out(graph, {graph.operation(state.initializers.pop(name)): ()})
        if position is None:
            continue
        iterator = graph.operation(name)
        data = add_constant(graph, f"{name}/position", position.state, String)
        parsed = graph._add_node(
            "ParseTensor", f"{name}/state", [Edge(data)], out_type=Variant
        )
        step = graph._add_node(
            "DeserializeIterator",
            f"{name}/initializer",
            [Edge(iterator), Edge(parsed)],
            graph._nodes_among([position.start]),
            iterator.device,
        )
        state.initializers[name] = step.name
        state.steps.append(step.name)


def _writes_of_init_ops(
    graph: ModelGraph, storages: Collection[Hashable]
) -> dict[Operation, Sequence[Operation]]:
    """The nodes of init ops that write to these states, each with the writes that it needs."""
    state = graph._state
    startup = upstream(graph._nodes_named(state.init_ops))
    found, others = [], []
    for op, uses in Uses(state.tables).by(startup).items():
        written = {storage(x.state) for x in uses if x.action is not Action.READ}
        # A node that gives values, and is not known to write, is taken to read.
        if not any(x.is_certain for x in uses) and _is_read(op):
            continue
        if written.isdisjoint(storages):
            others += [op] if written else []
        elif written <= {*storages}:
            found.append(op)
        else:
            raise op._error(_NO_WAY_ROUND)
    after = {*graph._downstream(others)} if found else set()
    return {op: [x for x in op._sources() if x in after] for op in found}


_NO_WAY_ROUND = (
    "the model's init op would undo a value here, and needs the node for more than that. "
    "Prune the model to what does not need it"
)


def _is_read(op: Operation) -> bool:
    readers = op._graph._readers_of(op)
    return any(edge.op is op for each in readers for edge in each._input_edges())


def _leave_out(
    graph: ModelGraph, nodes: Mapping[Operation, Sequence[Operation]]
) -> None:
    """Takes nodes out of the start-up. They stay in the graph for whoever else runs them.

    Args:
        nodes: Each with those of its sources that must run all the same.
    """
    if not nodes:
        return
    state = graph._state
    instead: dict[Operation, list[Operation]] = {}

    def waits(operations: Sequence[Operation]) -> list[Operation]:
        return [*{y: None for x in operations for y in instead.get(x, [x])}]

    steps = graph._nodes_named(state.steps)
    for op in topological_order(nodes):
        if op in nodes:
            instead[op] = waits([*op.control_inputs, *nodes[op]])
    steps = waits(steps)
    state.steps = [op.name for op in steps]
    for op in upstream(
        [*steps, *(x for each in instead.values() for x in each)], nodes
    ):
        if any(source in nodes for source in op._sources()):
            inputs = [_without(edge, nodes) for edge in op._input_edges()]
            graph._rewire(op, inputs, waits(op.control_inputs))
    state.loaded -= {op.name for op in upstream(nodes) if op.type not in VARIABLES}


def _without(edge: Edge, nodes: Collection[Operation]) -> Edge:
    """An op that writes to a reference gives that reference."""
    while edge.op in nodes:
        if not edge.operand._is_ref:
            raise edge.op._error(_NO_WAY_ROUND)
        edge = edge.op._input_edges()[0]
    return edge

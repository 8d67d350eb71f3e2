"""Finds the state that keeps a model from serving, since nothing fills it."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from opwright._ir import _op_kinds as kinds
from opwright._ir._operation import Operation
from opwright._ir._storage import storage
from opwright._ir._uses import Action, Uses
from opwright._ir._walks import upstream
from opwright._model._base import ModelGraph
from opwright._model._signatures import needed_for


class Unfilled(NamedTuple):
    """Nodes of one kind, such as "tables", that a signature or the start-up reads."""

    reader: str
    kind: str
    names: Sequence[str]

    def __str__(self) -> str:
        names = ", ".join(map(repr, self.names))
        return f"{self.reader} reads {self.kind} that nothing fills: {names}"


def filled_by(graph: ModelGraph, operations: Sequence[Operation]) -> set[Operation]:
    """The states that these nodes fill. Any write fills a static table."""
    return {
        state
        for state, action, _ in Uses(graph._state.tables).all_of(operations)
        if action is Action.FILL
        or (action is Action.WRITE and state.type in kinds.STATIC_TABLES)
    }


def unfilled(
    graph: ModelGraph, on_load: Sequence[Operation] = (), new: Collection[str] = ()
) -> Iterator[Unfilled]:
    """What the signatures and the start-up read, and nothing in the model fills.

    Args:
        new: The signatures whose iterators and queues count too. The caller of a
            stored one may be meant to fill them by name.
    """
    state = graph._state
    stored = {*state.weights, *state.tables}
    states = {op: kind for op in graph.operations if (kind := _kind(op))}
    if all(op.name in stored or op.name in state.initializers for op in states):
        return
    needed = {key: needed_for(graph, x) for key, x in state.signatures.items()}
    startup = upstream([*graph._nodes_named(state.steps), *on_load])
    everything = [
        *startup,
        *upstream(graph._saver_nodes() if state.opaque_keys else ()),
    ]
    everything += [op for operations in needed.values() for op in operations]
    full = {*map(storage, [*graph._nodes_among(stored), *filled_by(graph, everything)])}
    for key, operations in [*needed.items(), (None, startup)]:
        empty = [op for op in operations if op in states and storage(op) not in full]
        for kind in dict.fromkeys(map(states.__getitem__, empty)):
            if kind in ("variables", "tables") or key in new:
                reader = "the init op" if key is None else f"the signature {key!r}"
                yield Unfilled(
                    reader, kind, [x.name for x in empty if states[x] == kind]
                )


def _kind(op: Operation) -> str:
    """Empty for a node that needs no filling."""
    if op.type in kinds.VARIABLES:
        return "variables"
    if op.type in kinds.STATIC_TABLES:
        return "tables"
    if op.type in kinds.ITERATORS:
        return "" if op.type == kinds.SELF_STARTING_ITERATOR else "iterators"
    return "queues" if op.type in kinds.QUEUES else ""

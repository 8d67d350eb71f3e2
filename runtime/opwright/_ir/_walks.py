"""Follows the edges of a graph back from some nodes."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable

from opwright._ir._edge import Edge
from opwright._ir._op_kinds import BACK_EDGES, FORWARDERS, MERGES
from opwright._ir._operation import Operation
from opwright._schema._walk import walk


def upstream(
    operations: Iterable[Operation], short_of: Container[Operation] = ()
) -> list[Operation]:
    """These nodes and all that they read or wait for, each after its own sources.

    Args:
        short_of: Nodes to leave out, together with what only they need.
    """
    return _walk_short_of(operations, Operation._sources, short_of)


def topological_order(
    operations: Iterable[Operation], short_of: Container[Operation] = ()
) -> list[Operation]:
    """Like `upstream`, but it does not follow the back edges of an old-style loop."""
    return _walk_short_of(operations, forward_sources, short_of)


def _walk_short_of(
    operations: Iterable[Operation],
    sources: Callable[[Operation], list[Operation]],
    short_of: Container[Operation],
) -> list[Operation]:
    if not short_of:
        return walk(operations, sources)

    def new(operations: Iterable[Operation]) -> list[Operation]:
        return [op for op in operations if op not in short_of]

    return walk(new(operations), lambda op: new(sources(op)))


def forward_sources(op: Operation) -> list[Operation]:
    """The nodes that a node reads or waits for, but for the back edges of a loop."""
    sources = op._sources()
    if op.type in MERGES:
        return [source for source in sources if source.type not in BACK_EDGES]
    return sources


def unforwarded(edge: Edge) -> Edge:
    """The tensor that an edge is a plain copy of, through any `Identity` and the like."""
    seen = set()
    while (
        edge.op.type in FORWARDERS and edge.op not in seen and edge.op._readable_edges()
    ):
        seen.add(edge.op)
        edge = edge.op._input_edges()[0]
    return edge

"""Writes a graph as a `GraphDef`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from opwright._ir import _serde, _size
from opwright._ir._function import Function
from opwright._ir._graph import BaseGraph
from opwright._ir._operation import Operation
from opwright_proto.graph_pb2 import GraphDef

_NODES_IN_A_PART = 8


def write_graph(graph: BaseGraph, graph_def: GraphDef) -> None:
    """Writes the whole graph. Raises `ValueError` if it is over 2 GiB."""
    # A function is added before its caller, so this order suits other threads.
    operations = graph.operations
    write_part(graph, graph_def, operations, [*graph._library.functions.values()])


def graph_parts(graph: BaseGraph) -> Iterator[GraphDef]:
    """Messages that merge into the whole graph, so that no copy of it is held at once."""
    operations, functions = graph.operations, [*graph._library.functions.values()]
    _size.check_nodes(operations)
    for start in range(0, len(operations), _NODES_IN_A_PART):
        part = GraphDef()
        _serde.write_nodes(operations[start : start + _NODES_IN_A_PART], part.node.add)
        yield part
    write_part(graph, part := GraphDef(), (), functions)
    yield part


def write_part(
    graph: BaseGraph,
    graph_def: GraphDef,
    operations: Sequence[Operation],
    functions: Sequence[Function],
    name_of: Callable[[Operation], str] | None = None,
) -> None:
    """Writes these nodes and functions. `name_of` gives the nodes other names."""
    definitions = [function._definition for function in functions]
    other_bytes = max(graph._loaded_bytes, sum(f.ByteSize() for f in definitions))
    is_near_limit = _size.check_nodes(operations, other_bytes)
    graph_def.CopyFrom(graph._header)
    _serde.write_nodes(operations, graph_def.node.add, name_of=name_of)
    for definition in definitions:
        graph_def.library.function.add().CopyFrom(definition)
    if is_near_limit:
        _size.serialize(graph_def)

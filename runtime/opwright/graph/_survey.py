"""The shapes of a whole `GraphDef`, for tools that only read it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress

from opwright._schema._shapes import UNKNOWN_RANK, Shape
from opwright.graph._body import LoadedFunction
from opwright.graph._facts import fact_of
from opwright.graph._graph import GeneratedPackage, Graph
from opwright.graph._shapes import mismatches
from opwright_proto.graph_pb2 import GraphDef


class Survey:
    """It shares the message's nodes, so a large model is not copied."""

    def __init__(self, graph_def: GraphDef, package: GeneratedPackage) -> None:
        self._graph = graph = Graph(producer=graph_def.versions.producer)
        graph._packages = [package]
        graph._load_nodes(graph_def.node)
        for definition in graph_def.library.function:
            graph._add_function(LoadedFunction(definition, graph))

    def shape(self, tensor: str) -> Shape:
        """That of a tensor such as "x:0"; unknown if its node cannot be decoded."""
        try:
            operand = self._graph.operand(tensor)
        except (KeyError, ValueError):
            return UNKNOWN_RANK
        return fact_of(operand).static_shape

    def mismatches(self) -> Iterator[tuple[str | None, str, str]]:
        """The function (or None), the node and the problem, wherever shapes cannot fit.

        A function is checked by itself, and again with each call's arguments.
        """
        bodies: dict[str | None, Graph] = {None: self._graph}
        for name, function in self._graph._functions.items():
            with suppress(KeyError, ValueError):  # Its dtypes are its caller's.
                bodies[name] = function._body
        for owner, body in bodies.items():
            yield from ((owner, op.name, text) for op, text in mismatches(body))

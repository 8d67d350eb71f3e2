"""A model, whichever of TensorFlow's containers holds it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from opwright_codegen._diagnostics import Location
from opwright_codegen.registry._documents import Document
from opwright_codegen.registry._faults import FieldPath
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.meta_graph_pb2 import MetaGraphDef
from opwright_proto.node_def_pb2 import NodeDef
from opwright_proto.saved_model_pb2 import SavedModel

Container = GraphDef | MetaGraphDef | SavedModel


@dataclass(frozen=True)
class Model:
    """A file of graphs.

    Attributes:
        path: The file that was read.
        message: Its content. Binary fields that our schemas lack are still in it.
        folder: The SavedModel folder, if that was given rather than its file.
        text: The source, if the file is text.
        document: Knows the lines of that text.
    """

    path: Path
    message: Container = field(repr=False)
    folder: Path | None = None
    text: str | None = field(default=None, repr=False)
    document: Document[Any] | None = field(default=None, repr=False)

    @property
    def meta_graphs(self) -> tuple[MetaGraphDef, ...]:
        """One for each graph, with its tags and signatures; none for a GraphDef."""
        if isinstance(self.message, SavedModel):
            return tuple(self.message.meta_graphs)
        return (self.message,) if isinstance(self.message, MetaGraphDef) else ()

    @property
    def graphs(self) -> tuple[GraphDef, ...]:
        """At least one. They are parts of `message`, not copies."""
        if isinstance(self.message, GraphDef):
            return (self.message,)
        return tuple(meta_graph.graph_def for meta_graph in self.meta_graphs)

    def locate(self, graph: int, path: FieldPath) -> Location:
        """The place of a field, such as `("node", 3)`, of one of the `graphs`."""
        if self.document is None:
            return Location(str(self.path))
        if isinstance(self.message, SavedModel):
            path = ("meta_graphs", graph, "graph_def", *path)
        elif isinstance(self.message, MetaGraphDef):
            path = ("graph_def", *path)
        return self.document.locate(path)


def all_nodes(graph: GraphDef) -> Iterator[NodeDef]:
    """The nodes of a graph, then those of its functions."""
    yield from graph.node
    for function in graph.library.function:
        yield from function.node_def


def used_ops(model: Model) -> frozenset[str]:
    """The ops of every graph and function. A call of a model's function is no op."""
    used: set[str] = set()
    for graph in model.graphs:
        functions = {function.signature.name for function in graph.library.function}
        used |= {node.op for node in all_nodes(graph)} - functions
    return frozenset(used)

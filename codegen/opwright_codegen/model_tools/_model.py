"""A model, whichever of TensorFlow's containers holds it."""

from dataclasses import dataclass, field
from typing import Any

from opwright._formats import ModelFile, all_nodes
from opwright_codegen._diagnostics import Location
from opwright_codegen.registry import Document, FieldPath
from opwright_proto.meta_graph_pb2 import MetaGraphDef
from opwright_proto.saved_model_pb2 import SavedModel


@dataclass(frozen=True)
class Model(ModelFile):
    """A file of graphs. If it is text, `document` knows its lines."""

    document: Document[Any] | None = field(default=None, repr=False)

    def locate(self, graph: int, path: FieldPath) -> Location:
        """The place of a field, such as `("node", 3)`, of one of the `graphs`."""
        if self.document is None:
            return Location(str(self.path))
        if isinstance(self.message, SavedModel):
            path = ("meta_graphs", graph, "graph_def", *path)
        elif isinstance(self.message, MetaGraphDef):
            path = ("graph_def", *path)
        return self.document.locate(path)


def used_ops(model: Model) -> frozenset[str]:
    """The ops of every graph and function. A call of a model's function is no op."""
    used: set[str] = set()
    for graph in model.graphs:
        functions = {function.signature.name for function in graph.library.function}
        used |= {node.op for node in all_nodes(graph)} - functions
    return frozenset(used)

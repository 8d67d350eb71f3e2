"""Reads a graph from a file or a SavedModel folder, and writes one to a file."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TypeVar

from google.protobuf import text_format

from opwright._formats import read_model, write_file
from opwright._models._startup import init_op_name
from opwright.graph import _size
from opwright.graph._graph import GeneratedPackage, Graph
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.saved_model_pb2 import SavedModel

_GraphT = TypeVar("_GraphT", bound=Graph)


def load(
    graph_class: type[_GraphT],
    path: Path,
    packages: Sequence[GeneratedPackage],
    tags: Collection[str] | None,
) -> _GraphT:
    file = read_model(path)
    graph_def, meta_graph = file.select(tags)
    size = graph_def.ByteSize() if file.text else file.path.stat().st_size
    graph = graph_class._read(graph_def, packages, size)
    if meta_graph is not None and isinstance(file.message, SavedModel):
        meta_graph.ClearField("graph_def")
        graph._meta_graph, graph._folder = meta_graph, file.path.parent.resolve()
        needs_files = meta_graph.HasField("saver_def") or meta_graph.asset_file_def
        if not needs_files and (name := init_op_name(meta_graph)):
            graph._initializers.append(graph.operation(name))
    return graph


def save(graph_def: GraphDef, path: Path) -> None:
    is_text = path.suffix == ".pbtxt"
    write_file(
        path, (text_format.MessageToBytes if is_text else _size.serialize)(graph_def)
    )

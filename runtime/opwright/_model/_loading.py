"""Reads a model from a file or a SavedModel folder, and writes a graph to a file."""

from collections.abc import Collection
from os import PathLike
from pathlib import Path

from google.protobuf import text_format

from opwright._formats import (
    Asset,
    FileError,
    ModelFile,
    read_model,
    replacing,
    write_file,
)
from opwright._ir import _size
from opwright._ir._graph import BaseGraph
from opwright._ir._loading import load_graph
from opwright._ir._writing import graph_parts, write_graph
from opwright._model._base import ModelGraph
from opwright._model._reading import read_state
from opwright._model._state import ModelState
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.meta_graph_pb2 import MetaGraphDef
from opwright_proto.saved_model_pb2 import SavedModel

# These speak of a model's Python objects, and are of no use without them.
OBJECT_FILES = ("keras_metadata.pb", "debug")
_OTHER_FOLDERS = ("assets", "assets.extra")


def load(
    graph: ModelGraph,
    path: Path,
    tags: Collection[str] | None,
    checkpoint: str | PathLike[str] | None,
) -> None:
    """Fills an empty graph from a file or a folder."""
    file = read_model(path)
    graph_def, selected = file.select(tags)
    meta_graph, state = selected or MetaGraphDef(), graph._state
    size = (
        file.status.st_size if file.status and not file.text else graph_def.ByteSize()
    )
    load_graph(graph, graph_def, size)
    read_state(graph, file, meta_graph, checkpoint)
    state.files = _other_files(file, state)
    if not file.is_in_place():
        raise FileError(file.path, "it changed while it loaded", "load it again")
    for name in state.steps:
        if name not in graph._operations:
            problem = f"its init op {name!r} is not in its graph"
            raise FileError(file.path, problem, "export it again")
    meta_graph.ClearField("graph_def")
    state.other_graphs = tuple(x for x in file.meta_graphs if x is not selected)
    graph._note_loaded()
    state.unread, state.outline_as_loaded = file.skipped, state.outline()


def save(graph: BaseGraph, path: Path) -> None:
    """Writes a `GraphDef`: as text to a `.pbtxt`, and as binary to any other file."""
    if path.suffix == ".pbtxt":
        write_graph(graph, graph_def := GraphDef())
        write_file(path, text_format.MessageToBytes(graph_def))
        return
    with replacing(path) as draft, draft.open("wb") as file:
        file.writelines(_size.serialize_parts(graph_parts(graph)))


def _other_files(file: ModelFile, state: ModelState) -> dict[str, Asset]:
    if not isinstance(file.message, SavedModel):
        return {}
    folder = file.path.parent
    known = {folder / "assets" / asset.name for asset in state.assets.values()}
    paths = [path for name in _OTHER_FOLDERS for path in (folder / name).rglob("*")]
    paths = [x for x in paths if x.is_file() and known.isdisjoint([x, *x.parents])]
    paths += [folder / name for name in OBJECT_FILES if (folder / name).exists()]
    names = sorted(path.relative_to(folder).as_posix() for path in paths)
    return {name: Asset(folder, name) for name in names}

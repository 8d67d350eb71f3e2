"""Reads a model from a file or a SavedModel folder, and writes a graph to a file."""

from collections.abc import Collection, Sequence
from os import PathLike
from pathlib import Path
from typing import TypeVar

from google.protobuf import text_format

from opwright._formats import (
    ASSIGN_OPS,
    Asset,
    FileError,
    ModelFile,
    State,
    callable_signatures,
    read_model,
    write_file,
)
from opwright._schema import walk
from opwright.graph import _size
from opwright.graph._graph import GeneratedPackage, Graph
from opwright.graph._model import Model, Source
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.meta_graph_pb2 import MetaGraphDef
from opwright_proto.saved_model_pb2 import SavedModel

_GraphT = TypeVar("_GraphT", bound=Graph)

# These speak of a model's Python objects, and are of no use without them.
OBJECT_FILES = ("keras_metadata.pb", "debug")
_OTHER_FOLDERS = ("assets", "assets.extra")


def load(
    graph_class: type[_GraphT],
    path: Path,
    packages: Sequence[GeneratedPackage],
    tags: Collection[str] | None,
    checkpoint: str | PathLike[str] | None,
) -> _GraphT:
    file = read_model(path)
    graph_def, meta_graph = file.select(tags)
    state = State(file, graph_def, meta_graph, checkpoint)
    files = _other_files(file, state)
    if not file.is_in_place():
        raise FileError(file.path, "it was replaced while it loaded", "load it again")
    others = tuple(each for each in file.meta_graphs if each is not meta_graph)
    size = graph_def.ByteSize() if file.text else file.path.stat().st_size
    graph = graph_class._read(graph_def, packages, size)
    meta_graph = meta_graph or MetaGraphDef()
    meta_graph.ClearField("graph_def")

    model = graph._model = Model(
        signatures=callable_signatures(meta_graph),
        weights=state.weights,
        tables=state.tables,
        assets=state.assets,
        steps=state.init_ops,
        trainable={name: state.is_trainable(name) for name in state.variables},
        asset_holders={str(name) for name in state.asset_holders},
        is_loaded=True,
    )
    for name in model.steps:
        if name not in graph._operations:
            problem = f"its init op {name!r} is not in its graph"
            raise FileError(file.path, problem, "export it again")
    find_initializers(graph, state.variables.keys() - state.restored - {*state.weights})
    model.source = Source(
        meta_graph,
        state.checkpoint,
        frozenset([*state.weights, *state.tables]),
        bool(state.opaque_keys),
        others,
        files,
        file.skipped,
        model.kept(graph._operations),
    )
    return graph


def save(graph_def: GraphDef, path: Path) -> None:
    is_text = path.suffix == ".pbtxt"
    write_file(
        path, (text_format.MessageToBytes if is_text else _size.serialize)(graph_def)
    )


def find_initializers(graph: Graph, unfilled: set[str]) -> None:
    """Notes each variable that the init op assigns before it does anything else to it."""
    steps = map(graph.operation, graph._model.steps if unfilled else ())
    for op in walk(steps, lambda op: op._sources()):
        for position, source in enumerate(op._sources()):
            if source.name in unfilled and op.type in ASSIGN_OPS and not position:
                graph._model.initializers[source.name] = op.name
            unfilled.discard(source.name)


def _other_files(file: ModelFile, state: State) -> dict[str, Asset]:
    if not isinstance(file.message, SavedModel):
        return {}
    folder = file.path.parent
    known = {folder / "assets" / asset.name for asset in state.assets.values()}
    paths = [path for name in _OTHER_FOLDERS for path in (folder / name).rglob("*")]
    paths = [x for x in paths if x.is_file() and known.isdisjoint([x, *x.parents])]
    paths += [folder / name for name in OBJECT_FILES if (folder / name).exists()]
    names = sorted(path.relative_to(folder).as_posix() for path in paths)
    return {name: Asset(folder, name) for name in names}

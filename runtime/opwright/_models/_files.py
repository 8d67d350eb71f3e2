"""Reads and writes the files that hold graphs."""

from __future__ import annotations

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from google.protobuf import text_format
from google.protobuf.message import DecodeError

from opwright.graph import _size
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.meta_graph_pb2 import MetaGraphDef
from opwright_proto.saved_model_pb2 import SavedModel

MODEL_FILE = "saved_model.pb"
_MODEL_FILES = (MODEL_FILE, "saved_model.pbtxt")

_MessageT = TypeVar("_MessageT", GraphDef, MetaGraphDef, SavedModel)


def read_graph(
    path: Path, tags: Collection[str] | None
) -> tuple[GraphDef, MetaGraphDef | None]:
    """The graph in a file or a SavedModel folder, and in that case what is around it."""
    file = model_file(path) if path.is_dir() else path
    if file is None:
        raise FileNotFoundError(f"{path} is no SavedModel: it has no {MODEL_FILE}.")
    if file.name in _MODEL_FILES:
        meta_graph = tagged(read_message(file, SavedModel), tags, path)
        return meta_graph.graph_def, meta_graph
    if file.suffix == ".meta":
        return read_message(file, MetaGraphDef).graph_def, None
    return read_message(file, GraphDef), None


def model_file(folder: Path) -> Path | None:
    return next((folder / n for n in _MODEL_FILES if (folder / n).exists()), None)


def read_message(file: Path, form: type[_MessageT]) -> _MessageT:
    """Reads binary or text, whatever the name: TensorFlow writes text to `.pb` too."""
    if file.stat().st_size > _size.MOST_BYTES:
        raise ValueError(f"{file} is over protobuf's limit of 2 GiB.")
    data = file.read_bytes()
    with suppress(DecodeError):
        if _holds_a_graph(message := form.FromString(data)):
            return message
    problem = "it is truncated, or something else"
    try:
        # Our schemas have all of a GraphDef, but not the Python objects around one.
        message = text_format.Parse(
            data.decode("utf-8-sig"), form(), allow_unknown_field=form is not GraphDef
        )
        if _holds_a_graph(message):
            return message
    except text_format.ParseError as error:
        if b"\x12" not in data:  # The key of a node's op, in any binary graph.
            problem = str(error)[:300].rstrip(".")
    except (UnicodeDecodeError, RecursionError):
        pass
    raise ValueError(f"{file} is no {form.__name__}: {problem}.")


def _holds_a_graph(message: GraphDef | MetaGraphDef | SavedModel) -> bool:
    """Bytes carry no type, so other messages may parse as one of these."""
    if isinstance(message, SavedModel):
        return any(map(_holds_a_graph, message.meta_graphs))
    graph = message.graph_def if isinstance(message, MetaGraphDef) else message
    has_content = bool(graph.node) or graph.HasField("versions")
    return has_content and all(n.op and n.op.isprintable() for n in graph.node)


def tagged(model: SavedModel, tags: Collection[str] | None, path: Path) -> MetaGraphDef:
    choices = [sorted(each.meta_info_def.tags) for each in model.meta_graphs]
    if tags is None and len(choices) == 1:
        return model.meta_graphs[0]
    wanted = ["serve"] if tags is None else as_tags(tags)
    if wanted not in choices:
        raise ValueError(f"{path} has no graph with the tags {wanted}, only {choices}.")
    return model.meta_graphs[choices.index(wanted)]


def as_tags(tags: Collection[str]) -> list[str]:
    return [tags] if isinstance(tags, str) else sorted(set(tags))


def write_graph(graph_def: GraphDef, path: Path) -> None:
    if path.suffix == ".pbtxt":
        data = text_format.MessageToBytes(graph_def)
    else:
        data = _size.serialize(graph_def)
    with draft_beside(path) as scratch:
        write_durably(Path(scratch, "draft"), data).replace(path)


def draft_beside(path: Path) -> TemporaryDirectory[str]:
    """A scratch folder on the same file system, from where a rename is atomic."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return TemporaryDirectory(prefix=".opwright-", dir=path.parent)


def write_durably(path: Path, data: bytes) -> Path:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    return path

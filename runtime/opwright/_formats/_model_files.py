"""Reads a model, and tells its form from its content.

Names say little: `tf.io.write_graph` writes text by default, often to a `.pb` file.
"""

from __future__ import annotations

import codecs
import os
import re
import stat
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from google.protobuf.message import DecodeError

from opwright._formats._atomic import locked, readable
from opwright._formats._errors import (
    LFS_POINTER,
    FileError,
    MissingFileError,
    first_format_error,
)
from opwright._formats._sorted_table import MAGIC
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.meta_graph_pb2 import MetaGraphDef
from opwright_proto.saved_model_pb2 import SavedModel

if TYPE_CHECKING:
    from opwright_proto.node_def_pb2 import NodeDef

Container: TypeAlias = GraphDef | MetaGraphDef | SavedModel
TextParser: TypeAlias = Callable[[Path, str, type[Container]], "ModelFile"]

MOST_BYTES = 2**31 - 1  # Protobuf's own limit.
SAVED_MODEL_FILE = "saved_model.pb"

# Outermost first: an outer form's bytes may pass for an inner one, but not the reverse.
_FORMS: tuple[type[Container], ...] = (SavedModel, MetaGraphDef, GraphDef)
_FORM_WITH_FIELD = {
    field.name.encode(): form for form in _FORMS for field in form.DESCRIPTOR.fields
}
_HEAD_BYTES = 2**20
_FIRST_FIELD = re.compile(rb"(?:\xef\xbb\xbf)?(?:\s|#[^\r\n]*+)*+(\w++)\s*+[:{<]")
# The key and length of a node or a meta info, then of its first part; or the version
# of a SavedModel, then the key of its first graph.
_BINARY_START = re.compile(
    rb"\n[\x80-\xff]{0,4}[\x00-\x7f][\n\x12\x22]|\x08\x01\x12", re.DOTALL
)
_OP_NAME = re.compile(r"[\w>.\-/]+")
_WHAT_A_MODEL_IS = "give a GraphDef, a MetaGraphDef or a SavedModel folder"
CUT_SHORT = "the file starts like a model, but is truncated or damaged"


@dataclass(frozen=True)
class ModelFile:
    """A file of graphs.

    Attributes:
        path: The file that was read.
        message: Its content. Binary fields that our schemas lack are still in it.
        text: The source, if the file is text.
        skipped: Tells of the first text field that our schemas lack, if there is one.
        folder: The SavedModel folder, if that was given rather than its file.
        status: The file's, from just before it was read.
    """

    path: Path
    message: Container = field(repr=False)
    text: str | None = field(default=None, repr=False)
    skipped: str = ""
    folder: Path | None = None
    status: os.stat_result | None = field(default=None, repr=False, compare=False)

    def is_in_place(self) -> bool:
        """Whether no export has replaced the file, and so the files beside it."""
        with suppress(FileNotFoundError):
            if then := self.status:
                now = self.path.stat()
                is_as_old = then.st_mtime_ns == now.st_mtime_ns
                return is_as_old and os.path.samestat(then, now)
        return False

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

    def select(
        self, tags: Collection[str] | None = None
    ) -> tuple[GraphDef, MetaGraphDef | None]:
        """The graph with these tags, and what is around it. Only a SavedModel has tags.

        With no tags, it is the only graph, or else the one for serving.
        """
        if not isinstance(self.message, SavedModel):
            return self.graphs[0], next(iter(self.meta_graphs), None)
        choices = [sorted(each.meta_info_def.tags) for each in self.meta_graphs]
        only = choices[0] if len(choices) == 1 else ["serve"]
        wanted = only if tags is None else as_tags(tags)
        if wanted not in choices:
            problem = f"it has no graph with the tags {wanted}, only {choices}"
            raise FileError(self.folder or self.path, problem, "give one of those")
        meta_graph = self.meta_graphs[choices.index(wanted)]
        return meta_graph.graph_def, meta_graph


def as_tags(tags: Collection[str]) -> list[str]:
    return [tags] if isinstance(tags, str) else sorted(set(tags))


def all_nodes(graph: GraphDef) -> Iterator[NodeDef]:
    """The nodes of a graph, then those of its functions."""
    yield from graph.node
    for function in graph.library.function:
        yield from function.node_def


def read_model(
    path: str | PathLike[str],
    parse_text: TextParser | None = None,
    most_text_bytes: int = MOST_BYTES,
) -> ModelFile:
    """Reads a GraphDef, a MetaGraphDef or a SavedModel, binary or text.

    Args:
        path: A file, or a SavedModel folder.
        parse_text: Stands in for protobuf's parser, which does not keep lines.

    Raises:
        FileError: If it is missing, too large, cut short, or no model.
    """
    with suppress(FileNotFoundError):
        return _read_model(Path(path), parse_text, most_text_bytes)
    # An export takes the file away for a moment, while it has the folder's lock.
    folder = Path(path) if Path(path).is_dir() else Path(path).parent
    with locked(folder):
        if (folder / SAVED_MODEL_FILE).exists():
            return _read_model(Path(path), parse_text, most_text_bytes)
    return _read_model(Path(path), parse_text, most_text_bytes)


def _read_model(
    file: Path, parse_text: TextParser | None, most_text_bytes: int
) -> ModelFile:
    folder = file if file.is_dir() else None
    if folder:
        file = _required_model_file(folder)
    if not file.exists():
        raise MissingFileError(file, "no such file or folder", _WHAT_A_MODEL_IS)
    if not stat.S_ISREG((status := file.stat()).st_mode):
        raise FileError(file, "not a regular file", _WHAT_A_MODEL_IS)
    if form := _form_of_text(file):
        text = _decoded(file, _read(file, most_text_bytes))
        model = (parse_text or _parse_text)(file, text, form)
        if not any(graph.ListFields() for graph in model.graphs):
            raise FileError(file, "not a model: it holds no graph", _WHAT_A_MODEL_IS)
        return ModelFile(file, model.message, text, model.skipped, folder, status)
    message = _parse_binary(file, _read(file, MOST_BYTES))
    return ModelFile(file, message, folder=folder, status=status)


def saved_model_file(folder: Path) -> Path | None:
    """The file of a SavedModel folder. After a killed export, it is in a subfolder."""
    files = readable(folder / SAVED_MODEL_FILE), folder / f"{SAVED_MODEL_FILE}txt"
    return next(filter(Path.exists, files), None)


def _required_model_file(folder: Path) -> Path:
    if file := saved_model_file(folder):
        return file
    versions = sorted(folder.glob("*/saved_model.pb*"))
    fix = f"did you mean {versions[-1].parent}?" if versions else _WHAT_A_MODEL_IS
    raise MissingFileError(folder, "not a model: the folder has no saved_model.pb", fix)


def _form_of_text(file: Path) -> type[Container] | None:
    with file.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    if not head:
        raise FileError(file, "not a model: the file is empty", "export it again")
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise FileError(file, "the file is UTF-16 text", "save it as UTF-8")
    if head.startswith(LFS_POINTER):
        problem = "not a model, but a Git LFS pointer to one"
        raise FileError(file, problem, "fetch it with `git lfs pull`")
    first_field = _FIRST_FIELD.match(head)
    return _FORM_WITH_FIELD.get(first_field[1]) if first_field else None


def _read(file: Path, most_bytes: int) -> bytes:
    if file.stat().st_size > most_bytes:
        problem = f"the file is over the limit of {most_bytes / 2**20:.0f} MiB"
        raise FileError(file, problem, "check that it is the right file")
    return file.read_bytes()


def _decoded(file: Path, data: bytes) -> str:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        problem = "the file is not UTF-8 text"
        raise FileError(file, problem, "save it as UTF-8", line) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _parse_text(file: Path, text: str, form: type[Container]) -> ModelFile:
    from google.protobuf import text_format

    # Our schemas have all of a GraphDef. What is around one grows with each release.
    problem = ""
    for is_lenient in (False,) if form is GraphDef else (False, True):
        try:
            message = text_format.Parse(text, form(), allow_unknown_field=is_lenient)
            return ModelFile(file, message, text, skipped=problem)
        except text_format.ParseError as error:
            problem = str(error)[:300].rstrip(".")
        except RecursionError:
            problem = "its messages are nested too deep"
    if text.count("{") > text.count("}"):
        problem = f"{CUT_SHORT}: {problem}"
    raise FileError(file, problem, "mend the text, or export it again")


def _parse_binary(file: Path, data: bytes) -> Container:
    is_whole = False
    # A SavedModel starts with a number, and would only copy the others' first fields.
    for form in _FORMS[1:] if data.startswith(b"\n") else _FORMS:
        try:
            message = form.FromString(data)
        except DecodeError:
            continue
        is_whole = True
        if any(map(_is_graph, ModelFile(file, message).graphs)):
            return message
    if data.endswith(MAGIC) and file.suffix != ".index":
        raise first_format_error(file)
    if not is_whole and _BINARY_START.match(data):
        raise FileError(file, CUT_SHORT, "copy or export it again")
    raise FileError(file, "not a model", _WHAT_A_MODEL_IS)


def _is_graph(graph: GraphDef) -> bool:
    """Bytes carry no type, so many other messages parse as a graph, of nonsense."""
    if graph.node or graph.library.function:
        return any(_OP_NAME.fullmatch(node.op) for node in all_nodes(graph))
    return graph.versions.producer > 0

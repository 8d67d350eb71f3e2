"""Reads a model, and tells its form from its content.

Names say little: `tf.io.write_graph` writes text by default, often to a `.pb` file.
"""

import codecs
import re
from os import PathLike
from pathlib import Path

from google.protobuf.message import DecodeError

from opwright_codegen._diagnostics import InputError
from opwright_codegen.graphs._model import Container, Model, all_nodes
from opwright_codegen.registry._documents import TextDocument, file_error, read_text
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.meta_graph_pb2 import MetaGraphDef
from opwright_proto.saved_model_pb2 import SavedModel

MAX_BINARY_BYTES = 2**31  # Protobuf's own limit.
MAX_TEXT_BYTES = 256 * 2**20

_SAVED_MODEL_FILES = ("saved_model.pb", "saved_model.pbtxt")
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


def read_model(path: str | PathLike[str]) -> Model:
    """Reads a GraphDef, a MetaGraphDef or a SavedModel, binary or text.

    Args:
        path: A file, or a SavedModel folder.

    Raises:
        InputError: If it is missing, too large, cut short, or no model.
    """
    file = Path(path)
    folder = file if file.is_dir() else None
    if folder:
        file = _saved_model_file(folder)
    if not file.is_file():
        problem = "not a regular file" if file.exists() else "no such file or folder"
        raise file_error(file, problem, _WHAT_A_MODEL_IS)
    with file.open("rb") as stream:
        head = stream.read(_HEAD_BYTES)
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise file_error(file, "the file is UTF-16 text", "save it as UTF-8")
    first_field = _FIRST_FIELD.match(head)
    if first_field and first_field[1] in _FORM_WITH_FIELD:
        return _read_text(file, folder, _FORM_WITH_FIELD[first_field[1]])
    return _read_binary(file, folder)


def _saved_model_file(folder: Path) -> Path:
    for name in _SAVED_MODEL_FILES:
        if (folder / name).exists():
            return folder / name
    versions = sorted(folder.glob("*/saved_model.pb*"))
    fix = f"did you mean {versions[-1].parent}?" if versions else _WHAT_A_MODEL_IS
    raise file_error(folder, "not a model: the folder has no saved_model.pb", fix)


def _read_text(file: Path, folder: Path | None, form: type[Container]) -> Model:
    text = read_text(file, MAX_TEXT_BYTES)
    # Our schemas have all of a GraphDef, but not the Python objects around one.
    document = TextDocument(str(file), text, form, skip_unknown=form is not GraphDef)
    if errors := document.syntax_errors():
        if text.count("{") > text.count("}"):
            errors += _cut_short(file).diagnostics
        raise InputError(*errors)
    model = Model(file, document.message, folder, text, document)
    if not any(graph.ListFields() for graph in model.graphs):
        raise file_error(file, "not a model: it holds no graph", _WHAT_A_MODEL_IS)
    return model


def _read_binary(file: Path, folder: Path | None) -> Model:
    if file.stat().st_size > MAX_BINARY_BYTES:
        message = "the file is over protobuf's limit of 2 GiB"
        raise file_error(file, message, "check that it is the right file")
    data = file.read_bytes()
    if not data:
        raise file_error(file, "not a model: the file is empty", "export it again")
    is_whole = False
    for form in _FORMS:
        try:
            model = Model(file, form.FromString(data), folder)
        except DecodeError:
            continue
        is_whole = True
        if any(map(_is_graph, model.graphs)):
            return model
    if not is_whole and _BINARY_START.match(data):
        raise _cut_short(file)
    raise file_error(file, "not a model", _WHAT_A_MODEL_IS)


def _is_graph(graph: GraphDef) -> bool:
    """Bytes carry no type, so many other messages parse as a graph, of nonsense."""
    if graph.node or graph.library.function:
        return any(_OP_NAME.fullmatch(node.op) for node in all_nodes(graph))
    return graph.versions.producer > 0


def _cut_short(file: Path) -> InputError:
    return file_error(
        file,
        "the file starts like a model, but is truncated or damaged",
        "copy or export it again",
    )

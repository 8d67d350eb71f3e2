"""Writes a model again, in the form that it was read in."""

import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from textwrap import indent

from google.protobuf import text_format

from opwright._formats import replacing
from opwright_codegen.model_tools._model import Model
from opwright_codegen.registry import BLANK, STRING, TextDocument, file_error
from opwright_proto.graph_pb2 import GraphDef

# It holds hashes of the model as it was saved, which a changed model must not claim.
_FINGERPRINT = "fingerprint.pb"
_BRACKET = re.compile(
    rf"{STRING}|#[^\n]*+|(?P<graph>\bgraph_def{BLANK}:?{BLANK})?(?P<open>[{{<])|(?P<close>[}}>])"
)


def write_model(model: Model, out: Path) -> None:
    """Writes a file or, for a model that was read as a folder, a folder.

    Raises:
        InputError: If `out` is in the way. Nothing is replaced, or left half written.
    """
    _check_destination(model, out)
    with replacing(out) as draft:
        if model.folder:
            _copy_companions(model.path.parent, model.path.name, draft)
        file = draft / model.path.name if model.folder else draft
        file.write_bytes(_serialize(model))


def _check_destination(model: Model, out: Path) -> None:
    """Raises `InputError` unless `out` is new, and outside the model."""
    if model.folder and out.resolve().is_relative_to(model.folder.resolve()):
        raise file_error(out, "the output is within the model", "name a path beside it")
    if out.exists() or out.is_symlink():
        fix = "name a new path, or remove this one first"
        raise file_error(out, "the output exists, and is never replaced", fix)


def _copy_companions(folder: Path, model_file: str, draft: Path) -> None:
    """Copies variables and assets, but not their modes: a model is often read-only."""
    draft.mkdir()
    pending = [
        each for each in folder.iterdir() if each.name not in (model_file, _FINGERPRINT)
    ]
    while pending:
        source = pending.pop()
        target = draft / source.relative_to(folder)
        if not source.is_dir():
            shutil.copyfile(source, target)
        elif any(map(source.samefile, (*source.parents, *draft.resolve().parents))):
            raise file_error(source, "the link leads in a circle", "remove it")
        else:
            target.mkdir()
            pending += source.iterdir()


def _serialize(model: Model) -> bytes:
    if model.text is None:
        return model.message.SerializeToString(deterministic=True)
    if isinstance(model.message, GraphDef):
        return text_format.MessageToString(model.message).encode()
    # A message cannot hold text fields that its schema lacks, so all that is around
    # the graphs is taken from the source.
    graphs = [
        each.graph_def for each in model.meta_graphs if each.HasField("graph_def")
    ]
    pieces, position = [], 0
    for graph, (start, end) in zip(graphs, _graph_spans(model.text), strict=True):
        if TextDocument("", model.text[start:end], GraphDef).syntax_errors():
            message = "a graph has unknown fields, which writing it as text would lose"
            raise file_error(model.path, message, "export the model as binary")
        body = indent(text_format.MessageToString(graph), "  ")
        pieces += [model.text[position:start], "\n", body]
        position = end
    return "".join([*pieces, model.text[position:]]).encode()


def _graph_spans(text: str) -> Iterator[tuple[int, int]]:
    """Where the content of each `graph_def { ... }` starts and ends."""
    starts: list[int | None] = []
    for token in _BRACKET.finditer(text):
        if token["open"]:
            starts.append(token.end() if token["graph"] else None)
        elif token["close"] and (start := starts.pop()) is not None:
            yield start, token.start()

"""Reads a model with the parser that keeps lines, for messages that point into it."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

from opwright import _formats
from opwright_codegen._diagnostics import Diagnostic, InputError, Location
from opwright_codegen.model_tools._model import Model
from opwright_codegen.registry import TextDocument, file_error
from opwright_proto.graph_pb2 import GraphDef

MAX_TEXT_BYTES = 256 * 2**20


def read_model(path: str | PathLike[str]) -> Model:
    """Reads a GraphDef, a MetaGraphDef or a SavedModel, binary or text.

    Args:
        path: A file, or a SavedModel folder.

    Raises:
        InputError: If it is missing, too large, cut short, or no model.
    """
    document: TextDocument[Any] | None = None

    def parse(
        file: Path, text: str, form: type[_formats.Container]
    ) -> _formats.ModelFile:
        nonlocal document
        # Our schemas have all of a GraphDef. What is around one grows with each release.
        document = TextDocument(str(file), text, form, form is not GraphDef)
        if errors := document.syntax_errors():
            if text.count("{") > text.count("}"):
                fix = "copy or export it again"
                errors += file_error(file, _formats.CUT_SHORT, fix).diagnostics
            raise InputError(*errors)
        return _formats.ModelFile(file, document.message)

    with reporting_files():
        model = _formats.read_model(path, parse, MAX_TEXT_BYTES)
    return Model(**vars(model), document=document)


@contextmanager
def reporting_files() -> Iterator[None]:
    """Turns the runtime's error for a file into the commands'."""
    try:
        yield
    except _formats.FileError as error:
        place = Location(error.path, error.line)
        raise InputError(Diagnostic(error.problem, place, error.fix)) from None

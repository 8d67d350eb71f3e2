"""Reads one protobuf file, text or binary, and finds the places of its fields."""

import re
from bisect import bisect_right
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from google.protobuf.message import DecodeError, Message

from opwright_codegen._diagnostics import Diagnostic, InputError, Location
from opwright_codegen.registry._faults import Fault, FieldPath
from opwright_codegen.registry._text import Parsed, parse_text

MAX_BYTES = 64 * 2**20
TEXT_SUFFIXES = (".pbtxt", ".txtpb", ".textproto", ".prototxt")
BINARY_SUFFIXES = (".pb", ".binpb", ".bin", ".meta")

_SHOWN_WIDTH = 240

M = TypeVar("M", bound=Message)


class Document(Generic[M]):
    """A message and the source that it came from."""

    def __init__(self, name: str, message: M, is_empty: bool = False) -> None:
        self.name = name
        self.message = message
        self.is_empty = is_empty

    def locate(self, path: FieldPath) -> Location:
        """The place of a field, or of the nearest message around it."""
        return Location(self.name)

    def syntax_errors(self) -> list[Diagnostic]:
        return []

    def diagnose(self, prefix: FieldPath, faults: Iterable[Fault]) -> list[Diagnostic]:
        """Gives places to the faults of the message at `prefix`."""
        return [
            Diagnostic(fault.message, self.locate(prefix + fault.path), fault.fix)
            for fault in faults
            if not self._is_damaged(prefix + fault.path)
        ]

    def _is_damaged(self, path: FieldPath) -> bool:
        """Whether a fault here may be a mere echo of a syntax error."""
        return False


class Lines:
    """Finds the line and column of an offset in a file's text."""

    def __init__(self, name: str, text: str) -> None:
        self._name = name
        self._text = text

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self._text))]

    def locate(self, offset: int) -> Location:
        line = bisect_right(self._line_starts, offset)
        start = self._line_starts[line - 1]
        column = offset - start + 1
        shown = ""
        if column <= _SHOWN_WIDTH:
            shown = self._text[start : start + _SHOWN_WIDTH].partition("\n")[0]
        if not shown.isprintable():
            # One space for each, so that the caret stays under its column.
            shown = "".join(each if each.isprintable() else " " for each in shown)
        return Location(self._name, line, column, shown)


class TextDocument(Document[M]):
    def __init__(
        self, name: str, text: str, message_type: type[M], skip_unknown: bool = False
    ) -> None:
        super().__init__(name, message_type(), not text)
        self._text = text
        self._lines = Lines(name, text)
        self._skip_unknown = skip_unknown
        self._parsed = parse_text(text, self.message, skip_unknown=skip_unknown)

    def locate(self, path: FieldPath) -> Location:
        offsets = (self._parsed if len(path) <= 2 else self._traced).offsets
        while path and path not in offsets:
            path = path[:-1]
        return self._lines.locate(offsets[path]) if path else Location(self.name)

    def syntax_errors(self) -> list[Diagnostic]:
        return [
            Diagnostic(fault.message, self._lines.locate(fault.offset), fault.fix)
            for fault in self._parsed.faults
        ]

    def _is_damaged(self, path: FieldPath) -> bool:
        return any(path[: end + 1] in self._traced.damaged for end in range(len(path)))

    @cached_property
    def _traced(self) -> Parsed:
        scratch = type(self.message)()
        return parse_text(
            self._text, scratch, skip_unknown=self._skip_unknown, trace=True
        )


def read_message(
    path: Path,
    message_type: type[M],
    *,
    max_bytes: int = MAX_BYTES,
    skip_unknown: bool = False,
) -> M:
    """Reads a file: binary if its name ends in one of `BINARY_SUFFIXES`, else text.

    Args:
        skip_unknown: Whether text may have fields that the schema lacks.

    Raises:
        InputError: With every fault that was found.
    """
    document = read_document(path, message_type, max_bytes, skip_unknown)
    if errors := document.syntax_errors():
        raise InputError(*errors)
    return document.message


def read_document(
    path: Path,
    message_type: type[M],
    max_bytes: int = MAX_BYTES,
    skip_unknown: bool = False,
) -> Document[M]:
    """Like `read_message`, but text with syntax errors still gives what it holds."""
    if path.suffix.lower() not in BINARY_SUFFIXES:
        text = read_text(path, max_bytes)
        return TextDocument(str(path), text, message_type, skip_unknown)
    data = file_bytes(path, max_bytes)
    try:
        return Document(str(path), message_type.FromString(data), not data)
    except DecodeError:
        raise file_error(
            path,
            f"not a binary {message_type.__name__}, or cut short, or nested too deep",
            "if the file is text, end its name in .pbtxt",
        ) from None


def file_error(path: Path | str, message: str, fix: str) -> InputError:
    return InputError(Diagnostic(message, Location(str(path)), fix))


def file_bytes(path: Path, max_bytes: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            # A pipe has no size, so the read has a bound too.
            size = path.stat().st_size
            data = b"" if size > max_bytes else file.read((size or max_bytes) + 1)
    except OSError as error:
        raise file_error(path, error.strerror or str(error), "check the path") from None
    if max(size, len(data)) > max_bytes:
        raise file_error(
            path,
            f"the file is over the limit of {max_bytes / 2**20:g} MiB",
            "check that it is the right file, or split it",
        )
    return data


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    data = file_bytes(path, max_bytes)
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        place = Location(str(path), data.count(b"\n", 0, error.start) + 1)
        fix = "save it as UTF-8 or, if it is binary, end its name in .pb"
        raise InputError(Diagnostic("the file is not UTF-8 text", place, fix)) from None
    return text.replace("\r\n", "\n").replace("\r", "\n")

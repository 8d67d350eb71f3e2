"""Turns sources (files, folders, libraries, the word `tensorflow`) into documents."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from google.protobuf.message import Message
from google.protobuf.unknown_fields import UnknownFieldSet

from opwright_codegen import _bundled
from opwright_codegen._diagnostics import Diagnostic, InputError, Location
from opwright_codegen._settings import OWN_API
from opwright_codegen.registry._conflicts import explain_conflicts
from opwright_codegen.registry._cpp._files import is_cpp
from opwright_codegen.registry._documents import (
    BINARY_SUFFIXES,
    TEXT_SUFFIXES,
    Document,
    file_error,
    read_document,
    read_text,
)
from opwright_codegen.registry._registered import registered_kernels
from opwright_codegen.registry._tensorflow import TENSORFLOW, ask_tensorflow, granted
from opwright_proto.api_def_pb2 import ApiDefs
from opwright_proto.op_def_pb2 import OpList

_LIBRARY_SUFFIXES = frozenset([".so", ".dylib", ".dll"])

M = TypeVar("M", bound=Message)


def source_files(sources: Sequence[str]) -> list[Path]:
    """The files that sources stand for, in load order, each once.

    Raises:
        InputError: If a source does not exist.
    """
    errors: list[Diagnostic] = []
    files = [each for each in _expand(sources, errors) if isinstance(each, Path)]
    if errors:
        raise InputError(*errors)
    return files


def excluded_names(path: Path = _bundled.EXCLUDED) -> frozenset[str]:
    """The op names in a file: by default, TensorFlow's test and unfinished ops."""
    lines = read_text(path).splitlines()
    return frozenset(filter(None, (line.partition("#")[0].strip() for line in lines)))


def is_library(path: Path) -> bool:
    # A version may follow, as in libops.so.2.
    suffixes = [suffix for suffix in path.suffixes if not suffix[1:].isdigit()]
    return not _LIBRARY_SUFFIXES.isdisjoint(suffixes[-1:])


def read_op_lists(
    sources: Sequence[str], errors: list[Diagnostic], python: str | None = None
) -> Iterator[tuple[Document[OpList], Path | None]]:
    """Each source's ops, with its library if it is one. Faults go to `errors`."""
    items = _expand(sources, errors)
    requests = {
        item: str(item.resolve()) if isinstance(item, Path) else "ops"
        for item in items
        if not isinstance(item, Path) or is_library(item)
    }
    replies = ask_tensorflow(
        [*requests.values(), "kernels"] if requests else [], python
    )
    answers = dict(zip(requests, replies[:-1], strict=True))
    answers.update(explain_conflicts(answers, python))
    files = {item.resolve() for item in items if isinstance(item, Path)}
    for item in items:
        try:
            if item in answers:
                library = item.resolve() if isinstance(item, Path) else None
                answer = granted(answers[item], str(item))
                document = _registered_ops(str(item), answer)
                report, ops = granted(replies[-1], str(item)), document.message
                kernels = registered_kernels(report, ops.op, is_library=bool(library))
                ops.kernels.extend(kernels)
                yield document, library
            elif is_cpp(Path(item)):
                yield _read_cpp(Path(item), files, errors), None
            else:
                yield _read_file(Path(item), OpList, errors), None
        except InputError as error:
            errors += error.diagnostics


def read_api_defs(
    sources: Sequence[str], errors: list[Diagnostic]
) -> Iterator[Document[ApiDefs]]:
    """Each source's ApiDefs. Faults go to `errors`."""
    for item in _expand(sources, errors):
        try:
            if not isinstance(item, Path) or is_library(item) or is_cpp(item):
                raise file_error(
                    item, "it holds no ApiDefs", "give it as a source of ops"
                )
            yield _read_file(item, ApiDefs, errors)
        except InputError as error:
            errors += error.diagnostics


def _expand(sources: Sequence[str], errors: list[Diagnostic]) -> list[Path | str]:
    items: dict[Path | str, Path | str] = {}
    for source in sources:
        path = _bundled.API if source == OWN_API else Path(source)
        if source == TENSORFLOW:
            items[source] = source
        elif not source or not path.exists():
            fix = f"a source is a file, a folder, or the word {TENSORFLOW}"
            errors.append(Diagnostic("no such file or folder", Location(source), fix))
        elif path.is_dir():
            folder = path.resolve()
            for name in sorted(
                filter(_is_registry_file, (f.name for f in path.iterdir()))
            ):
                items.setdefault(folder / name, path / name)
        else:
            items.setdefault(path.parent.resolve() / path.name, path)
    return list(items.values())


def _registered_ops(name: str, answer: bytes) -> Document[OpList]:
    if not answer:
        raise file_error(
            name,
            "the library registers no new op",
            "check that it uses REGISTER_OP, and that neither TensorFlow nor an earlier library has its ops",
        )
    return Document(name, OpList.FromString(answer))


def _read_cpp(
    path: Path, sources: Collection[Path], errors: list[Diagnostic]
) -> Document[OpList]:
    # Only a run that reads C++ waits for the lexer to load.
    from opwright_codegen.registry._cpp._document import CppDocument, header_errors

    document = CppDocument(str(path), read_text(path))
    errors += document.syntax_errors()
    errors += header_errors(path, sources)
    return document


def _read_file(
    path: Path, message_type: type[M], errors: list[Diagnostic]
) -> Document[M]:
    document = read_document(path, message_type)
    if len(UnknownFieldSet(document.message)):
        raise file_error(
            path,
            f"the file holds another message than {message_type.__name__}",
            "check that it is the right file",
        )
    faults = document.syntax_errors()
    if faults and path.is_file() and "REGISTER_OP(" in read_text(path):
        fix = "end its name in .cc or .h, and give it as a source of ops"
        raise file_error(path, "this is C++, but its name does not say so", fix)
    if faults and _is_other_kind(path, message_type):
        found, option = (
            ("ApiDefs", "api") if message_type is OpList else ("OpDefs", "ops")
        )
        raise file_error(
            path, f"the file holds {found}", f"give it as a source of {option}"
        )
    errors += faults
    return document


def _is_other_kind(path: Path, message_type: type[Message]) -> bool:
    other: type[Message] = ApiDefs if message_type is OpList else OpList
    return path.is_file() and not read_document(path, other).syntax_errors()


def _is_registry_file(name: str) -> bool:
    # Not libraries: loading one runs its code, so it has to be asked for by name.
    # Nor C++: it may hold only kernels, or the same ops as a dump that lies beside it.
    return not name.startswith(".") and name.lower().endswith(
        TEXT_SUFFIXES + BINARY_SUFFIXES
    )

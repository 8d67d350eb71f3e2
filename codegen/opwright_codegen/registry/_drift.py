"""Finds where a dumped file differs from what a new dump would write."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import zip_longest
from pathlib import Path

from opwright_codegen._diagnostics import Diagnostic, InputError, Location
from opwright_codegen.registry._documents import Document, read_document
from opwright_codegen.registry._faults import FieldPath, quoted
from opwright_codegen.registry._format import format_parts
from opwright_codegen.registry._kernels import (
    Kernels,
    kernel_faults,
    kernels_message,
    read_kernels,
)
from opwright_proto.op_def_pb2 import OpDef, OpList

# The fields of one entry, each as its path in the entry and its line of text.
_Parts = list[tuple[FieldPath, str]]


def drift_of(
    path: Path, ops: Iterable[OpDef], kernels: Mapping[str, Kernels]
) -> Iterator[Diagnostic]:
    """An error for each op, and each op's kernels, that the file does not state as given.

    The layout of the file, and the order of its entries, do not count.

    Raises:
        InputError: If the file cannot be read.
    """
    document = _read(path)
    places: dict[str, FieldPath] = {}
    dumped: dict[str, _Parts] = {}
    for index, op in enumerate(document.message.op):
        subject = f"op {quoted(op.name)}"
        if subject in places:
            yield Diagnostic(f"{subject} is here twice", document.locate(("op", index)))
        else:
            places[subject], dumped[subject] = ("op", index), format_parts(op)
    dumped_kernels: dict[str, Kernels] = {}
    for index, each in enumerate(document.message.kernels):
        yield from document.diagnose(("kernels", index), kernel_faults(each))
        places.setdefault(_kernels_subject(each.op), ("kernels", index))
        dumped_kernels[each.op] = read_kernels(each, dumped_kernels.get(each.op))
    dumped |= _kernel_parts(dumped_kernels)
    fresh = {f"op {quoted(op.name)}": format_parts(op) for op in ops}
    fresh |= _kernel_parts(kernels)
    for subject in dumped | fresh:
        if subject not in dumped:
            message = f"{subject} is in the sources, but not here"
            yield Diagnostic(message, Location(document.name))
        elif subject not in fresh:
            message = f"{subject} is here, but a dump would drop it"
            yield Diagnostic(message, document.locate(places[subject]))
        elif dumped[subject] != fresh[subject]:
            part, lines = _difference(dumped[subject], fresh[subject])
            message = "\n".join([f"{subject} differs from the sources:", *lines])
            place = document.locate(places[subject] + part)
            yield Diagnostic(message, Location(place.path, place.line))


def returned_ops(retired_file: Path, current: Collection[str]) -> Iterator[Diagnostic]:
    """An error for each op of the retired file that the sources have again."""
    if not retired_file.exists():
        return
    document = _read(retired_file)
    for index, op in enumerate(document.message.op):
        if op.name in current:
            message = f"op {quoted(op.name)} is retired, but the sources have it"
            yield Diagnostic(message, document.locate(("op", index)))


def _read(path: Path) -> Document[OpList]:
    document = read_document(path, OpList)
    if errors := document.syntax_errors():
        raise InputError(*errors)
    return document


def _kernels_subject(op: str) -> str:
    return f"the list of kernels of {quoted(op)}"


def _kernel_parts(kernels: Mapping[str, Kernels]) -> dict[str, _Parts]:
    return {
        _kernels_subject(op): format_parts(kernels_message(op, each))
        for op, each in kernels.items()
    }


def _difference(old: _Parts, new: _Parts) -> tuple[FieldPath, list[str]]:
    """The first of the old parts that differs, and lines that start with `-` and `+`."""
    gone, added = _absent(old, new), _absent(new, old)
    if not gone and not added:  # A part has moved, or is there twice.
        moved = [(a, b) for a, b in zip_longest(old, new) if a != b]
        gone, added = [a for a, _ in moved if a], [b for _, b in moved if b]
    lines = [f"    - {text}" for _, text in gone] + [
        f"    + {text}" for _, text in added
    ]
    return gone[0][0] if gone else (), lines


def _absent(parts: _Parts, others: _Parts) -> _Parts:
    texts = {text for _, text in others}
    return [(path, text) for path, text in parts if text not in texts]

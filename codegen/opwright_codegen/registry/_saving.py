"""Writes registry files, each whole or not at all."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path

from opwright._formats import write_file
from opwright_codegen._diagnostics import Diagnostic, InputError
from opwright_codegen.registry._cpp._files import is_cpp
from opwright_codegen.registry._documents import (
    BINARY_SUFFIXES,
    file_error,
    read_message,
)
from opwright_codegen.registry._faults import quoted
from opwright_codegen.registry._format import format_ops
from opwright_codegen.registry._shape_rules import SHAPES_SUFFIX, with_rule
from opwright_codegen.registry._sources import is_library, read_op_lists
from opwright_codegen.registry._tensorflow import TENSORFLOW
from opwright_proto.op_def_pb2 import OpDef, OpList

_HEADER = "# Written by `opwright dump`, which will replace any edit.\n"


def save_ops(path: Path, ops: Iterable[OpDef]) -> None:
    """Replaces a file, in the format that its name calls for."""
    if path.suffix.lower() in BINARY_SUFFIXES:
        write_file(path, OpList(op=ops).SerializeToString(deterministic=True))
    else:
        write_file(path, (_HEADER + format_ops(ops)).encode())


def add_op(path: Path, op: OpDef, sources: Sequence[str], shape_rule: str = "") -> None:
    """Appends an op to a text file, unless it or one of `sources` has that name already.

    Its shape rule goes into the file of rules beside that one.
    """
    if is_library(path) or is_cpp(path) or path.suffix.lower() in BINARY_SUFFIXES:
        raise file_error(
            path, "an op can only be added to a text file of OpDefs", "name a .pbtxt"
        )
    before = path.read_bytes() if path.is_file() else b""
    if before.startswith(_HEADER.encode()):
        raise file_error(path, "the next dump would drop the op", "name another file")
    present = [s for s in (*sources, str(path)) if s == TENSORFLOW or Path(s).exists()]
    errors: list[Diagnostic] = []
    for document, _ in read_op_lists(present, errors):
        for index, other in enumerate(document.message.op):
            if other.name == op.name:
                message = f"op {quoted(op.name)} is already defined"
                place = document.locate(("op", index))
                errors.append(
                    Diagnostic(message, place, "edit it, or pick another name")
                )
    if errors:
        raise InputError(*errors)
    gap = b"" if not before else b"\n" if before.endswith(b"\n") else b"\n\n"
    rules_path = path.with_suffix(SHAPES_SUFFIX)
    rules = with_rule(rules_path, op, shape_rule) if shape_rule else b""
    write_file(path, before + gap + format_ops([op]).encode())
    if rules:
        write_file(rules_path, rules)


def retire_ops(
    live_file: Path,
    retired_file: Path,
    current: Collection[str],
    graph_version: Callable[[], int],
) -> list[str]:
    """Copies the ops that are no longer `current` to the retired file, as deprecated.

    An op that has come back leaves that file. Returns the newly retired ops' names.
    """
    retired = _ops_in(retired_file)
    dropped = {
        name: op for name, op in _ops_in(live_file).items() if name not in current
    }
    version = graph_version() if dropped else 0
    for op in dropped.values():
        op.deprecation.version = op.deprecation.version or version
        op.deprecation.explanation = "TensorFlow no longer has this op."
    kept = {name: op for name, op in retired.items() if name not in current} | dropped
    if kept != retired:
        save_ops(retired_file, [kept[name] for name in sorted(kept)])
    return list(dropped)


def _ops_in(path: Path) -> Mapping[str, OpDef]:
    return (
        {op.name: op for op in read_message(path, OpList).op} if path.exists() else {}
    )

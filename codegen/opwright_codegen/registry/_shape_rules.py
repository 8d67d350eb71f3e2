"""Shape rules: files with a line for each op, which has its name and then its rule."""

import re
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from opwright import _inference
from opwright._schema import OpSpec
from opwright_codegen import _bundled
from opwright_codegen._diagnostics import Diagnostic, InputError, Location
from opwright_codegen.registry._documents import read_text
from opwright_codegen.registry._entries import Entry, Registry
from opwright_codegen.registry._faults import did_you_mean, quoted
from opwright_proto.op_def_pb2 import OpDef

SHAPES_SUFFIX = ".shapes"
OWN_SHAPES = _bundled.OPS.with_name("shapes")

_MOST_SUGGESTIONS = 20
_SHOWN_WIDTH = 240
# In a rule, `#` always follows a `*`.
_COMMENT = re.compile(r"(?<!\*)#.*")
_LINE = re.compile(r"\s*(\S+)\s*(.*)")


class _Line(NamedTuple):
    op: str
    rule: str
    place: Location  # Of the rule.

    def at(self, column: int) -> Location:
        shown = self.place.source_line if column <= _SHOWN_WIDTH else ""
        return replace(self.place, column=column, source_line=shown[:_SHOWN_WIDTH])

    @property
    def name_place(self) -> Location:
        return self.at(self.place.source_line.index(self.op) + 1)


def shape_rule(entry: Entry, spec: OpSpec) -> str:
    """The project's rule for the op; else ours, if the op is TensorFlow's; else ""."""
    if entry.shape_rule or entry.library:
        return entry.shape_rule
    rule = _own_rules().get(spec.name, "")
    # The op may be from a release in which it had other inputs or attrs.
    return rule if rule and rule_fault(rule, spec) is None else ""


def rule_fault(rule: str, spec: OpSpec) -> _inference.RuleError | None:
    try:
        _inference.check(rule, spec)
    except _inference.RuleError as error:
        return error
    return None


def shape_files(op_sources: Sequence[str], sources: Sequence[str]) -> list[Path]:
    """The files of rules that lie beside the OpDefs, and then those of `sources`."""
    beside = [
        path if path.is_dir() else path.with_suffix(SHAPES_SUFFIX)
        for path in (Path(source) for source in op_sources if source != "tensorflow")
        if path.is_dir() or path.is_file()
    ]
    if missing := [s for s in sources if not s or not Path(s).exists()]:
        fix = f"name a file of shape rules, or a folder of {SHAPES_SUFFIX} files"
        raise InputError(
            *(Diagnostic("no such file or folder", Location(s), fix) for s in missing)
        )
    files = [
        file
        for path in (*filter(Path.exists, beside), *map(Path, sources))
        for file in (
            sorted(path.glob(f"[!.]*{SHAPES_SUFFIX}")) if path.is_dir() else [path]
        )
    ]
    return [*{file.resolve(): file for file in files}.values()]


def with_shape_rules(
    registry: Registry, op_sources: Sequence[str], sources: Sequence[str]
) -> Registry:
    """The registry with the rules of `shape_files`. A later file's rule wins.

    Raises:
        InputError: With every fault in every rule.
    """
    entries, warnings = dict(registry.entries), list(registry.warnings)
    errors: list[Diagnostic] = []
    for file in shape_files(op_sources, sources):
        seen: dict[str, _Line] = {}
        for line in _lines(file):
            name, first = quoted(line.op), seen.setdefault(line.op, line)
            if first is not line:
                message = f"op {name} already has a rule at {first.name_place}"
                errors.append(
                    Diagnostic(message, line.name_place, "remove one of them")
                )
            elif line.op not in entries:
                others = entries if len(warnings) < _MOST_SUGGESTIONS else ()
                fix = did_you_mean(line.op, others, "start the line with an op's name")
                message = f"there is no op {name}"
                warnings.append(Diagnostic(message, line.name_place, fix, "warning"))
            elif fault := rule_fault(line.rule, _spec(entries[line.op].op_def)):
                place = line.at(line.place.column + fault.offset)
                errors.append(Diagnostic(f"the shape rule of {name}: {fault}", place))
            else:
                rule = " ".join(line.rule.split())
                entries[line.op] = replace(entries[line.op], shape_rule=rule)
    if errors:
        raise InputError(*errors)
    return replace(registry, entries=entries, warnings=tuple(warnings))


def _spec(op: OpDef) -> OpSpec:
    # No rule reads a default, and the model reports one that cannot be used.
    bare = deepcopy(op)
    for attr in bare.attr:
        attr.ClearField("default_value")
    return OpSpec(bare)


def _lines(file: Path) -> Iterator[_Line]:
    for number, text in enumerate(read_text(file).split("\n"), 1):
        text = text.rstrip().replace("\t", " ")
        if match := _LINE.fullmatch(_COMMENT.sub("", text).rstrip()):
            place = Location(str(file), number, match.start(2) + 1, text)
            yield _Line(match[1], match[2], place)


@cache
def _own_rules() -> Mapping[str, str]:
    files = shape_files((), [str(OWN_SHAPES)])
    return {line.op: line.rule for file in files for line in _lines(file)}


def with_rule(file: Path, op: OpDef, rule: str) -> bytes:
    """The bytes of a file of rules, with a line for one more op."""
    rule, name = " ".join(rule.split()), quoted(op.name)
    if fault := rule_fault(rule, _spec(op)):
        line = _Line(op.name, rule, Location("--shape", 1, 1, rule))
        place = line.at(1 + fault.offset)
        raise InputError(Diagnostic(f"the shape rule of {name}: {fault}", place))
    before = file.read_bytes() if file.is_file() else b""
    for line in _lines(file) if before else ():
        if line.op == op.name:
            message = f"op {name} already has a shape rule"
            raise InputError(Diagnostic(message, line.name_place, "remove that line"))
    gap = b"\n" if before and not before.endswith(b"\n") else b""
    return before + gap + f"{op.name} {rule}\n".encode()

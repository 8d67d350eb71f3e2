"""A parser for protobuf's text format.

protobuf's own stops at the first fault, forgets where each field was, knows no `<<END`
blocks, and takes several times as long. The tests hold this one against it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from google.protobuf.descriptor import Descriptor
from google.protobuf.message import Message

from opwright_codegen.registry._faults import FieldPath, did_you_mean, quoted
from opwright_codegen.registry._format import is_repeated
from opwright_codegen.registry._literals import (
    BLANK,
    BLOCK,
    STRING,
    LiteralError,
    reader_for,
)

MAX_DEPTH = 64
MAX_FAULTS = 200

_VALUE = rf"(?P<value>[-+.\w]++|(?:{STRING})(?:{BLANK}(?:{STRING}))*|{BLOCK}|\S|\Z)"
_TOKEN = re.compile(BLANK + _VALUE)
# One match takes a field's name and the first token of its value, or else a lone token.
# A name in brackets is an extension, or the type of an Any.
_FIELD = re.compile(
    rf"{BLANK}(?:[,;]{BLANK})?"
    rf"(?:(?P<name>\w++|\[[\w./]++\]){BLANK}(?P<colon>:?){BLANK})?{_VALUE}"
)
_LONGEST_REMEMBERED_LINE = 1000
_CLOSERS = {"{": "}", "<": ">"}
_NOT_VALUES = frozenset(["", *"{}<>[]:,;"])


class TextFault(NamedTuple):
    offset: int
    message: str
    fix: str


@dataclass
class Parsed:
    """What parsing learned, beside the message.

    Attributes:
        offsets: Where each field starts.
        damaged: The messages that lost a field to a fault.
    """

    faults: list[TextFault] = field(default_factory=list)
    offsets: dict[FieldPath, int] = field(default_factory=dict)
    damaged: set[FieldPath] = field(default_factory=set)


def parse_text(
    text: str, message: Message, *, skip_unknown: bool = False, trace: bool = False
) -> Parsed:
    """Fills `message` with all that can be read.

    Only with `trace`, which is slower, do `offsets` and `damaged` go below the top level.
    """
    return _Parser(text, skip_unknown, trace).parse(message)


class _Field(NamedTuple):
    read: Callable[[str], Any] | None  # None for a message.
    repeated: bool = False
    slot: str = ""  # Its name, or that of its oneof: a slot is filled once.
    is_map: bool = False


@cache
def _fields_of(descriptor: Descriptor) -> dict[str, _Field]:
    return {
        each.name: _Field(
            None if each.message_type else reader_for(each),
            is_repeated(each),
            (each.containing_oneof or each).name,
            bool(each.message_type and each.message_type.GetOptions().map_entry),
        )
        for each in descriptor.fields
    }


class _LostError(Exception):
    """The text's structure is broken. The args are those of a `TextFault`."""


class _Parser:
    def __init__(self, text: str, skip_unknown: bool, trace: bool) -> None:
        self._text = text
        self._skip_unknown = skip_unknown
        self._trace = trace
        self._position = 0
        self._parsed = Parsed()
        self._lines: dict[tuple[int, str], Message] = {}
        self._open: list[tuple[Any, FieldPath | None]] = []

    def parse(self, message: Message) -> Parsed:
        names = "|".join(each.name for each in message.DESCRIPTOR.fields)
        self._top_level_field = re.compile(rf"^(?:{names})[ \t]*[:{{]", re.MULTILINE)
        while True:
            try:
                self._read_fields(message, (), "", 0)
                return self._parsed
            except _LostError as error:
                fault = TextFault(*error.args)
            self._parsed.faults.append(fault)
            self._parsed.damaged.update(path for _, path in self._open if path)
            self._open.clear()
            resumed = self._top_level_field.search(self._text, self._position)
            if not resumed or len(self._parsed.faults) > MAX_FAULTS:
                return self._parsed
            self._position = resumed.start()

    def _read_fields(
        self, message: Any, path: FieldPath | None, closer: str, opened_at: int
    ) -> None:
        """Reads up to `closer`. With no message, it drops what it reads."""
        if len(self._open) > MAX_DEPTH:
            self._position = len(self._text)
            raise _LostError(
                opened_at,
                f"messages are nested more than {MAX_DEPTH} deep",
                "flatten the value, or look for missing closing braces",
            )
        self._open.append((message, path))
        fields = {} if message is None else _fields_of(message.DESCRIPTOR)
        filled: dict[str, str] = {}
        while True:
            match = _FIELD.match(self._text, self._position)
            assert match, "the pattern matches anywhere"
            name, colon, token, _ = match.groups()
            self._position = match.end()
            if name is None:
                if token != closer:
                    raise self._misplaced(match, closer, opened_at)
                self._open.pop()
                return
            at = match.start(1)
            spec = fields.get(name)
            if spec is None:
                self._unknown_field(message, name, at)
            elif not spec.repeated:
                if spec.slot in filled:
                    self._set_twice(name, filled[spec.slot], at)
                    spec = None
                else:
                    filled[spec.slot] = name
            if token == "[":
                self._read_list(message, path, name, spec, at)
            elif colon or token in _CLOSERS:
                self._read_value(message, path, name, spec, at, match)
            else:
                raise _LostError(
                    at,
                    f"expected ':' or '{{' after {quoted(name)}",
                    "write a field as name: value, or as name { ... }",
                )

    def _read_list(
        self,
        message: Any,
        path: FieldPath | None,
        name: str,
        spec: _Field | None,
        at: int,
    ) -> None:
        if spec and not spec.repeated:
            self._report(at, f"{name} takes one value, not a list", "drop the brackets")
            spec = None
        match = self._next_token()
        while match["value"] != "]":
            self._read_value(message, path, name, spec, match.start("value"), match)
            match = self._next_token()
            if match["value"] == ",":
                match = self._next_token()
            elif match["value"] != "]":
                raise self._expected("',' or ']'", match, "write a list as [a, b]")

    def _read_value(
        self,
        message: Any,
        path: FieldPath | None,
        name: str,
        spec: _Field | None,
        at: int,
        match: re.Match[str],
    ) -> None:
        token = match["value"]
        closer = _CLOSERS.get(token)
        if not closer and token in _NOT_VALUES:
            raise self._expected(f"a value for {quoted(name)}", match, "give it one")
        if spec and (spec.read is None) != bool(closer):
            form = f"{name}: value" if closer else f"{name} {{ ... }}"
            kind = "a plain value" if closer else "a message"
            self._report(at, f"{name} takes {kind}", f"write it as {form}")
            spec = None
        if spec is None:
            if closer:
                self._read_fields(None, None, closer, at)
            return
        if path is not None:
            index = (len(getattr(message, name)),) if spec.repeated else ()
            path = (*path, name, *index)
            self._parsed.offsets[path] = at
        if spec.read:
            try:
                if spec.repeated:
                    getattr(message, name).append(spec.read(token))
                else:
                    setattr(message, name, spec.read(token))
            except LiteralError as error:
                self._report(match.start("value"), *error.args)
        elif closer:
            inner_path = path if self._trace else None
            self._read_message(getattr(message, name), inner_path, spec, closer, at)

    def _read_message(
        self, holder: Any, path: FieldPath | None, spec: _Field, closer: str, at: int
    ) -> None:
        if spec.is_map:
            entry = holder.GetEntryClass()()
            self._read_fields(entry, path, closer, at)
            if isinstance(entry.value, Message):
                holder[entry.key].CopyFrom(entry.value)
            else:
                holder[entry.key] = entry.value
        elif spec.repeated and len(self._open) == 2 and not self._trace:
            self._read_line(holder, spec, closer, at)
        elif spec.repeated:
            self._read_fields(holder.add(), path, closer, at)
        else:
            holder.SetInParent()
            self._read_fields(holder, path, closer, at)

    def _read_line(self, holder: Any, spec: _Field, closer: str, at: int) -> None:
        """Reads an entry's part. In a compact registry, most repeat an earlier line."""
        start = self._position
        end = self._text.find("\n", start, start + _LONGEST_REMEMBERED_LINE)
        key = id(spec), self._text[start - 1 : max(start, end)]
        if key in self._lines:
            holder.append(self._lines[key])
            self._position = end
            return
        part, faults = holder.add(), len(self._parsed.faults)
        self._read_fields(part, None, closer, at)
        if self._position == end and len(self._parsed.faults) == faults:
            self._lines[key] = part

    def _next_token(self) -> re.Match[str]:
        match = _TOKEN.match(self._text, self._position)
        assert match, "the pattern matches anywhere"
        self._position = match.end()
        return match

    def _unknown_field(self, message: Any, name: str, at: int) -> None:
        if message is None or self._skip_unknown:
            return
        if self._top_level_field.match(self._text, at):
            self._position = at
            raise _LostError(
                at, f"the entry before this {name} is not closed", "add the missing '}'"
            )
        descriptor = message.DESCRIPTOR
        fields = _fields_of(descriptor)
        entry = descriptor.fields_by_name.get("op") if len(self._open) == 1 else None
        if entry and entry.message_type and name in entry.message_type.fields_by_name:
            raise _LostError(
                at,
                f"{quoted(name)} stands outside an op",
                "wrap the entry in op { ... }",
            )
        fix = did_you_mean(name, fields, f"its fields are {', '.join(fields)}")
        for outer, _ in self._open[-2:-1]:
            if name in _fields_of(outer.DESCRIPTOR):
                fix = (
                    f"it belongs to {outer.DESCRIPTOR.name}: close the braces before it"
                )
        self._report(at, f"{descriptor.name} has no field {quoted(name)}", fix)

    def _set_twice(self, name: str, earlier: str, at: int) -> None:
        both = (
            f"{name} is set twice" if name == earlier else f"{name} excludes {earlier}"
        )
        self._report(at, both, "keep one of them")

    def _report(self, at: int, message: str, fix: str) -> None:
        if len(self._parsed.faults) >= MAX_FAULTS:
            self._position = len(self._text)
            raise _LostError(
                at, f"stopped after {MAX_FAULTS} faults", "mend those, and run again"
            )
        self._parsed.faults.append(TextFault(at, message, fix))
        _, path = self._open[-1]
        if path:
            self._parsed.damaged.add(path)

    def _misplaced(
        self, match: re.Match[str], closer: str, opened_at: int
    ) -> _LostError:
        if not match["value"]:
            return _LostError(opened_at, "this is never closed", f"add a {closer!r}")
        if match["value"] in _CLOSERS.values():
            return self._expected("a field", match, "check that the braces pair up")
        return self._expected(
            "a field", match, "write name: value, and start a comment with #"
        )

    def _expected(self, what: str, match: re.Match[str], fix: str) -> _LostError:
        found = quoted(match["value"]) if match["value"] else "the end of the text"
        return _LostError(match.start("value"), f"expected {what}, not {found}", fix)

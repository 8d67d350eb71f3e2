"""Writes OpDefs as compact text.

protobuf's own printer takes a line for each scalar, and its output may change from one
release to the next.
"""

import struct
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import starmap
from textwrap import indent
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message
from google.protobuf.message_factory import GetMessageClass

from opwright_codegen.registry._faults import FieldPath
from opwright_proto.op_def_pb2 import OpDef

_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t", '"': '\\"', "\\": "\\\\"}
_BYTES = [
    _ESCAPES.get(chr(byte), chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}")
    for byte in range(256)
]


def format_op(op_def: OpDef, width: int | None = None) -> str:
    """An OpDef's fields in text format, with no final newline.

    Each has one line, or several if that line would be wider than `width`.
    """
    if width is None:
        return "\n".join(_fields(op_def))
    return "\n".join(
        (
            _part_text(field, value.SerializeToString(), width)
            if field.message_type
            else "\n".join(_lines(field, value, width))
        )
        for field, value in _members(op_def)
    )


def format_parts(message: Message) -> list[tuple[FieldPath, str]]:
    """The path and the line of each field that is set, and of each message in a list."""
    parts: list[tuple[FieldPath, str]] = []
    counts: Counter[str] = Counter()
    for field, value in _members(message):
        index = (counts[field.name],) if is_repeated(field) else ()
        parts.append(((field.name, *index), _one_line(field, value)))
        counts[field.name] += 1
    return parts


def format_ops(op_defs: Iterable[OpDef]) -> str:
    """The text of an OpList."""
    return "".join(f"op {{\n{indent(format_op(op), '  ')}\n}}\n" for op in op_defs)


def without_prose(op_def: OpDef) -> OpDef:
    """A copy with no summary, descriptions or explanation of a deprecation."""
    bare = OpDef()
    bare.CopyFrom(op_def)
    bare.summary = bare.description = ""
    for arg in (*bare.input_arg, *bare.output_arg):
        arg.description = ""
    for attr in bare.attr:
        attr.description = ""
    if bare.HasField("deprecation"):
        bare.deprecation.explanation = ""
    return bare


def format_value(field: FieldDescriptor, value: Any) -> str:
    """One value of a field, or one element if the field is repeated."""
    if isinstance(value, str):
        return _quote_text(value)
    if isinstance(value, bytes):
        return f'"{_escape(value)}"'
    if isinstance(value, Message):
        return " ".join(["{", *_fields(value), "}"])
    if isinstance(value, bool):
        return "true" if value else "false"
    if field.enum_type is not None and value in field.enum_type.values_by_number:
        return str(field.enum_type.values_by_number[value].name)
    if field.type == FieldDescriptor.TYPE_FLOAT:
        return shortest_float32(value)
    return repr(value)


def is_repeated(field: Any) -> bool:
    if hasattr(field, "is_repeated"):  # It replaces `label` from protobuf 6.31 on.
        return bool(field.is_repeated)
    return bool(field.label == field.LABEL_REPEATED)


def _members(message: Message) -> Iterator[tuple[Any, Any]]:
    """Each field that is set, with its value. A list of messages gives one for each."""
    field: Any
    for field, value in message.ListFields():
        if field.message_type is None or not is_repeated(field):
            yield field, value
        elif field.message_type.GetOptions().map_entry:
            entry = value.GetEntryClass()
            yield from ((field, entry(key=k, value=value[k])) for k in sorted(value))
        else:
            yield from ((field, item) for item in value)


def _fields(message: Message) -> Iterator[str]:
    return starmap(_one_line, _members(message))


def _one_line(field: Any, value: Any) -> str:
    if field.message_type:
        return f"{field.name} {format_value(field, value)}"
    if is_repeated(field):
        return f"{field.name}: [{', '.join([format_value(field, x) for x in value])}]"
    return f"{field.name}: {format_value(field, value)}"


@cache
def _part_text(field: Any, serialized: bytes, width: int) -> str:
    """The lines of an arg or an attr. Most of them recur in other ops."""
    part = GetMessageClass(field.message_type).FromString(serialized)
    return "\n".join(_lines(field, part, width))


def _lines(field: Any, value: Any, width: int) -> list[str]:
    """A field that is too wide opens its brackets, and indents what they hold."""
    line = _one_line(field, value)
    if len(line) <= width or not _has_brackets(field):
        return [line]
    head, tail = "", ""
    # Messages that each hold one field open together.
    while field.message_type:
        head, tail = f"{head}{field.name} {{ ", f" }}{tail}"
        members = list(_members(value))
        if len(members) != 1 or not _has_brackets(members[0][0]):
            inner = [line for each in members for line in _lines(*each, width - 2)]
            break
        [(field, value)] = members
    else:
        head, tail = f"{head}{field.name}: [", f"]{tail}"
        inner = _filled([format_value(field, item) for item in value], width - 2)
    return [head.rstrip(), *(f"  {line}" for line in inner), tail.lstrip()]


def _has_brackets(field: Any) -> bool:
    return bool(field.message_type) or is_repeated(field)


def _filled(items: list[str], width: int) -> list[str]:
    """The items with commas between them, as many to a line as fit."""
    lines = items[:1]
    for item in items[1:]:
        if len(f"{lines[-1]}, {item},") <= width:
            lines[-1] += f", {item}"
        else:
            lines[-1] += ","
            lines.append(item)
    return lines


def _quote_text(text: str) -> str:
    if text.isprintable() and '"' not in text and "\\" not in text:
        return f'"{text}"'
    characters = (
        each if not each.isascii() and each.isprintable() else _escape(each.encode())
        for each in text
    )
    return f'"{"".join(characters)}"'


def _escape(data: bytes) -> str:
    return "".join([_BYTES[byte] for byte in data])


def shortest_float32(value: float) -> str:
    """0.2 and not 0.20000000298023224."""
    bits = struct.pack("f", value)
    for digits in range(1, 10):
        rounded = float(f"{value:.{digits}g}")
        if abs(rounded) < 3.4028235e38 and struct.pack("f", rounded) == bits:
            return repr(rounded)
    return repr(value)

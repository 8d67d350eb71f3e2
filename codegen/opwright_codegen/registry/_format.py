"""Writes OpDefs as compact text.

protobuf's own printer takes a line for each scalar, and its output may change from one
release to the next.
"""

import struct
from collections.abc import Iterable, Iterator
from textwrap import indent
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from opwright_proto.op_def_pb2 import OpDef

_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t", '"': '\\"', "\\": "\\\\"}
_BYTES = [
    _ESCAPES.get(chr(byte), chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}")
    for byte in range(256)
]


def format_op(op_def: OpDef) -> str:
    """An OpDef's fields in text format, a line each, with no final newline."""
    return "\n".join(_fields(op_def))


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


def _fields(message: Message) -> Iterator[str]:
    field: Any
    for field, value in message.ListFields():
        if field.message_type is None:
            if is_repeated(field):
                items = ", ".join([format_value(field, item) for item in value])
                yield f"{field.name}: [{items}]"
            else:
                yield f"{field.name}: {format_value(field, value)}"
            continue
        if field.message_type.GetOptions().map_entry:
            entry = value.GetEntryClass()
            value = [entry(key=key, value=value[key]) for key in sorted(value)]
        for item in value if is_repeated(field) else [value]:
            yield f"{field.name} {format_value(field, item)}"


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

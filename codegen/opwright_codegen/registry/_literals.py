"""The scalar values of protobuf's text format, and TensorFlow's `<<END` blocks."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from google.protobuf.descriptor import FieldDescriptor

from opwright_codegen.registry._faults import did_you_mean, quoted

BLANK = r"\s*+(?:#[^\n]*+\s*+)*+"
# A string or a block matches even when it is not closed. Scanning thus never goes back,
# and stays linear on any input.
STRING = r""""[^"\\\n]*+(?:\\.[^"\\\n]*+)*"?|'[^'\\\n]*+(?:\\.[^'\\\n]*+)*'?"""
BLOCK = r"<<[ \t]*(?P<end>(?:[^\n]*\S)?)[^\n]*(?:\n(?!(?P=end))[^\n]*)*(?:\n(?P=end))?"

_PIECE = re.compile(f"{BLANK}({STRING})")
_ESCAPE = re.compile(
    rb"\\(?:([0-7]{1,3})|[xX]([0-9a-fA-F]{1,2})|(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|(.?))"
)
_ESCAPED = dict(zip(b"abfnrtv\\'\"?", b"\a\b\f\n\r\t\v\\'\"?", strict=True))
_INTEGER = re.compile(r"-?(?:(0[xX][0-9a-fA-F]{1,30})|(0[0-7]{0,30})|[1-9][0-9]{0,30})")
_FLOAT = re.compile(
    r"(-?(?:[0-9]++\.?[0-9]*+|\.[0-9]+)(?:e[-+]?[0-9]+)?)f?|(-?(?:inf|infinity|nan))",
    re.IGNORECASE | re.ASCII,
)
_BOOLS = {
    **dict.fromkeys(("true", "True", "t", "1"), True),
    **dict.fromkeys(("false", "False", "f", "0"), False),
}


class LiteralError(Exception):
    """A token is not a value of its field. The args are a message and a fix."""


def reader_for(field: FieldDescriptor) -> Callable[[str], Any]:
    """The function that turns a token into a value of a scalar field."""
    if field.enum_type is not None:
        numbers = {value.name: value.number for value in field.enum_type.values}
        advice = f"write a name such as {', '.join(list(numbers)[1:4])}"
        if field.full_name.endswith(".ArgDef.type"):
            advice = f"use type_attr to name an attr that gives the dtype, or {advice}"
        return partial(_read_enum, field.enum_type.name, numbers, advice)
    if field.type == FieldDescriptor.TYPE_STRING:
        return _read_text
    return _READERS[field.cpp_type]


def read_bytes(token: str) -> bytes:
    if token.startswith("<<"):
        return _read_block(token).encode()
    if token[0] not in "\"'":
        raise LiteralError(
            f"expected a string, not {quoted(token)}",
            'put it in straight quotes: "..."',
        )
    pieces = []
    for piece in _PIECE.findall(token):
        if len(piece) < 2 or piece[0] != piece[-1]:
            raise _unclosed_string()
        pieces.append(_ESCAPE.sub(_unescape, piece[1:-1].encode()))
    return b"".join(pieces)


def read_integer(low: int, high: int, token: str) -> int:
    match = _INTEGER.fullmatch(token)
    if match:
        value = int(token, 16 if match[1] else 8 if match[2] else 10)
        if low <= value < high:
            return value
    raise LiteralError(
        f"expected an integer, not {quoted(token)}",
        f"write a whole number from {low} to {high - 1}, without quotes",
    )


def _read_text(token: str) -> str:
    if token[0] == '"' and token.find('"', 1) == len(token) - 1 and "\\" not in token:
        return token[1:-1]
    try:
        return read_bytes(token).decode()
    except UnicodeDecodeError:
        raise LiteralError(
            "the escapes in this string are not UTF-8",
            "write the characters themselves",
        ) from None


def _read_block(token: str) -> str:
    opening, *lines = token.split("\n")
    end = opening[2:].strip()
    if not end or not lines or lines[-1].strip() != end:
        raise LiteralError(
            f"the block {quoted(opening)} is never closed",
            "open it with <<END, and close it with END at the very start of a line",
        )
    return "\n".join(lines[:-1])


def _unclosed_string() -> LiteralError:
    return LiteralError(
        "the string is not closed on its line",
        "add the closing quote, or use a <<END block for several lines",
    )


def _unescape(match: re.Match[bytes]) -> bytes:
    octal, hexadecimal, code_point, other = match.groups()
    if other == b"":
        raise _unclosed_string()  # What looked like its closing quote was escaped.
    try:
        if code_point:
            return chr(int(code_point[1:], 16)).encode()
        if other:
            return bytes([_ESCAPED[other[0]]])
        return bytes([int(octal, 8) if octal else int(hexadecimal, 16)])
    except (KeyError, ValueError, OverflowError):
        raise LiteralError(
            f"{match[0].decode(errors='replace')} is not a valid escape",
            "write a backslash as \\\\, or use a <<END block, which has no escapes",
        ) from None


def _read_float(token: str) -> float:
    match = _FLOAT.fullmatch(token)
    if not match:
        raise LiteralError(
            f"expected a number, not {quoted(token)}",
            "write it like 0.5, 1e-3 or inf, without quotes",
        )
    return float(match[1] or match[2])


def _read_bool(token: str) -> bool:
    if token not in _BOOLS:
        raise LiteralError(
            f"expected a bool, not {quoted(token)}", "write true or false"
        )
    return _BOOLS[token]


def _read_enum(enum: str, numbers: dict[str, int], advice: str, token: str) -> int:
    if token in numbers:
        return numbers[token]
    if _INTEGER.fullmatch(token):
        return read_integer(-(2**31), 2**31, token)
    raise LiteralError(
        f"{quoted(token)} is not a {enum}",
        did_you_mean(token.strip("\"'"), numbers, advice),
    )


_READERS: dict[int, Callable[[str], Any]] = {
    FieldDescriptor.CPPTYPE_INT32: partial(read_integer, -(2**31), 2**31),
    FieldDescriptor.CPPTYPE_INT64: partial(read_integer, -(2**63), 2**63),
    FieldDescriptor.CPPTYPE_UINT32: partial(read_integer, 0, 2**32),
    FieldDescriptor.CPPTYPE_UINT64: partial(read_integer, 0, 2**64),
    FieldDescriptor.CPPTYPE_FLOAT: _read_float,
    FieldDescriptor.CPPTYPE_DOUBLE: _read_float,
    FieldDescriptor.CPPTYPE_BOOL: _read_bool,
    FieldDescriptor.CPPTYPE_STRING: read_bytes,
}

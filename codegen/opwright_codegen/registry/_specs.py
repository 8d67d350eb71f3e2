"""The spec strings of TensorFlow's REGISTER_OP, read and written."""

import re
from collections.abc import Iterable
from textwrap import dedent
from typing import Any

from opwright._schema import FIELDS
from opwright_codegen._diagnostics import Diagnostic, InputError, Location
from opwright_codegen.registry._dtypes import DTYPES_BY_NAME, dtype_name
from opwright_codegen.registry._faults import did_you_mean, quoted
from opwright_codegen.registry._format import format_value
from opwright_codegen.registry._literals import (
    STRING,
    LiteralError,
    read_bytes,
    read_integer,
)
from opwright_codegen.registry._rules import ATTR_TYPES, elements_of
from opwright_codegen.registry._text import parse_text
from opwright_proto.attr_value_pb2 import AttrValue
from opwright_proto.op_def_pb2 import OpDef
from opwright_proto.types_pb2 import DataType

_REAL = "half bfloat16 float double int8 int16 int32 int64 uint8 uint16 uint32 uint64"
_QUANTIZED = "qint8 quint8 qint16 quint16 qint32"
_NUMBERS = f"{_REAL} {_QUANTIZED} complex64 complex128"
_FAMILIES = {
    family: sorted(DTYPES_BY_NAME[name] for name in names.split())
    for family, names in {
        "realnumbertype": _REAL,
        "realnumerictype": _REAL,
        "quantizedtype": _QUANTIZED,
        "numbertype": _NUMBERS,
        "numerictype": _NUMBERS,
    }.items()
}
_NAME = r"[A-Za-z][A-Za-z0-9_]*"
_SPACE = r"[ \t\n\r\f\v]*"
_DOC_ITEM = re.compile(rf"^({_NAME})[ \t]*:[ \t]*", re.MULTILINE)


class OpDefError(InputError, ValueError):
    """A spec string is malformed, or an op breaks TensorFlow's rules."""


def parse_attr(spec: str) -> OpDef.AttrDef:
    """Reads `name: kind [>= minimum] [= default]`."""
    scanner = _Scanner(
        spec, "write it like 'T: {float, int32} = DT_FLOAT' or 'N: int >= 1'"
    )
    attr = OpDef.AttrDef(name=scanner.expect(_NAME, "a name that starts with a letter"))
    scanner.expect(":", "':'")
    is_list = bool(scanner.take(rf"list{_SPACE}\("))
    kind = _parse_element(scanner, attr)
    if is_list:
        scanner.expect(r"\)", "')'")
    attr.type = f"list({kind})" if is_list else kind
    if scanner.take(">="):
        if not is_list and kind != "int":
            raise scanner.error("only an int or a list can have a minimum", "drop it")
        digits = scanner.expect("-?[0-9]+", "an integer")
        try:
            # Unlike in text format, a leading zero does not make it octal.
            decimal = re.sub(r"^(-?)0+\B", r"\1", digits)
            attr.minimum = read_integer(-(2**63), 2**63, decimal)
        except LiteralError as error:
            raise scanner.error(*error.args) from None
        attr.has_minimum = True
    if scanner.take("="):
        _parse_default(scanner, attr)
    scanner.expect(r"\Z", "the end")
    return attr


def parse_arg(spec: str) -> OpDef.ArgDef:
    """Reads `name: [N *] type`, perhaps in `Ref(...)`.

    The spec does not tell a `type` attr from a `list(type)` one: both give `type_attr`.
    """
    scanner = _Scanner(
        spec, "write it like 'x: float', 'values: N * T' or 'ref: Ref(T)'"
    )
    arg = OpDef.ArgDef(name=scanner.expect("[a-z][a-z0-9_]*", "a name in lower case"))
    scanner.expect(":", "':' after a name in lower case")
    arg.is_ref = bool(scanner.take(rf"Ref{_SPACE}\("))
    word = scanner.expect(_NAME, "a dtype or an attr's name")
    if scanner.take(r"\*"):
        arg.number_attr, word = word, scanner.expect(_NAME, "a dtype or an attr's name")
    if word in DTYPES_BY_NAME:
        arg.type = DTYPES_BY_NAME[word]
    else:
        arg.type_attr = word
    if arg.is_ref:
        scanner.expect(r"\)", "')'")
    scanner.expect(r"\Z", "the end")
    return arg


def parse_doc(text: str) -> tuple[str, str, list[tuple[str, str]]]:
    """Splits the text of `.Doc(...)` into summary, description and named items."""
    lines = (line.rstrip(" \t\r\f\v") for line in text.split("\n"))
    summary, _, rest = "\n".join(lines).lstrip("\n").partition("\n")
    description, *parts = _DOC_ITEM.split(rest)
    items = []
    for name, body in zip(parts[::2], parts[1::2], strict=True):
        first, newline, more = body.rstrip("\n").partition("\n")
        items.append((name, first + newline + dedent(more)))
    return summary, description.strip("\n"), items


def attr_spec(attr: OpDef.AttrDef) -> str:
    """A valid attr as a spec, as far as one can state it."""
    field, is_list = ATTR_TYPES[attr.type]
    kind = attr.type
    if allowed := getattr(attr.allowed_values.list, field):
        names = (
            map(dtype_name, allowed) if field == "type" else _literals(field, allowed)
        )
        kind = f"{{{', '.join(names)}}}"
        kind = f"list({kind})" if is_list else kind
    minimum = f" >= {attr.minimum}" if attr.has_minimum else ""
    default = f" = {default_spec(attr)}" if attr.HasField("default_value") else ""
    return f"{attr.name}: {kind}{minimum}{default}"


def default_spec(attr: OpDef.AttrDef) -> str:
    field, is_list = ATTR_TYPES[attr.type]
    items = ", ".join(_literals(field, elements_of(attr.default_value, attr.type)))
    return f"[{items}]" if is_list else items


def arg_spec(arg: OpDef.ArgDef) -> str:
    kind = arg.type_attr or arg.type_list_attr or dtype_name(arg.type)
    if arg.number_attr:
        kind = f"{arg.number_attr} * {kind}"
    return f"{arg.name}: Ref({kind})" if arg.is_ref else f"{arg.name}: {kind}"


class _Scanner:
    def __init__(self, spec: str, hint: str) -> None:
        self.spec = spec
        self._hint = hint
        self.start = self.position = 0
        if surrogate := re.search("[\ud800-\udfff]", spec):
            self.start = surrogate.start()
            raise self.error("the spec is not valid Unicode")

    def take(self, pattern: str) -> str | None:
        """The next token if it matches, and the space after it."""
        match = re.compile(f"({pattern}){_SPACE}").match(self.spec, self.position)
        if match is None:
            return None
        self.start, self.position = match.span()
        return match[1]

    def expect(self, pattern: str, what: str) -> str:
        token = self.take(pattern)
        if token is None:
            self.start = self.position
            rest = self.spec[self.position :]
            raise self.error(
                f"expected {what}, not {quoted(rest) if rest else 'the end'}"
            )
        return token

    def error(self, message: str, fix: str = "") -> OpDefError:
        """An error at the last token."""
        shown = "".join(each if each.isprintable() else " " for each in self.spec)
        place = Location("<spec>", 1, self.start + 1, shown)
        return OpDefError(Diagnostic(message, place, fix or self._hint))


def _parse_element(scanner: _Scanner, attr: OpDef.AttrDef) -> str:
    """Reads a kind, a family or a set. Fills in the allowed values, and gives the kind."""
    allowed = attr.allowed_values.list
    if not scanner.take(r"\{"):
        word = scanner.expect(_NAME, "a kind such as int, or a set in braces")
        if word in FIELDS:
            return word
        # TensorFlow knows this one alias only inside braces.
        if word in _FAMILIES and word != "realnumerictype":
            allowed.type.extend(_FAMILIES[word])
            return "type"
        kinds = f"use one of {', '.join(FIELDS)}, or a set such as {{int32, int64}}"
        choices = [*FIELDS, "numbertype", "realnumbertype", "quantizedtype"]
        raise scanner.error(
            f"{quoted(word)} is not a kind of attr", did_you_mean(word, choices, kinds)
        )
    kind = "string" if scanner.spec.startswith(("'", '"'), scanner.position) else "type"
    while True:
        if kind == "string":
            try:
                allowed.s.append(read_bytes(scanner.expect(STRING, "a quoted string")))
            except LiteralError as error:
                raise scanner.error(error.args[0]) from None
        else:
            allowed.type.extend(_parse_dtypes(scanner))
        comma = scanner.take(",")
        if scanner.take(r"\}"):
            return kind
        if not comma:
            scanner.expect(",", "',' or '}'")


def _parse_dtypes(scanner: _Scanner) -> list[DataType]:
    word = scanner.expect(_NAME, "a dtype")
    if word in _FAMILIES:
        return _FAMILIES[word]
    if word in DTYPES_BY_NAME:
        return [DTYPES_BY_NAME[word]]
    otherwise = "name dtypes such as int32, or put strings in quotes"
    raise scanner.error(
        f"{quoted(word)} is not a dtype",
        did_you_mean(
            word.removeprefix("DT_"), [*DTYPES_BY_NAME, *_FAMILIES], otherwise
        ),
    )


def _parse_default(scanner: _Scanner, attr: OpDef.AttrDef) -> None:
    field, is_list = ATTR_TYPES[attr.type]
    if is_list:
        scanner.expect(r"(?=\[)", "a list in brackets")
    text = scanner.expect(r"[\s\S]+", "a default")
    holder = attr.default_value.list if is_list else attr.default_value
    holder.SetInParent()
    prefix = f"{field}: "
    for fault in parse_text(prefix + text, holder).faults:
        scanner.start += max(fault.offset - len(prefix), 0)
        raise scanner.error(f"in the default, {fault.message}", fault.fix)


def _literals(field: str, values: Iterable[Any]) -> list[str]:
    descriptor: Any = AttrValue.DESCRIPTOR.fields_by_name[field]
    return [format_value(descriptor, value) for value in values]

"""Attr values: checked from what a caller passes, and to and from `AttrValue`.

A checked value is immutable: bytes, int, float, bool, a dtype, a `Shape`, a `Tensor`,
a `Function` or `NameAttrList`, or a tuple of one of those.
"""

import math
import numbers
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opwright._schema import _dtypes, _shapes
from opwright._schema._errors import Misfit, blaming, brief
from opwright._schema._literals import Literal, shared_literal
from opwright._schema._tensors import Tensor
from opwright_proto.attr_value_pb2 import AttrValue, NameAttrList
from opwright_proto.tensor_pb2 import TensorProto


class FunctionValue:
    """What a `func` attr needs of a `Function`."""

    name: str


# From each kind of attr to its field in `AttrValue` and in `ListValue`.
FIELDS: Mapping[str, str] = {
    "string": "s",
    "int": "i",
    "float": "f",
    "bool": "b",
    "type": "type",
    "shape": "shape",
    "tensor": "tensor",
    "func": "func",
}
_KINDS: tuple[tuple[Any, str], ...] = (
    (bool, "bool"),
    (int, "int"),
    (float, "float"),
    (str | bytes, "string"),
    (tuple | _shapes.UnknownRank, "shape"),
    (FunctionValue | NameAttrList, "func"),
)
_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103


def kind_of(attr_type: str) -> tuple[str, bool]:
    """The kind of an attr type's elements, and whether it is a list."""
    kind = attr_type.removeprefix("list(").removesuffix(")")
    return kind, kind != attr_type


def _expected(what: str, value: object) -> Misfit:
    return Misfit(f"it must be {what}, but got {brief(value)}")


def _is_numpy(value: object, class_name: str) -> bool:
    # NumPy is slow to import, and a program that has not cannot hold its values.
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, getattr(numpy, class_name))


def _check_string(value: object) -> bytes:
    if isinstance(value, bytes):
        return value
    if not isinstance(value, str):
        raise _expected("a str or bytes", value)
    try:
        return value.encode()
    except UnicodeEncodeError:
        raise _expected("text that UTF-8 can encode, or bytes", value) from None


def _check_int(value: Any) -> int:
    if type(value) is not int:
        if isinstance(value, bool) or not isinstance(value, numbers.Integral):
            raise _expected("an int", value)
        value = int(value)
    if not -(2**63) <= value < 2**63:
        raise _expected("an int of 64 bits", value)
    return int(value)


def _check_float(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, float | int | numbers.Real):
        raise _expected("a float", value)
    magnitude: Any = abs(value)
    if _FLOAT32_OVERFLOW <= magnitude < math.inf:
        raise _expected("within the range of Float32", value)
    return float(value)


def _check_bool(value: object) -> bool:
    if not isinstance(value, bool) and not _is_numpy(value, "bool_"):
        raise _expected("True or False", value)
    return bool(value)


def _check_type(value: object) -> object:
    if not _dtypes.is_dtype(value):
        raise _expected("a dtype such as opwright.Float32", value)
    return value


def _check_shape(value: Any) -> _shapes.Shape:
    if isinstance(value, _shapes.UnknownRank):
        return value
    if not is_list(value):
        raise _expected("a list of sizes, or opwright.UNKNOWN_RANK", value)
    sizes = []
    for given in value:
        size = -1 if given is None else _check_int(given)
        if size < -1:
            raise _expected("a shape whose sizes are at least 0, or None", value)
        sizes.append(None if size == -1 else size)
    return tuple(sizes)


def _check_tensor(value: object) -> object:
    if isinstance(value, Tensor):
        return value
    if isinstance(value, TensorProto):
        return Tensor.of_proto(value)
    literal = shared_literal(value) or Literal(value)
    return literal.to_tensor(literal.natural_dtype)


def _check_func(value: object) -> FunctionValue | NameAttrList:
    if isinstance(value, FunctionValue):
        return value
    if not isinstance(value, NameAttrList):
        raise _expected("a function made by `ops.function`", value)
    return NameAttrList(name=value.name, attr=value.attr)


CHECKS: Mapping[str, Callable[[Any], Any]] = {
    "string": _check_string,
    "int": _check_int,
    "float": _check_float,
    "bool": _check_bool,
    "type": _check_type,
    "shape": _check_shape,
    "tensor": _check_tensor,
    "func": _check_func,
}


def is_list(value: Any) -> bool:
    if type(value) in (list, tuple):
        return True
    if isinstance(value, Sequence):
        return not isinstance(value, str | bytes)
    return _is_numpy(value, "ndarray") and value.ndim > 0


def write(kind: str, is_list: bool, value: Any, proto: AttrValue) -> None:
    """Writes a checked value."""
    field = FIELDS[kind]
    if kind in ("shape", "tensor", "func"):
        if is_list:
            proto.list.SetInParent()
            for item in value:
                _write_message(kind, item, getattr(proto.list, field).add())
        else:
            _write_message(kind, value, getattr(proto, field))
    elif is_list:
        proto.list.SetInParent()
        items = [item.enum for item in value] if kind == "type" else value
        getattr(proto.list, field).extend(items)
    else:
        setattr(proto, field, value.enum if kind == "type" else value)


def _write_message(kind: str, value: Any, message: Any) -> None:
    if kind == "shape":
        _shapes.write(value, message)
    elif kind == "tensor":
        value.write(message)
    elif isinstance(value, FunctionValue):
        message.name = value.name
    else:
        message.SetInParent()
        message.CopyFrom(value)


def read(kind: str, is_list: bool, proto: AttrValue) -> Any:
    """The checked value that a proto holds."""
    field = FIELDS[kind]
    if is_list:
        return tuple(_read_item(kind, item) for item in getattr(proto.list, field))
    return _read_item(kind, getattr(proto, field))


def _read_item(kind: str, item: Any) -> Any:
    if kind == "type":
        if item not in _dtypes.BY_ENUM:
            raise Misfit(f"no dtype has the DataType number {item}")
        return _dtypes.BY_ENUM[item]
    if kind == "shape":
        return _shapes.read(item)
    return CHECKS[kind](item)


def as_text(value: bytes) -> str | bytes:
    """A string attr as a caller would write it: a str, unless it is not UTF-8."""
    try:
        return value.decode()
    except UnicodeDecodeError:
        return value


def write_undeclared(callee: str, attrs: Mapping[str, object], protos: Any) -> None:
    """Writes attrs that no OpDef gives a kind, so that their values must."""
    for name, value in attrs.items():
        with blaming(callee, name):
            items = value if isinstance(value, list) else [value]
            kind = _kind_of(items[0]) if items else "int"
            checked = [CHECKS[kind](item) for item in items]
        is_list = items is value
        write(kind, is_list, checked if is_list else checked[0], protos[name])


def _kind_of(item: object) -> str:
    if _dtypes.is_dtype(item):
        return "type"
    for classes, kind in _KINDS:
        if isinstance(item, classes):
            return kind
    raise Misfit(
        "it must be a number, a string, a dtype, a shape as a tuple, or a list of "
        f"those, but got {brief(item)}"
    )

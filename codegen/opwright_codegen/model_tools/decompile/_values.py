"""Source for attr values and constants, and what the module must import for them."""

import keyword
import math
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from google.protobuf import text_format
from google.protobuf.message import Message
from numpy.typing import NDArray

from opwright._schema import (
    DTYPES_BY_ENUM,
    FIELDS,
    ArgumentError,
    DType,
    Literal,
    Misfit,
    UnknownRank,
    arrays,
    as_text,
    header,
    read_attr,
    write_undeclared,
)
from opwright_codegen.model_tools.decompile._layout import (
    Group,
    Source,
    after,
    call,
    list_of,
    tuple_of,
)
from opwright_codegen.model_tools.decompile._names import Names
from opwright_codegen.op_model import python_literal
from opwright_proto.attr_value_pb2 import AttrValue, NameAttrList
from opwright_proto.node_def_pb2 import NodeDef
from opwright_proto.tensor_pb2 import TensorProto

_MOST_INLINE_NUMBERS = 16
_MOST_INLINE_STRING_BYTES = 2048
_MOST_BYTES_AS_TEXT = 128
_DEEPEST_LITERAL = 4  # As deep as the wrappers' annotations go.
_KIND_OF_FIELD = {field: kind for kind, field in FIELDS.items()}


class Values:
    """Spells values for one module.

    Attributes:
        imports: The names that it needs from `opwright`.
        arrays: What goes in the `.npz`.
    """

    def __init__(self, functions: Mapping[str, str]) -> None:
        """`functions` gives the variable for each function's name."""
        self._functions = functions
        self._keys = Names()
        # The same few shapes and flags are on most nodes.
        self._undeclared = cache(self._undeclared_from_bytes)
        self.imports: set[str] = set()
        self.arrays: dict[str, NDArray[Any]] = {}

    def attr(self, kind: str, is_list: bool, proto: AttrValue, owner: str) -> Source:
        """The argument for an attr of an op. `owner` names any array."""
        field = FIELDS[kind]
        if kind == "tensor":
            protos = proto.list.tensor if is_list else [proto.tensor]
            items = [self.tensor_proto(each, owner) for each in protos]
        elif kind == "func":
            items = list(map(self._func, proto.list.func if is_list else [proto.func]))
        else:
            value = read_attr(kind, is_list, proto)
            items = [self._item(x, field) for x in (value if is_list else [value])]
        return list_of(items) if is_list else items[0]

    def undeclared(
        self, attrs: Mapping[str, AttrValue], rest: Any
    ) -> list[tuple[str, Source]]:
        """The attrs that `exact` takes as Python values. The others go in the map `rest`."""
        spelt = []
        for name in sorted(attrs):
            is_name = name.isascii() and name.isidentifier() and name[:2] != "__"
            source = None
            if is_name and not keyword.iskeyword(name):
                source = self._undeclared(attrs[name].SerializeToString())
            if source is None:
                rest[name].CopyFrom(attrs[name])
            else:
                spelt.append((name, source))
        return spelt

    def constant(self, proto: TensorProto, owner: str) -> Source | None:
        """A value for `ops.constant`, unless only a proto can hold it."""
        size = math.prod(dim.size for dim in proto.tensor_shape.dim)
        # A proto may repeat its last value any number of times. Keep it that small.
        if size > max(_MOST_INLINE_NUMBERS, proto.ByteSize()):
            return None
        try:
            array = arrays.decode(proto)
        except (Misfit, ValueError):
            return None
        is_string = array.dtype.kind == "O"
        fits_a_list = array.ndim <= _DEEPEST_LITERAL and (size or array.shape == (0,))
        if is_string:
            is_small = proto.ByteSize() <= _MOST_INLINE_STRING_BYTES
        else:
            is_small = size <= _MOST_INLINE_NUMBERS
        if fits_a_list and is_small and not array.dtype.names:
            value = _elements(array)
            if is_string or _gives(value, array, DTYPES_BY_ENUM[proto.dtype]):
                return _nested(value)
        # NumPy's format holds neither ml_dtypes nor, without pickle, strings.
        is_native = array.dtype.isbuiltin == 1 and not is_string
        return self._array(array, owner) if is_native and size else None

    def tensor_proto(self, proto: TensorProto, owner: str) -> Source:
        header(proto)  # The wrapper would refuse it with the same `Misfit`.
        if proto.ByteSize() <= _MOST_BYTES_AS_TEXT:
            text = as_one_line(proto)
            if text_format.Parse(text, TensorProto()) == proto:
                return call("exact.tensor", python_literal(text))
        data = np.frombuffer(proto.SerializeToString(), np.uint8)
        return call("exact.tensor", self._array(data, owner))

    def dtype(self, enum: int) -> str:
        if enum not in DTYPES_BY_ENUM:
            raise Misfit(f"no dtype has the DataType number {enum}")
        return self._imported(DTYPES_BY_ENUM[enum])

    def _imported(self, value: object) -> str:
        name = python_literal(value)
        self.imports.add(name)
        return name

    def _array(self, array: NDArray[Any], owner: str) -> Source:
        key = self._keys.after(owner)
        self.arrays[key] = array
        return f"ARRAYS[{python_literal(key)}]"

    def _func(self, proto: NameAttrList) -> Source:
        target = self._functions.get(proto.name) or python_literal(proto.name)
        return call("exact.ref", target, *rest_of(NameAttrList(attr=proto.attr)))

    def _item(self, item: Any, field: str, shape: Any = list_of) -> Source:
        if field == "type" or isinstance(item, UnknownRank):
            return self._imported(item)
        if field == "shape":
            source: Source = shape(list(map(python_literal, item)))
            return source
        if field == "f":
            return _nested(_shortest(np.float32(item)))
        return python_literal(as_text(item) if field == "s" else item)

    def _undeclared_from_bytes(self, data: bytes) -> Source | None:
        proto = AttrValue.FromString(data)
        is_list = proto.HasField("list")
        fields = [f.name for f, _ in (proto.list if is_list else proto).ListFields()]
        field = fields[0] if fields else "i"
        if field in ("tensor", "func", "placeholder"):
            return None
        with suppress(Misfit, ArgumentError):
            value = read_attr(_KIND_OF_FIELD[field], is_list, proto)
            again = NodeDef()
            write_undeclared("", {"": list(value) if is_list else value}, again.attr)
            if again.attr[""] == proto:
                items = value if is_list else [value]
                sources = [self._item(item, field, tuple_of) for item in items]
                return list_of(sources) if is_list else sources[0]
        return None


def as_one_line(message: Message) -> str:
    return text_format.MessageToString(
        message, as_one_line=True, use_short_repeated_primitives=True
    )


def rest_of(message: Message, prefix: str = "") -> list[Source]:
    """The `rest` argument of a function in `exact`, if there is anything left."""
    text = as_one_line(message) if message.ByteSize() else ""
    return [prefix + python_literal(text)] if text else []


def dict_of(items: list[tuple[str, Source]]) -> Source:
    pairs = [after(f"{python_literal(key)}: ", value) for key, value in items]
    return Group("{", pairs, "}")


def _elements(array: Any) -> Any:
    if isinstance(array, bytes):
        return as_text(array)
    if array.ndim:
        return [_elements(row) for row in array]
    element = array[()]
    if isinstance(element, bytes):
        return as_text(element)
    if isinstance(element, np.complexfloating):
        return complex(_shortest(element.real), _shortest(element.imag))
    return _shortest(element) if isinstance(element, np.floating) else element.item()


def _shortest(number: np.floating[Any]) -> float:
    """0.1 for the Float32 nearest to it, and not 0.10000000149011612."""
    short = float(str(number))
    return short if type(number)(short) == number else float(number)


def _gives(value: object, array: NDArray[Any], dtype: type[DType]) -> bool:
    """Whether a literal gives the same bits. A NaN's payload, for one, has no literal."""
    spelt = np.array(value, dtype=object)
    # The source of every NaN is the same.
    canonical = [_without_payload(item) for item in spelt.flat]
    try:
        again = Literal(canonical).to_tensor(dtype).to_array()
    except Misfit:
        return False
    return again.tobytes() == array.tobytes()


def _without_payload(item: Any) -> Any:
    if isinstance(item, complex):
        return complex(_without_payload(item.real), _without_payload(item.imag))
    return math.nan if item != item else item


def _nested(value: object) -> Source:
    if isinstance(value, list):
        return list_of(list(map(_nested, value)))
    if isinstance(value, complex):
        return call("complex", _nested(value.real), _nested(value.imag))
    text = python_literal(value)
    return text.replace("e+", "e") if isinstance(value, float) else text

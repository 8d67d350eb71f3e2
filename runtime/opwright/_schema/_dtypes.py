"""Dtypes: one class each, used as a type argument and as a value."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import (
    ClassVar,
    Literal,
    Protocol,
    Self,
    TypeAlias,
    TypeVar,
    final,
    get_args,
)

from opwright_proto import types_pb2

Kind: TypeAlias = Literal[
    "bool", "int", "float", "complex", "quantized", "string", "opaque"
]

_T = TypeVar("_T")


class _DTypeMeta(type):
    def __repr__(cls) -> str:
        return cls.__name__


class DType(metaclass=_DTypeMeta):
    """The base of the dtype classes, which are never instantiated.

    Attributes:
        name: TensorFlow's Python name for the dtype, such as "float32".
        enum: Its `DataType` number.
    """

    name: ClassVar[str]
    enum: ClassVar[types_pb2.DataType]
    _kind: ClassVar[Kind]

    def __init_subclass__(cls, name: str, enum: types_pb2.DataType, kind: Kind) -> None:
        cls.name, cls.enum, cls._kind = name, enum, kind
        cls.__module__ = "opwright"  # A pickle then holds its public name.

    @classmethod
    def _exactly(cls, instance: Self, /) -> Self:
        return instance


class DTypeOf(Protocol[_T]):
    """The dtype class `T` as a value: `Float32` is a `DTypeOf[Float32]`.

    Unlike `type[T]` it is invariant, so no checker widens `T` to a union to make a
    wrong program fit.
    """

    @property
    def name(self) -> str:
        """The dtype's name in TensorFlow, such as "float32"."""
        ...

    @property
    def enum(self) -> types_pb2.DataType:
        """The dtype's number in TensorFlow's `DataType`."""
        ...

    def _exactly(self, instance: _T, /) -> _T: ...


@final
class Bool(DType, name="bool", enum=types_pb2.DT_BOOL, kind="bool"):
    """True or false."""


@final
class Int2(DType, name="int2", enum=types_pb2.DT_INT2, kind="int"):
    """A signed integer of 2 bits."""


@final
class Int4(DType, name="int4", enum=types_pb2.DT_INT4, kind="int"):
    """A signed integer of 4 bits."""


@final
class Int8(DType, name="int8", enum=types_pb2.DT_INT8, kind="int"):
    """A signed integer of 8 bits."""


@final
class Int16(DType, name="int16", enum=types_pb2.DT_INT16, kind="int"):
    """A signed integer of 16 bits."""


@final
class Int32(DType, name="int32", enum=types_pb2.DT_INT32, kind="int"):
    """A signed integer of 32 bits."""


@final
class Int64(DType, name="int64", enum=types_pb2.DT_INT64, kind="int"):
    """A signed integer of 64 bits."""


@final
class UInt2(DType, name="uint2", enum=types_pb2.DT_UINT2, kind="int"):
    """An unsigned integer of 2 bits."""


@final
class UInt4(DType, name="uint4", enum=types_pb2.DT_UINT4, kind="int"):
    """An unsigned integer of 4 bits."""


@final
class UInt8(DType, name="uint8", enum=types_pb2.DT_UINT8, kind="int"):
    """An unsigned integer of 8 bits."""


@final
class UInt16(DType, name="uint16", enum=types_pb2.DT_UINT16, kind="int"):
    """An unsigned integer of 16 bits."""


@final
class UInt32(DType, name="uint32", enum=types_pb2.DT_UINT32, kind="int"):
    """An unsigned integer of 32 bits."""


@final
class UInt64(DType, name="uint64", enum=types_pb2.DT_UINT64, kind="int"):
    """An unsigned integer of 64 bits."""


@final
class BFloat16(DType, name="bfloat16", enum=types_pb2.DT_BFLOAT16, kind="float"):
    """A 16-bit float with the range of Float32."""


@final
class Float16(DType, name="float16", enum=types_pb2.DT_HALF, kind="float"):
    """An IEEE half-precision float."""


@final
class Float32(DType, name="float32", enum=types_pb2.DT_FLOAT, kind="float"):
    """An IEEE single-precision float."""


@final
class Float64(DType, name="float64", enum=types_pb2.DT_DOUBLE, kind="float"):
    """An IEEE double-precision float."""


@final
class Float8E5M2(
    DType, name="float8_e5m2", enum=types_pb2.DT_FLOAT8_E5M2, kind="float"
):
    """An 8-bit float with 5 exponent bits."""


@final
class Float8E5M2FNUZ(
    DType, name="float8_e5m2fnuz", enum=types_pb2.DT_FLOAT8_E5M2FNUZ, kind="float"
):
    """An 8-bit float with 5 exponent bits, no infinity and no negative zero."""


@final
class Float8E4M3FN(
    DType, name="float8_e4m3fn", enum=types_pb2.DT_FLOAT8_E4M3FN, kind="float"
):
    """An 8-bit float with 4 exponent bits and no infinity."""


@final
class Float8E4M3FNUZ(
    DType, name="float8_e4m3fnuz", enum=types_pb2.DT_FLOAT8_E4M3FNUZ, kind="float"
):
    """An 8-bit float with 4 exponent bits, no infinity and no negative zero."""


@final
class Float8E4M3B11FNUZ(
    DType, name="float8_e4m3b11fnuz", enum=types_pb2.DT_FLOAT8_E4M3B11FNUZ, kind="float"
):
    """Like Float8E4M3FNUZ, with an exponent bias of 11."""


@final
class Float4E2M1FN(
    DType, name="float4_e2m1fn", enum=types_pb2.DT_FLOAT4_E2M1FN, kind="float"
):
    """A 4-bit float with no infinity and no NaN."""


@final
class Complex64(DType, name="complex64", enum=types_pb2.DT_COMPLEX64, kind="complex"):
    """A complex number of two Float32."""


@final
class Complex128(
    DType, name="complex128", enum=types_pb2.DT_COMPLEX128, kind="complex"
):
    """A complex number of two Float64."""


@final
class QInt8(DType, name="qint8", enum=types_pb2.DT_QINT8, kind="quantized"):
    """A quantized value stored as Int8."""


@final
class QInt16(DType, name="qint16", enum=types_pb2.DT_QINT16, kind="quantized"):
    """A quantized value stored as Int16."""


@final
class QInt32(DType, name="qint32", enum=types_pb2.DT_QINT32, kind="quantized"):
    """A quantized value stored as Int32."""


@final
class QUInt8(DType, name="quint8", enum=types_pb2.DT_QUINT8, kind="quantized"):
    """A quantized value stored as UInt8."""


@final
class QUInt16(DType, name="quint16", enum=types_pb2.DT_QUINT16, kind="quantized"):
    """A quantized value stored as UInt16."""


@final
class String(DType, name="string", enum=types_pb2.DT_STRING, kind="string"):
    """A run of bytes, which need not be text."""


@final
class Resource(DType, name="resource", enum=types_pb2.DT_RESOURCE, kind="opaque"):
    """A handle to state on a device, such as a variable or a table."""


@final
class Variant(DType, name="variant", enum=types_pb2.DT_VARIANT, kind="opaque"):
    """A value that only TensorFlow can read, such as a dataset."""


# Generated packages spell their bounds with these, so their members never change.
SignedInteger: TypeAlias = Int8 | Int16 | Int32 | Int64
UnsignedInteger: TypeAlias = UInt8 | UInt16 | UInt32 | UInt64
Integer: TypeAlias = SignedInteger | UnsignedInteger
Floating: TypeAlias = BFloat16 | Float16 | Float32 | Float64
ComplexFloating: TypeAlias = Complex64 | Complex128
Quantized: TypeAlias = QInt8 | QInt16 | QInt32 | QUInt8 | QUInt16
RealNumber: TypeAlias = Integer | Floating
Number: TypeAlias = RealNumber | ComplexFloating | Quantized

# Largest first.
FAMILIES: Mapping[str, frozenset[type[DType]]] = {
    "Number": frozenset(get_args(Number)),
    "RealNumber": frozenset(get_args(RealNumber)),
    "Integer": frozenset(get_args(Integer)),
    "Quantized": frozenset(get_args(Quantized)),
    "Floating": frozenset(get_args(Floating)),
    "SignedInteger": frozenset(get_args(SignedInteger)),
    "UnsignedInteger": frozenset(get_args(UnsignedInteger)),
    "ComplexFloating": frozenset(get_args(ComplexFloating)),
}

BY_ENUM: Mapping[int, type[DType]] = {
    dtype.enum: dtype for dtype in DType.__subclasses__()
}
ALL = tuple(BY_ENUM.values())


def is_dtype(value: object) -> bool:
    return isinstance(value, _DTypeMeta) and value is not DType


def shortest_names(dtypes: frozenset[type[DType]]) -> tuple[str, ...]:
    """The fewest names, of families and dtypes, that make up the set."""
    names = []
    for name, family in FAMILIES.items():
        if family <= dtypes:
            names.append(name)
            dtypes -= family
    return (*names, *map(repr, in_order(dtypes)))


def in_order(dtypes: Iterable[type[DType]]) -> tuple[type[DType], ...]:
    """Without repeats, in the order in which people list them."""
    return tuple(sorted(set(dtypes), key=ALL.index))

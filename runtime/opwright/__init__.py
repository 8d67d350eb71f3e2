"""The runtime that typed op wrappers stand on: dtypes, operands and environments."""

import typing as _typing

from opwright import _formats, handles
from opwright._ir._environment import Environment
from opwright._ir._function import Function, FunctionLike
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._scope import Scope
from opwright._model._graph import Graph
from opwright._model._signature import Signature
from opwright._model._variable import Variable
from opwright._schema._dtypes import (
    BFloat16,
    Bool,
    Complex64,
    Complex128,
    ComplexFloating,
    DType,
    DTypeOf,
    Float4E2M1FN,
    Float8E4M3B11FNUZ,
    Float8E4M3FN,
    Float8E4M3FNUZ,
    Float8E5M2,
    Float8E5M2FNUZ,
    Float16,
    Float32,
    Float64,
    Floating,
    Int2,
    Int4,
    Int8,
    Int16,
    Int32,
    Int64,
    Integer,
    Number,
    QInt8,
    QInt16,
    QInt32,
    Quantized,
    QUInt8,
    QUInt16,
    RealNumber,
    Resource,
    SignedInteger,
    String,
    UInt2,
    UInt4,
    UInt8,
    UInt16,
    UInt32,
    UInt64,
    UnsignedInteger,
    Variant,
)
from opwright._schema._errors import ArgumentError, ShapeWarning
from opwright._schema._literal_types import (
    BoolLike,
    ComplexLike,
    FloatLike,
    IntLike,
    StringLike,
    TensorLike,
)
from opwright._schema._shapes import UNKNOWN_RANK, ShapeLike, UnknownRank
from opwright.eager import Eager, Session, load_libraries
from opwright.remote import Remote

if _typing.TYPE_CHECKING:
    from opwright._formats import read_checkpoint, write_checkpoint
else:
    # Most programs touch no checkpoint, and should not wait for its code to load.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(_formats, name)

    def __dir__():
        return sorted({*globals(), *__all__})


__all__ = [
    "UNKNOWN_RANK",
    "ArgumentError",
    "BFloat16",
    "Bool",
    "BoolLike",
    "Complex64",
    "Complex128",
    "ComplexFloating",
    "ComplexLike",
    "DType",
    "DTypeOf",
    "Eager",
    "Environment",
    "Float4E2M1FN",
    "Float8E4M3B11FNUZ",
    "Float8E4M3FN",
    "Float8E4M3FNUZ",
    "Float8E5M2",
    "Float8E5M2FNUZ",
    "Float16",
    "Float32",
    "Float64",
    "FloatLike",
    "Floating",
    "Function",
    "FunctionLike",
    "Graph",
    "Int2",
    "Int4",
    "Int8",
    "Int16",
    "Int32",
    "Int64",
    "IntLike",
    "Integer",
    "Number",
    "Operand",
    "Operation",
    "QInt8",
    "QInt16",
    "QInt32",
    "QUInt8",
    "QUInt16",
    "Quantized",
    "RealNumber",
    "Remote",
    "Resource",
    "Scope",
    "Session",
    "ShapeLike",
    "ShapeWarning",
    "Signature",
    "SignedInteger",
    "String",
    "StringLike",
    "TensorLike",
    "UInt2",
    "UInt4",
    "UInt8",
    "UInt16",
    "UInt32",
    "UInt64",
    "UnknownRank",
    "UnsignedInteger",
    "Variable",
    "Variant",
    "handles",
    "load_libraries",
    "read_checkpoint",
    "write_checkpoint",
]

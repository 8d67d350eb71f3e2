"""The op behind each of Python's operators."""

from typing import Any

from opwright._calls._build import build
from opwright._calls._indexing import subscript
from opwright._ir import _builtin_ops
from opwright._ir._equality import refuse_comparison
from opwright._ir._operand import Operand
from opwright._ir._scope import Scope
from opwright._schema._dtypes import Bool
from opwright._schema._errors import ArgumentError

_OPS = {
    "+": "AddV2",
    "-": "Sub",
    "*": "Mul",
    "/": "RealDiv",
    "//": "FloorDiv",
    "%": "FloorMod",
    "**": "Pow",
    "@": "BatchMatMulV2",
    "-x": "Neg",
    "==": "Equal",
    "!=": "NotEqual",
    "<": "Less",
    "<=": "LessEqual",
    ">": "Greater",
    ">=": "GreaterEqual",
    "&": "BitwiseAnd",
    "|": "BitwiseOr",
    "~": "Invert",
}
_BOOL_OPS = {**_OPS, "&": "LogicalAnd", "|": "LogicalOr", "~": "LogicalNot"}


def operate(symbol: str, *arguments: Any) -> Operand[Any]:
    operand = arguments[0] if isinstance(arguments[0], Operand) else arguments[1]
    if symbol == "[]":
        return subscript(scope_of(operand), *arguments)
    if symbol == "/" and operand._dtype._kind == "int":
        # The result would be truncated, or not of the operands' dtype.
        raise ArgumentError(
            f"`/` takes floats or complex numbers, but got {operand.dtype}. "
            "Use `//`, or convert with `ops.dtypes.cast`."
        )
    if symbol in ("==", "!=") and operand._dtype._kind == "opaque":
        refuse_comparison(f"{operand!r}, which has no elements", "Use `is`, or a set")
    name = (_BOOL_OPS if operand.dtype is Bool else _OPS)[symbol]
    result: Operand[Any] = build(_builtin_ops.get(name), scope_of(operand), arguments)
    return result


def scope_of(operand: Operand[Any]) -> Scope:
    return operand._environment._operator_scope(operand.op._scope)

"""Builds `Const` ops from Python values. NumPy loads with the first of them."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, Any

from opwright._calls import _builtin_ops
from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright._core._scope import Scope
from opwright._schema._binding import Binding
from opwright._schema._dtypes import DType

if TYPE_CHECKING:
    from opwright._schema._literals import Literal

_SCALARS = (bool, int, float)


def literal(value: object) -> Literal:
    if type(value) in _SCALARS:
        # Only their text tells 0.0 from -0.0.
        return _scalar_literal(value, type(value) is float and repr(value))
    from opwright._schema._literals import Literal

    return Literal(value)


@lru_cache(maxsize=1024, typed=True)
def _scalar_literal(value: object, text: object) -> Literal:
    from opwright._schema._literals import Literal

    return Literal(value)


def binding(value: Literal, dtype: type[DType]) -> Binding:
    """The binding of a `Const` that holds the value, or a `Misfit`."""
    if dtype not in value.constants:
        attrs = {"value": value.to_tensor(dtype), "dtype": dtype}
        value.constants[dtype] = Binding(_builtin_ops.get("Const")._spec, attrs)
    return value.constants[dtype]


def emit(scope: Scope, constant: Binding, name: str | None) -> Operand[Any]:
    op = Operation()
    op._binding, op._scope, op._name = constant, scope, name
    values = scope._environment._run(op, ())
    result: Operand[Any] = _builtin_ops.get("Const")._result(op, values)
    return result

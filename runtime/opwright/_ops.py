"""The hand-written part of every generated `Ops`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Never, Self, TypeAlias, TypeVar, overload

from opwright import _builtin_ops, _constants
from opwright._attr_values import CHECKS
from opwright._build import build
from opwright._dtypes import (
    Bool,
    Complex64,
    DType,
    DTypeOf,
    Float32,
    Int32,
    Int64,
    String,
)
from opwright._environment import Environment
from opwright._errors import ArgumentError, Misfit
from opwright._operand import Operand
from opwright._scope import ControlDependency, Scope

if TYPE_CHECKING:
    from opwright._likes import IntLike, SupportsArray, TensorLike, _Nested

_T = TypeVar("_T", bound=DType)
_Dims: TypeAlias = "Operand[Int32] | Operand[Int64] | IntLike"

# An op whose method would take one of these gets a trailing underscore. The list is
# closed, so that no op's name shifts later.
HELPER_NAMES = frozenset(
    [
        "scope",
        "with_name",
        "with_sub_scope",
        "with_device",
        "with_control_dependencies",
        "constant",
        "zeros",
        "ones",
        "variable",
        "function",
        "call",
        "cond",
        "while_loop",
    ]
)


class OpGroup:
    """The base of a group's facade, such as `ops.math`."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope


class BaseOps(OpGroup):
    """Builds ops in an environment: a `Graph`, `Eager` or `Remote`, or a `Scope`."""

    def __init__(self, environment: Environment | Scope) -> None:
        if not isinstance(environment, Scope):
            environment = Scope(environment)
        super().__init__(environment)

    @property
    def scope(self) -> Scope:
        """What an op's `create`, or another package's `Ops`, takes."""
        return self._scope

    def with_name(self, name: str) -> Self:
        """Names the ops built here. A graph adds `_1`, `_2`, ... to a name in use."""
        return type(self)(self._scope.with_name(name))

    def with_sub_scope(self, name: str) -> Self:
        """Puts `name/` in front of the names of the ops built here."""
        return type(self)(self._scope.with_sub_scope(name))

    def with_device(self, device: str) -> Self:
        """Places ops on a device, such as "/device:CPU:0"; "" leaves it open."""
        return type(self)(self._scope.with_device(device))

    def with_control_dependencies(self, *dependencies: ControlDependency) -> Self:
        """Makes ops wait for these operations or results, and for any given before."""
        return type(self)(self._scope.with_control_dependencies(*dependencies))

    # To a checker a bool is an int and bytes are ints, so the order decides.
    @overload
    def constant(
        self, value: TensorLike, dtype: DTypeOf[_T], *, name: str | None = None
    ) -> Operand[_T]: ...
    @overload
    def constant(
        self, value: SupportsArray, dtype: None = None, *, name: str | None = None
    ) -> Operand[Any]: ...
    @overload
    def constant(  # type: ignore[overload-overlap]
        self, value: Sequence[Never], dtype: None = None, *, name: str | None = None
    ) -> Operand[Float32]: ...
    @overload
    def constant(  # type: ignore[overload-overlap]
        self,
        value: _Nested[str | bytes],
        dtype: None = None,
        *,
        name: str | None = None,
    ) -> Operand[String]: ...
    @overload
    def constant(  # type: ignore[overload-overlap]
        self, value: _Nested[bool], dtype: None = None, *, name: str | None = None
    ) -> Operand[Bool]: ...

    # One for each depth: given their union, pyright takes [[1.0, 2]] for ints.
    @overload
    def constant(
        self, value: int | Sequence[int], dtype: None = None, *, name: str | None = None
    ) -> Operand[Int32]: ...
    @overload
    def constant(
        self,
        value: Sequence[Sequence[int]],
        dtype: None = None,
        *,
        name: str | None = None,
    ) -> Operand[Int32]: ...
    @overload
    def constant(
        self,
        value: Sequence[Sequence[Sequence[int]]],
        dtype: None = None,
        *,
        name: str | None = None,
    ) -> Operand[Int32]: ...
    @overload
    def constant(
        self,
        value: Sequence[Sequence[Sequence[Sequence[int]]]],
        dtype: None = None,
        *,
        name: str | None = None,
    ) -> Operand[Int32]: ...
    @overload
    def constant(
        self, value: _Nested[float], dtype: None = None, *, name: str | None = None
    ) -> Operand[Float32]: ...
    @overload
    def constant(
        self, value: _Nested[complex], dtype: None = None, *, name: str | None = None
    ) -> Operand[Complex64]: ...
    @overload
    def constant(
        self, value: TensorLike, dtype: None = None, *, name: str | None = None
    ) -> Operand[Any]: ...
    def constant(
        self, value: Any, dtype: Any = None, *, name: str | None = None
    ) -> Any:
        """Makes an operand of a number, a string, nested lists of those, or an array.

        Args:
            value: An int gives Int32, a float Float32, and text String. A NumPy array
                keeps its dtype.
            dtype: Another dtype. Floats may round; a value that would change in any
                other way is an error.
            name: The node's name.
        """
        scope = self._scope if name is None else self._scope.with_name(name)
        dtype = None if dtype is None else _checked_dtype("constant", dtype)
        try:
            if isinstance(value, Operand):
                raise Misfit(f"{value!r} is an operand already")
            literal = _constants.literal(value)
            binding = _constants.binding(literal, dtype or literal.natural_dtype)
        except Misfit as misfit:
            raise ArgumentError(f"constant, argument 'value': {misfit}.") from None
        return _constants.emit(scope, binding, None)

    @overload
    def zeros(self, shape: _Dims, *, name: str | None = None) -> Operand[Float32]: ...
    @overload
    def zeros(
        self, shape: _Dims, dtype: DTypeOf[_T], *, name: str | None = None
    ) -> Operand[_T]: ...
    def zeros(
        self, shape: _Dims, dtype: Any = Float32, *, name: str | None = None
    ) -> Operand[Any]:
        """Makes a tensor of zeros, or of empty strings, or of False."""
        return self._fill("zeros", shape, 0, dtype, name)

    @overload
    def ones(self, shape: _Dims, *, name: str | None = None) -> Operand[Float32]: ...
    @overload
    def ones(
        self, shape: _Dims, dtype: DTypeOf[_T], *, name: str | None = None
    ) -> Operand[_T]: ...
    def ones(
        self, shape: _Dims, dtype: Any = Float32, *, name: str | None = None
    ) -> Operand[Any]:
        """Makes a tensor of ones, or of True."""
        return self._fill("ones", shape, 1, dtype, name)

    def _fill(
        self, helper: str, shape: _Dims, value: int, dtype: Any, name: str | None
    ) -> Operand[Any]:
        kind = _checked_dtype(helper, dtype)._kind
        if kind == "opaque" or (kind == "string" and value):
            raise ArgumentError(f"{helper}, argument 'dtype': {dtype} has no {helper}.")
        element = {"bool": bool(value), "string": b""}.get(kind, value)
        binding = _constants.binding(_constants.literal(element), dtype)
        name = name or self._scope._name or helper
        self._scope._checked_name(name)
        inputs = (shape, _constants.emit(self._scope, binding, f"{name}/value"))
        result: Operand[Any] = build(
            _builtin_ops.get("Fill"), self._scope, inputs, name=name
        )
        return result


def _checked_dtype(helper: str, dtype: object) -> type[DType]:
    try:
        checked: type[DType] = CHECKS["type"](dtype)
    except Misfit as misfit:
        raise ArgumentError(f"{helper}, argument 'dtype': {misfit}.") from None
    return checked

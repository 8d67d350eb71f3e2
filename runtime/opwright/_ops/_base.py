"""The hand-written part of every generated `Ops`."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypeVar, overload

from opwright._calls._apply import Constant
from opwright._calls._build import build
from opwright._ir import _builtin_ops
from opwright._ir._environment import Environment
from opwright._ir._operand import Operand
from opwright._ir._scope import ControlDependency, Scope
from opwright._model import _variable
from opwright._model._variable import Variable
from opwright._ops._typed_control_flow import FlowOps
from opwright._schema._attr_values import CHECKS
from opwright._schema._dtypes import (
    Bool,
    Complex64,
    DType,
    DTypeOf,
    Float32,
    Int32,
    Int64,
    String,
)
from opwright._schema._errors import ArgumentError, Misfit, blaming
from opwright._schema._shapes import ShapeLike

if TYPE_CHECKING:
    from opwright._schema._literal_types import IntLike, SupportsArray, TensorLike

_T = TypeVar("_T", bound=DType)
_Dims: TypeAlias = "Operand[Int32] | Operand[Int64] | IntLike"


class _NoValue:
    """Only an empty list is a list of these. `Never` in its place misleads mypy."""


class OpGroup:
    """The base of a group's facade, such as `ops.math`."""

    def __init__(self, scope: Scope) -> None:
        self._scope = scope


class BaseOps(OpGroup, FlowOps):
    """Builds ops in an environment: a `Graph`, `Eager` or `Remote`, or a `Scope`."""

    def __init__(self, environment: Environment | Scope) -> None:
        if not isinstance(environment, Scope):
            environment = Scope(environment)
        super().__init__(environment)

    @property
    def scope(self) -> Scope:
        """The `Scope` that these ops are built in, for an op's `create` or another package's `Ops`."""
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

    def _change_scope(self, **changes: object) -> None:
        """Changes this object in place, since a decompiled module goes on with the one it has."""
        scope = self._scope._replace(**changes)
        vars(self).clear()  # Its groups, such as `ops.math`, hold the old scope.
        self._scope = scope

    # To a checker a bool is an int and bytes are ints, so the order decides. Each depth
    # stands alone: given their union, pyright takes [[1.0, 2]] for ints.
    @overload
    def constant(
        self, value: TensorLike, dtype: DTypeOf[_T], *, name: str | None = None
    ) -> Operand[_T]: ...
    @overload
    def constant(
        self, value: SupportsArray, dtype: None = None, *, name: str | None = None
    ) -> Operand[Any]: ...
    @overload
    def constant(
        self, value: list[_NoValue], dtype: None = None, *, name: str | None = None
    ) -> Operand[Float32]: ...
    @overload
    def constant(  # type: ignore[overload-overlap]
        self,
        value: str | bytes | Sequence[str | bytes],
        dtype: None = None,
        *,
        name: str | None = None,
    ) -> Operand[String]: ...
    @overload
    def constant(  # type: ignore[overload-overlap]
        self,
        value: Sequence[Sequence[str | bytes]],
        dtype: None = None,
        *,
        name: str | None = None,
    ) -> Operand[String]: ...
    @overload
    def constant(  # type: ignore[overload-overlap]
        self,
        value: bool | Sequence[bool],
        dtype: None = None,
        *,
        name: str | None = None,
    ) -> Operand[Bool]: ...
    @overload
    def constant(  # type: ignore[overload-overlap]
        self,
        value: Sequence[Sequence[bool]],
        dtype: None = None,
        *,
        name: str | None = None,
    ) -> Operand[Bool]: ...
    @overload
    def constant(  # type: ignore[overload-overlap]
        self,
        value: Sequence[Sequence[Sequence[bool]]],
        dtype: None = None,
        *,
        name: str | None = None,
    ) -> Operand[Bool]: ...
    @overload
    def constant(  # type: ignore[overload-overlap]
        self,
        value: Sequence[Sequence[Sequence[Sequence[bool]]]],
        dtype: None = None,
        *,
        name: str | None = None,
    ) -> Operand[Bool]: ...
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
        self,
        value: float | Sequence[float],
        dtype: None = None,
        *,
        name: str | None = None,
    ) -> Operand[Float32]: ...
    @overload
    def constant(
        self,
        value: Sequence[Sequence[float]],
        dtype: None = None,
        *,
        name: str | None = None,
    ) -> Operand[Float32]: ...
    @overload
    def constant(
        self,
        value: Sequence[Sequence[Sequence[float]]],
        dtype: None = None,
        *,
        name: str | None = None,
    ) -> Operand[Float32]: ...
    @overload
    def constant(
        self,
        value: Sequence[Sequence[Sequence[Sequence[float]]]],
        dtype: None = None,
        *,
        name: str | None = None,
    ) -> Operand[Float32]: ...
    @overload
    def constant(
        self,
        value: complex | Sequence[complex],
        dtype: None = None,
        *,
        name: str | None = None,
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
            constant = Constant.of(value, dtype)
        except Misfit as misfit:
            raise ArgumentError(f"constant, argument 'value': {misfit}.") from None
        return constant.add(scope)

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

    @overload
    def variable(
        self,
        initial: Operand[_T],
        dtype: DTypeOf[_T] | None = None,
        *,
        shape: ShapeLike | None = None,
        name: str | None = None,
        trainable: bool | None = None,
    ) -> Variable[_T]: ...
    @overload
    def variable(
        self,
        initial: TensorLike,
        dtype: DTypeOf[_T],
        *,
        shape: ShapeLike | None = None,
        name: str | None = None,
        trainable: bool | None = None,
    ) -> Variable[_T]: ...
    @overload
    def variable(
        self,
        initial: SupportsArray,
        dtype: None = None,
        *,
        shape: ShapeLike | None = None,
        name: str | None = None,
        trainable: bool | None = None,
    ) -> Variable[Any]: ...
    @overload
    def variable(
        self,
        initial: list[_NoValue],
        dtype: None = None,
        *,
        shape: ShapeLike | None = None,
        name: str | None = None,
        trainable: bool | None = None,
    ) -> Variable[Float32]: ...
    @overload
    def variable(  # type: ignore[overload-overlap]
        self,
        initial: str | bytes | Sequence[str | bytes],
        dtype: None = None,
        *,
        shape: ShapeLike | None = None,
        name: str | None = None,
        trainable: bool | None = None,
    ) -> Variable[String]: ...
    @overload
    def variable(  # type: ignore[overload-overlap]
        self,
        initial: bool | Sequence[bool],
        dtype: None = None,
        *,
        shape: ShapeLike | None = None,
        name: str | None = None,
        trainable: bool | None = None,
    ) -> Variable[Bool]: ...
    @overload
    def variable(
        self,
        initial: int | Sequence[int],
        dtype: None = None,
        *,
        shape: ShapeLike | None = None,
        name: str | None = None,
        trainable: bool | None = None,
    ) -> Variable[Int32]: ...
    @overload
    def variable(
        self,
        initial: float | Sequence[float],
        dtype: None = None,
        *,
        shape: ShapeLike | None = None,
        name: str | None = None,
        trainable: bool | None = None,
    ) -> Variable[Float32]: ...
    @overload
    def variable(
        self,
        initial: TensorLike,
        dtype: None = None,
        *,
        shape: ShapeLike | None = None,
        name: str | None = None,
        trainable: bool | None = None,
    ) -> Variable[Any]: ...
    def variable(
        self,
        initial: Any,
        dtype: Any = None,
        *,
        shape: ShapeLike | None = None,
        name: str | None = None,
        trainable: bool | None = None,
    ) -> Any:
        """Makes a resource variable. A `Session` or a SavedModel initializes it.

        Args:
            initial: An operand, or anything that `constant` takes.
            dtype: The dtype for a literal.
            shape: What every value must fit. By default the shape of a constant, and
                for any other operand `UNKNOWN_RANK`.
            name: The node's name.
            trainable: Whether an optimizer should change it. By default, if it holds
                floats or complex numbers.
        """
        return _variable.create(self._scope, initial, dtype, shape, name, trainable)

    def asset(
        self, path: str | PathLike[str], *, name: str | None = None
    ) -> Operand[String]:
        """Gives the path of a file or folder that an export takes along.

        Wherever the export is loaded, the path is that of its own copy.

        Raises:
            FileNotFoundError: If there is no such file yet.
        """
        from opwright._model import _assets

        return _assets.create(self._scope, path, name)

    def _fill(
        self, helper: str, shape: _Dims, value: int, dtype: Any, name: str | None
    ) -> Operand[Any]:
        kind = _checked_dtype(helper, dtype)._kind
        if kind == "opaque" or (kind == "string" and value):
            raise ArgumentError(f"{helper}, argument 'dtype': {dtype} has no {helper}.")
        element = {"bool": bool(value), "string": b""}.get(kind, value)
        name = name or self._scope._name or helper
        inputs = (shape, Constant.of(element, dtype, "value"))
        result: Operand[Any] = build(
            _builtin_ops.get("Fill"), self._scope, inputs, name=name
        )
        return result


def _checked_dtype(helper: str, dtype: object) -> type[DType]:
    with blaming(helper, "dtype"):
        checked: type[DType] = CHECKS["type"](dtype)
    return checked

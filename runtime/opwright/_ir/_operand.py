"""A value that flows between ops, and Python's operators on it."""

from __future__ import annotations

from copy import deepcopy
from types import EllipsisType, GenericAlias
from typing import TYPE_CHECKING, Any, Generic, Protocol, Self, TypeAlias, cast

from typing_extensions import TypeVar

from opwright._ir._environment import Unpicklable
from opwright._ir._equality import is_tensor_like
from opwright._schema._dtypes import (
    Bool,
    ComplexFloating,
    DType,
    DTypeOf,
    Floating,
    Int16,
    Int32,
    Int64,
    Integer,
    RealNumber,
    SignedInteger,
    UnsignedInteger,
)
from opwright._schema._errors import ArgumentError
from opwright._schema._shapes import UnknownRank

if TYPE_CHECKING:
    from typing import SupportsIndex

    from numpy.typing import NDArray

    from opwright._ir._environment import Environment
    from opwright._ir._operation import Operation
    from opwright._schema._literal_types import (
        ComplexLike,
        FloatLike,
        IntLike,
        TensorLike,
    )

# What the ops behind the operators take.
Arithmetic: TypeAlias = RealNumber | ComplexFloating
Inexact: TypeAlias = Floating | ComplexFloating
Signed: TypeAlias = SignedInteger | Inexact
Multipliable: TypeAlias = Int16 | Int32 | Int64 | UnsignedInteger | Inexact

# mypy types an overloaded call as Any if an argument's type has Any in it, as every
# operand's then would. It does not count an Any that comes from an alias.
AnyKind: TypeAlias = Any

_T = TypeVar("_T", bound=DType)
_U = TypeVar("_U", bound=DType)
_T_co = TypeVar("_T_co", covariant=True)
_Kind_co = TypeVar("_Kind_co", covariant=True, default=AnyKind)

_Index: TypeAlias = (
    "SupportsIndex | Operand[Int32] | Operand[Int64] | slice | EllipsisType | None"
)


class _Of(Protocol[_T_co]):
    """An operand of one of some dtypes, as the type of `self`.

    mypy ignores a TypeVar's bound there, so a covariant protocol states it.
    """

    def _element(self) -> _T_co: ...


class Operand(Unpicklable, Generic[_T, _Kind_co]):
    """A tensor of dtype `T`: an output of an op.

    The second type parameter is the kind of a handle, as in
    `Operand[Resource, handles.Table]`. Without it, any kind fits.

    `==` and `!=` compare elements, as `<` does. A tensor has one operand object, so `is`
    tells whether two operands are the same, and operands are keys of dicts and sets.

    Attributes:
        dtype: The class `T`.
        op: The operation that makes the tensor.
    """

    __slots__ = ("_environment", "_index", "_value", "dtype", "op")

    dtype: DTypeOf[_T]
    op: Operation
    _index: int
    _environment: Environment
    _value: Any

    # Makes NumPy leave `array + operand` to our reflected operators.
    __array_ufunc__ = None

    @property
    def name(self) -> str:
        """The tensor's name in a graph, such as "x:0"."""
        return f"{self.op.name}:{self._index}"

    @property
    def shape(self) -> tuple[int, ...]:
        """The tensor's shape. In a graph or a trace, it is an error unless every size is known."""
        return self._environment._shape(self)

    @property
    def static_shape(self) -> tuple[int | None, ...] | UnknownRank:
        """The shape as far as it is known, with None for an unknown size, or `UNKNOWN_RANK`."""
        return self._environment._static_shape(self)

    def numpy(self) -> NDArray[Any]:
        """Returns the elements of a computed tensor as an array. Strings come as bytes."""
        return self._environment._numpy(self)

    def expect(self, dtype: DTypeOf[_U]) -> Operand[_U, _Kind_co]:
        """Returns this operand, typed with a dtype that was known only at run time.

        Raises:
            ArgumentError: If the operand has another dtype.
        """
        operand: Operand[Any] = self
        expected: object = dtype
        if self.dtype is not expected:
            raise ArgumentError(f"Expected the dtype {dtype}, but got {self!r}.")
        return operand

    @property
    def _dtype(self) -> type[DType]:
        """`dtype`, with the type that the runtime's own code passes around."""
        return cast(type[DType], self.dtype)

    def _point_at(self, other: Operand[Any]) -> None:
        """Makes a computed handle stand for another's resource, and let go of its own."""
        self._value = other._value

    def _require_elements(self) -> None:
        if self._dtype._kind == "opaque":
            raise TypeError(f"{self!r} has no NumPy form; only ops can read it.")

    @property
    def _is_ref(self) -> bool:
        return self.op._binding.output_at(self._index)[0].is_ref

    if TYPE_CHECKING:

        def _element(self) -> _T: ...

    def __eq__(self, other: Operand[_T] | TensorLike) -> Operand[Bool]:  # type: ignore[override]
        return _operate("==", self, other) if is_tensor_like(other) else NotImplemented

    def __ne__(self, other: Operand[_T] | TensorLike) -> Operand[Bool]:  # type: ignore[override]
        return _operate("!=", self, other) if is_tensor_like(other) else NotImplemented

    # No two live objects share this hash, so a look-up never comes to `__eq__`.
    __hash__ = object.__hash__

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        op = deepcopy(self.op, memo)
        if op is self.op:
            return self  # A computed value never changes.
        output: Any = op.outputs[self._index]
        return output if type(self) is Operand else op.expect(type(self))  # type: ignore[type-var]

    def __repr__(self) -> str:
        details = self._environment._describe(self)
        if self._dtype._kind == "opaque" and (facts := self.op._facts):
            from opwright._inference import spell_handle

            details += (words := spell_handle(facts[self._index])) and f", {words}"
        return f"<Operand[{self.dtype}] '{self.name}' from {self.op.type}{details}>"

    def __bool__(self) -> bool:
        if reason := self._environment._why_no_value(self):
            advice = (
                "Use `ops.cond` or `ops.select` for `if`, and & | ~ for `and`, `or`, "
                "`not`."
            )
            if self.op.type in ("Equal", "NotEqual"):
                advice += " To find an operand among others, use `is` or a set."
            raise TypeError(
                f"{self!r} {reason}, so Python cannot tell whether it is true. {advice}"
            )
        return bool(self.numpy())

    def __int__(self) -> int:
        return int(self._item())

    def __float__(self) -> float:
        return float(self._item())

    def __complex__(self) -> complex:
        return complex(self._item())

    def __format__(self, format_spec: str) -> str:
        return format(self._item(), format_spec) if format_spec else str(self)

    def _item(self) -> Any:
        """The value of a computed scalar, as a Python number."""
        if reason := self._environment._why_no_value(self):
            raise TypeError(f"{self!r} {reason}, so it has no value for Python yet.")
        if self._dtype._kind in ("string", "opaque") or (array := self.numpy()).ndim:
            raise TypeError(f"{self!r} is no single number. `numpy()` gives its array.")
        return array[self._dtype.name].item() if array.dtype.names else array.item()

    if not TYPE_CHECKING:
        # `Generic` would add the default kind to `Operand[Float32]` and its `get_args`.
        __class_getitem__ = classmethod(GenericAlias)

        # Hidden, or checkers would take an operand of any dtype for a literal.
        __array__ = lambda self, dtype=None, copy=None: self.numpy()  # noqa: E731

        # Without it, Python would iterate by `__getitem__`, for ever.
        def __iter__(self):
            raise TypeError(
                f"{self!r} cannot be iterated or unpacked. "
                "Index it, or split it with `ops.unstack`."
            )

    else:
        __iter__ = None

    def __getitem__(self, index: _Index | tuple[_Index, ...]) -> Operand[_T]:
        """Indexes and slices by NumPy's basic rules."""
        return _operate("[]", self, index)

    def __neg__(self: _Of[Signed]) -> Operand[_T]:
        return _operate("-x", self)

    def __invert__(self: _Of[Bool | Integer]) -> Operand[_T]:
        return _operate("~", self)

    def __add__(self: _Of[Arithmetic], other: Operand[_T] | ComplexLike) -> Operand[_T]:
        return _operate("+", self, other)

    def __radd__(self: _Of[Arithmetic], other: ComplexLike) -> Operand[_T]:
        return _operate("+", other, self)

    def __sub__(self: _Of[Arithmetic], other: Operand[_T] | ComplexLike) -> Operand[_T]:
        return _operate("-", self, other)

    def __rsub__(self: _Of[Arithmetic], other: ComplexLike) -> Operand[_T]:
        return _operate("-", other, self)

    def __mul__(self: _Of[Arithmetic], other: Operand[_T] | ComplexLike) -> Operand[_T]:
        return _operate("*", self, other)

    def __rmul__(self: _Of[Arithmetic], other: ComplexLike) -> Operand[_T]:
        return _operate("*", other, self)

    def __truediv__(
        self: _Of[Inexact], other: Operand[_T] | ComplexLike
    ) -> Operand[_T]:
        return _operate("/", self, other)

    def __rtruediv__(self: _Of[Inexact], other: ComplexLike) -> Operand[_T]:
        return _operate("/", other, self)

    def __floordiv__(
        self: _Of[Arithmetic], other: Operand[_T] | ComplexLike
    ) -> Operand[_T]:
        return _operate("//", self, other)

    def __rfloordiv__(self: _Of[Arithmetic], other: ComplexLike) -> Operand[_T]:
        return _operate("//", other, self)

    def __mod__(self: _Of[RealNumber], other: Operand[_T] | FloatLike) -> Operand[_T]:
        return _operate("%", self, other)

    def __rmod__(self: _Of[RealNumber], other: FloatLike) -> Operand[_T]:
        return _operate("%", other, self)

    def __pow__(self: _Of[Signed], other: Operand[_T] | ComplexLike) -> Operand[_T]:
        return _operate("**", self, other)

    def __rpow__(self: _Of[Signed], other: ComplexLike) -> Operand[_T]:
        return _operate("**", other, self)

    def __matmul__(
        self: _Of[Multipliable], other: Operand[_T] | ComplexLike
    ) -> Operand[_T]:
        return _operate("@", self, other)

    def __rmatmul__(self: _Of[Multipliable], other: ComplexLike) -> Operand[_T]:
        return _operate("@", other, self)

    def __and__(self: _Of[Bool | Integer], other: Operand[_T] | IntLike) -> Operand[_T]:
        return _operate("&", self, other)

    def __rand__(self: _Of[Bool | Integer], other: IntLike) -> Operand[_T]:
        return _operate("&", other, self)

    def __or__(self: _Of[Bool | Integer], other: Operand[_T] | IntLike) -> Operand[_T]:
        return _operate("|", self, other)

    def __ror__(self: _Of[Bool | Integer], other: IntLike) -> Operand[_T]:
        return _operate("|", other, self)

    def __lt__(self: _Of[RealNumber], other: Operand[_T] | FloatLike) -> Operand[Bool]:
        return _operate("<", self, other)

    def __le__(self: _Of[RealNumber], other: Operand[_T] | FloatLike) -> Operand[Bool]:
        return _operate("<=", self, other)

    def __gt__(self: _Of[RealNumber], other: Operand[_T] | FloatLike) -> Operand[Bool]:
        return _operate(">", self, other)

    def __ge__(self: _Of[RealNumber], other: Operand[_T] | FloatLike) -> Operand[Bool]:
        return _operate(">=", self, other)


def _operate(symbol: str, *arguments: object) -> Operand[Any]:
    # Building an op makes operands, so that code can only load after this module.
    global _operate
    from opwright._calls._operators import operate

    _operate = operate
    return operate(symbol, *arguments)

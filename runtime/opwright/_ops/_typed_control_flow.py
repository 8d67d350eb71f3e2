"""The typed face of functions and control flow: the part of `Ops` that takes callables.

Python's types cannot map a tuple of dtypes to a tuple of operands, so the overloads
spell out each length up to four. Longer tuples, and lists, are checked at run time.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    ParamSpec,
    Self,
    TypeAlias,
    TypeVar,
    overload,
)

from opwright._ir._function import Function
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ops import _control_flow
from opwright._schema._dtypes import Bool, DType, DTypeOf
from opwright._schema._errors import ArgumentError
from opwright._schema._shapes import ShapeLike

if TYPE_CHECKING:
    from opwright._schema._literal_types import TensorLike

_A = TypeVar("_A", bound=DType)
_B = TypeVar("_B", bound=DType)
_C = TypeVar("_C", bound=DType)
_D = TypeVar("_D", bound=DType)
_X = TypeVar("_X")
_P = ParamSpec("_P")
_R = TypeVar("_R", bound=Operand[Any] | Sequence[Any] | Operation | None)

_Two: TypeAlias = tuple[Operand[_A], Operand[_B]]
_Three: TypeAlias = tuple[Operand[_A], Operand[_B], Operand[_C]]
_Four: TypeAlias = tuple[Operand[_A], Operand[_B], Operand[_C], Operand[_D]]
_Many: TypeAlias = list[_X] | tuple[_X, _X, _X, _X, _X, *tuple[_X, ...]]
_Pred: TypeAlias = Operand[Bool] | bool
_Shapes: TypeAlias = Sequence[ShapeLike] | None


class FlowOps:
    @overload
    def function(
        self,
        fn: Callable[[Self], _R],
        input_dtypes: tuple[()],
        *,
        input_shapes: _Shapes = None,
    ) -> Function[[], _R]: ...
    @overload
    def function(
        self,
        fn: Callable[[Self, Operand[_A]], _R],
        input_dtypes: tuple[DTypeOf[_A]],
        *,
        input_shapes: _Shapes = None,
    ) -> Function[[Operand[_A]], _R]: ...
    @overload
    def function(
        self,
        fn: Callable[[Self, Operand[_A], Operand[_B]], _R],
        input_dtypes: tuple[DTypeOf[_A], DTypeOf[_B]],
        *,
        input_shapes: _Shapes = None,
    ) -> Function[[Operand[_A], Operand[_B]], _R]: ...
    @overload
    def function(
        self,
        fn: Callable[[Self, Operand[_A], Operand[_B], Operand[_C]], _R],
        input_dtypes: tuple[DTypeOf[_A], DTypeOf[_B], DTypeOf[_C]],
        *,
        input_shapes: _Shapes = None,
    ) -> Function[[Operand[_A], Operand[_B], Operand[_C]], _R]: ...
    @overload
    def function(
        self,
        fn: Callable[[Self, Operand[_A], Operand[_B], Operand[_C], Operand[_D]], _R],
        input_dtypes: tuple[DTypeOf[_A], DTypeOf[_B], DTypeOf[_C], DTypeOf[_D]],
        *,
        input_shapes: _Shapes = None,
    ) -> Function[[Operand[_A], Operand[_B], Operand[_C], Operand[_D]], _R]: ...
    @overload
    def function(
        self,
        fn: Callable[Concatenate[Self, _P], _R],
        input_dtypes: _Many[Any] | None = None,
        *,
        input_shapes: _Shapes = None,
    ) -> Function[_P, _R]: ...
    def function(
        self, fn: Any, input_dtypes: Any = None, *, input_shapes: _Shapes = None
    ) -> Any:
        """Traces a Python function once, for `ops.call` or for any `func` attr.

        Args:
            fn: Takes an `Ops` and then operands, and returns an operand, a tuple of
                them, or None. Outer operands that it uses become its `captures`.
            input_dtypes: The dtypes of the operands, unless annotations give them.
            input_shapes: Their shapes, which each call must fit. By default unknown.
        """
        return _control_flow.function(self, fn, input_dtypes, input_shapes)

    @overload
    def call(
        self, function: Function[_P, None], /, *args: _P.args, **kwargs: _P.kwargs
    ) -> Operation: ...
    @overload
    def call(
        self, function: Function[_P, _R], /, *args: _P.args, **kwargs: _P.kwargs
    ) -> _R: ...
    @overload
    def call(
        self, function: Function[..., None], /, *args: TensorLike
    ) -> Operation: ...
    @overload
    def call(self, function: Function[..., _R], /, *args: TensorLike) -> _R: ...
    @overload
    def call(
        self,
        function: Function[[Operand[_A], Operand[_B]], _R],
        first: Operand[_A] | TensorLike,
        second: Operand[_B] | TensorLike,
        /,
    ) -> _R: ...
    def call(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Calls a function from `ops.function` or `graph.functions`, and passes it its captures.

        Returns:
            Operands arranged as the Python function arranged its own, or the
            operation if it returned None.
        """
        if kwargs:
            raise ArgumentError("call: pass a function's arguments by position.")
        return _control_flow.call(self, function, args)

    @overload
    def cond(
        self,
        pred: _Pred,
        if_true: Callable[[Self], Operand[_A]],
        if_false: Callable[[Self], Operand[_A]],
    ) -> Operand[_A]: ...
    @overload
    def cond(
        self,
        pred: _Pred,
        if_true: Callable[[Self], tuple[Operand[_A]]],
        if_false: Callable[[Self], tuple[Operand[_A]]],
    ) -> tuple[Operand[_A]]: ...
    @overload
    def cond(
        self,
        pred: _Pred,
        if_true: Callable[[Self], _Two[_A, _B]],
        if_false: Callable[[Self], _Two[_A, _B]],
    ) -> _Two[_A, _B]: ...
    @overload
    def cond(
        self,
        pred: _Pred,
        if_true: Callable[[Self], _Three[_A, _B, _C]],
        if_false: Callable[[Self], _Three[_A, _B, _C]],
    ) -> _Three[_A, _B, _C]: ...
    @overload
    def cond(
        self,
        pred: _Pred,
        if_true: Callable[[Self], _Four[_A, _B, _C, _D]],
        if_false: Callable[[Self], _Four[_A, _B, _C, _D]],
    ) -> _Four[_A, _B, _C, _D]: ...
    @overload
    def cond(
        self,
        pred: _Pred,
        if_true: Callable[[Self], Operation | None],
        if_false: Callable[[Self], Operation | None],
    ) -> Operation: ...
    @overload
    def cond(
        self,
        pred: _Pred,
        if_true: Callable[[Self], _Many[Operand[Any]]],
        if_false: Callable[[Self], _Many[Operand[Any]]],
    ) -> Sequence[Operand[Any]]: ...
    def cond(self, pred: Any, if_true: Any, if_false: Any) -> Any:
        """Runs one of two branches, and gives its results.

        Args:
            pred: A scalar.
            if_true: Takes an `Ops`. Only what it builds with that is conditional.
            if_false: The same, with results of the same dtypes.
        """
        return _control_flow.cond(self, pred, if_true, if_false)

    @overload
    def while_loop(
        self,
        cond: Callable[[Self, Operand[_A]], Operand[Bool]],
        body: Callable[[Self, Operand[_A]], Operand[_A]],
        initial: Operand[_A],
    ) -> Operand[_A]: ...
    @overload
    def while_loop(
        self,
        cond: Callable[[Self, Operand[_A]], Operand[Bool]],
        body: Callable[[Self, Operand[_A]], Operand[_A] | tuple[Operand[_A]]],
        initial: tuple[Operand[_A]],
    ) -> tuple[Operand[_A]]: ...
    @overload
    def while_loop(
        self,
        cond: Callable[[Self, Operand[_A], Operand[_B]], Operand[Bool]],
        body: Callable[[Self, Operand[_A], Operand[_B]], _Two[_A, _B]],
        initial: _Two[_A, _B],
    ) -> _Two[_A, _B]: ...
    @overload
    def while_loop(
        self,
        cond: Callable[[Self, Operand[_A], Operand[_B], Operand[_C]], Operand[Bool]],
        body: Callable[
            [Self, Operand[_A], Operand[_B], Operand[_C]], _Three[_A, _B, _C]
        ],
        initial: _Three[_A, _B, _C],
    ) -> _Three[_A, _B, _C]: ...
    @overload
    def while_loop(
        self,
        cond: Callable[
            [Self, Operand[_A], Operand[_B], Operand[_C], Operand[_D]], Operand[Bool]
        ],
        body: Callable[
            [Self, Operand[_A], Operand[_B], Operand[_C], Operand[_D]],
            _Four[_A, _B, _C, _D],
        ],
        initial: _Four[_A, _B, _C, _D],
    ) -> _Four[_A, _B, _C, _D]: ...
    @overload
    def while_loop(
        self,
        cond: Callable[..., Operand[Bool]],
        body: Callable[..., Operand[Any] | Sequence[Operand[Any]]],
        initial: _Many[Any],
    ) -> tuple[Operand[Any], ...]: ...
    def while_loop(self, cond: Any, body: Any, initial: Any) -> Any:
        """Repeats `body` while `cond` holds, and gives the last values.

        Args:
            cond: Takes an `Ops` and the loop's values, and returns a scalar.
            body: Takes the same, and returns the next values. Their shapes may change.
            initial: The first values: one operand, or a tuple or list of them.
        """
        return _control_flow.while_loop(self, cond, body, initial)

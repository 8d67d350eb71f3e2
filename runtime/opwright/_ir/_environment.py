"""What `Graph`, `Eager` and `Remote` have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, Self

from opwright._ir._names import UniqueNames
from opwright._schema._errors import Misfit

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from opwright._ir._function import Function
    from opwright._ir._operand import Operand
    from opwright._ir._operation import Operation
    from opwright._ir._scope import Scope
    from opwright._ir._trace import OpenBody
    from opwright._schema._shapes import Shape

ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"
# The name of a variable that was given none.
VARIABLE = "Variable"

# The innermost function that this thread is tracing.
TRACING: ContextVar[OpenBody | None] = ContextVar("tracing", default=None)


class Unpicklable:
    """Lives in this process alone. A shallow copy of it is itself."""

    __slots__ = ()

    def __copy__(self) -> Self:
        return self

    def __reduce_ex__(self, protocol: object) -> NoReturn:
        raise TypeError(
            f"{self!r} cannot be pickled. Store a value's `numpy()`, or a graph with "
            "its `save` or `export`."
        )


class Environment(ABC, Unpicklable):
    """The base of `Graph`, which records ops, and of `Eager` and `Remote`, which run them.

    Calls reach an environment checked, with their literals already made constants.
    """

    # Whether an operation holds its operands. Where they are memory, it must not.
    _keeps_operands = False
    # What to tell a user who takes one of our operands to another environment.
    _advice_for_escapes = ""
    # What is wrong with a control dependency from another environment.
    _is_elsewhere: str
    # Makes what stands in for `apply` on later calls like this one. Only `Eager` can.
    _shortcut: Callable[..., Any] | None = None
    # Infers a new operation's shapes before anything is added, and gives any mismatch.
    _check: Callable[[Any, Operation, Sequence[Any]], object] | None = None
    # Whether `_check` reports any shapes that cannot fit, and not only a handle's.
    _checks_shapes = False
    # Whether shapes that cannot fit are an error, and not a warning.
    _is_strict = True

    @abstractmethod
    def _run(self, op: Operation, inputs: Sequence[Operand[Any]]) -> Sequence[Any]:
        """Adds or runs an op on its input tensors, lists flattened.

        Returns:
            For each output tensor, what its operand is to hold as `_value`.
        """

    @abstractmethod
    def _numpy(self, operand: Operand[Any]) -> NDArray[Any]: ...

    @abstractmethod
    def _static_shape(self, operand: Operand[Any]) -> Shape: ...

    def _follow_handles(self, op: Operation, inputs: Sequence[Any]) -> object:
        """With no `_check`: notes what a new op's handles hold, and gives any mismatch."""
        if self._keeps_operands:
            return None  # It cannot run, and gets its facts if they are asked for.
        from opwright._ir._handles import follow_handles

        return follow_handles(op, inputs)

    def _known_shape(self, operand: Operand[Any]) -> Shape:
        """As much of the static shape as is known without waiting."""
        return self._static_shape(operand)

    def _shape(self, operand: Operand[Any]) -> tuple[int, ...]:
        shape: Any = self._static_shape(operand)
        if not isinstance(shape, tuple) or None in shape:
            raise RuntimeError(
                f"The shape of {operand!r} is not fully known: its `static_shape` is "
                f"{shape}. `ops.shape` gives it as an operand."
            )
        return shape

    def _why_no_value(self, operand: Operand[Any]) -> str:
        """Such as "is in a graph", for an operand that is not computed; or else empty."""
        return ""

    def _describe(self, operand: Operand[Any]) -> str:
        """What an operand's `repr` adds to its name. It must not wait or fail."""
        return ""

    def _capture(self, operand: Operand[Any]) -> Operand[Any]:
        """Our stand-in for an operand of another environment, or a `Misfit`."""
        if advice := operand._environment._advice_for_escapes:
            raise Misfit(f"{operand!r} belongs to a function's body. {advice}")
        raise Misfit(
            f"{operand!r} belongs to another {type(operand._environment).__name__}, "
            f"not to this {type(self).__name__}"
        )

    def _adopt(self, value: object, scope: Scope) -> Operand[Any] | None:
        """An operand for a tensor of the environment's own kind; None for a literal."""
        return None

    def _kind_of(self, value: object) -> int | None:
        """The `DataType` of a tensor that a shortcut takes as it is, or None."""
        return None

    def _shared_name(self, scope: Scope, name: str) -> tuple[str, str]:
        """The name of a new variable's handle, and the name of its storage.

        A name that the user gave is unique under one `Ops` and those made from it, so a
        model that is built again has the same names. The default is unique among all.
        """
        names = self._default_names if name == VARIABLE else scope._given_names
        unique = names.take(scope._prefix + name).removeprefix(scope._prefix)
        # Under this one TensorFlow makes an anonymous variable, and counts its handles.
        return unique, ANONYMOUS

    @cached_property
    def _default_names(self) -> UniqueNames:
        return UniqueNames()

    def _function(self, name: str) -> Function | None:
        """The function that a node of ours would call by this name."""
        return None

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def _operator_scope(self, scope: Scope) -> Scope:
        """Where an operator builds, given the scope that made its operand."""
        body = TRACING.get()
        if body is not None and body._is_inside(self):
            return body.scope
        return scope._for_operators

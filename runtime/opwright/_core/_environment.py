"""What `Graph`, `Eager` and `Remote` have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from opwright._schema._errors import Misfit

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from opwright._core._operand import Operand
    from opwright._core._operation import Operation
    from opwright._core._scope import Scope
    from opwright.graph._body import FunctionBody

# The innermost function that this thread is tracing.
TRACING: ContextVar[FunctionBody | None] = ContextVar("tracing", default=None)


class Environment(ABC):
    """Where ops go: into a graph, or to a TensorFlow that runs them.

    Calls reach an environment checked, with their literals already made constants.
    """

    # Whether an operation holds its operands. Where they are memory, it must not.
    _keeps_operands = False
    # What to tell a user who takes one of our operands to another environment.
    _way_out = ""
    # The shared name for every new variable's handle, if they need no unique ones.
    _shared_name = ""

    @abstractmethod
    def _run(self, op: Operation, inputs: Sequence[Operand[Any]]) -> Sequence[Any]:
        """Adds or runs an op on its input tensors, lists flattened.

        Returns:
            For each output tensor, what its operand is to hold as `_value`.
        """

    @abstractmethod
    def _numpy(self, operand: Operand[Any]) -> NDArray[Any]: ...

    @abstractmethod
    def _shape(self, operand: Operand[Any]) -> tuple[int, ...]: ...

    def _truth(self, operand: Operand[Any]) -> bool:
        return bool(self._numpy(operand))

    def _describe(self, operand: Operand[Any]) -> str:
        """What an operand's `repr` adds to its name. It must not wait or fail."""
        return ""

    def _capture(self, operand: Operand[Any]) -> Operand[Any]:
        """Our stand-in for an operand of another environment, or a `Misfit`."""
        if way_out := operand._environment._way_out:
            raise Misfit(f"{operand!r} belongs to a function's body. {way_out}")
        raise Misfit(
            f"{operand!r} belongs to another {type(operand._environment).__name__}, "
            f"not to this {type(self).__name__}"
        )

    def _adopt(self, value: object, scope: Scope) -> Operand[Any] | None:
        """An operand for a tensor of the environment's own kind; None for a literal."""
        return None

    def _operator_scope(self, scope: Scope) -> Scope:
        """Where an operator builds, given the scope that made its operand."""
        body = TRACING.get()
        if body is not None and body._is_inside(self):
            return body.scope
        return scope._for_operators

"""The environment that runs each op at once."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, final

from opwright._calls._build import Plan
from opwright._calls._resources import share_owners
from opwright._ir._environment import Environment
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._scope import Scope
from opwright._schema._binding import Binding
from opwright._schema._shapes import UNKNOWN_RANK, Shape
from opwright._schema._spec import OpSpec
from opwright.eager._requirement import require_tensorflow

if TYPE_CHECKING:
    from numpy.typing import NDArray


@final
class Eager(Environment):
    """Runs each op in this process's TensorFlow, or adds it to a `tf.function`'s trace.

    A process has one TensorFlow, so every `Eager()` is the same object.

    Raises:
        ModuleNotFoundError: If TensorFlow is not installed.
    """

    _is_elsewhere = "did not run eagerly"

    def __new__(cls) -> Eager:
        return _EAGER

    def __init__(self) -> None:
        with _LOADING:
            _load()
            while _FOR_THE_TAPE:
                _tape.register(*_FOR_THE_TAPE.pop(), Scope(self))

    def _run(self, op: Operation, inputs: Sequence[Operand[Any]]) -> Sequence[Any]:
        values = self._prepared(op._binding)(op, inputs)
        if _resources.OWNERS:
            share_owners(op._binding, inputs, values, _resources.hold)
        return values

    def _shortcut(self, plan: Plan) -> Callable[..., Any]:
        return _calls.shortcut(plan, self._prepared(plan.binding), self)

    def _prepared(self, binding: Binding) -> _calls.Run:
        if Eager not in binding.prepared:
            binding.prepared[Eager] = _calls.prepare(binding)
        run: _calls.Run = binding.prepared[Eager]
        return run

    def _numpy(self, operand: Operand[Any]) -> NDArray[Any]:
        return _operands.to_array(operand)

    def _static_shape(self, operand: Operand[Any]) -> Shape:
        shape = operand._value.shape
        return UNKNOWN_RANK if shape.rank is None else tuple(shape)

    def _why_no_value(self, operand: Operand[Any]) -> str:
        return "is part of a trace" if _operands.is_traced(operand) else ""

    def _describe(self, operand: Operand[Any]) -> str:
        return _operands.describe(operand)

    def _adopt(self, value: object, scope: Scope) -> Operand[Any] | None:
        return _operands.adopt(value, scope)

    def __repr__(self) -> str:
        return "<Eager>"


_EAGER = object.__new__(Eager)
_LOADING = threading.Lock()
_FOR_THE_TAPE: list[tuple[OpSpec, _tape.Differentiate]] = []


def teach_tape(spec: OpSpec, differentiate: _tape.Differentiate) -> None:
    """Offers `tf.GradientTape` a gradient: now, or once `Eager` loads TensorFlow."""
    _FOR_THE_TAPE.append((spec, differentiate))
    if sys.modules.get("tensorflow"):
        Eager()


@cache
def _load() -> None:
    # An import inside each method would cost more than the rest of a call.
    global _calls, _operands, _resources, _tape
    require_tensorflow("Eager")
    from opwright.eager import _adapter, _calls, _operands, _resources, _tape

    vars(_EAGER)["_kind_of"] = _adapter.data_type_of
    _operands.introduce_to_tensorflow(Scope(_EAGER))


if TYPE_CHECKING:
    from opwright.eager import _calls, _operands, _resources, _tape

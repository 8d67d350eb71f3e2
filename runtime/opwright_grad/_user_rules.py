"""`rule`: a user's gradient for an op, for `gradients` and for TensorFlow's tape."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

from opwright import ArgumentError, Eager, Operation
from opwright.eager._eager import teach_tape
from opwright.wrapper import OpClass
from opwright_grad import _nodes
from opwright_grad._backprop import apply_rule
from opwright_grad._registry import USERS, Gradient, Rule
from opwright_grad._tensors import Tensor, has_gradient
from opwright_tf import Ops

_RuleT = TypeVar("_RuleT", bound=Callable[..., Gradient])


def rule(op_class: type[OpClass]) -> Callable[[_RuleT], _RuleT]:
    """Registers `def _(ops, op, *output_gradients)` as an op's gradient.

    The function gets the node as an object of `op_class`, and a gradient for each
    output: a tuple for a list, zeros for an unused output, and None for one of a dtype
    without gradients. It returns a gradient or None for each input, and a sequence of
    those for a list. It replaces any earlier rule for that op.

    Where TensorFlow has no gradient for the op, `tf.GradientTape` uses this one too.
    """
    if not (isinstance(op_class, type) and issubclass(op_class, OpClass)):
        raise ArgumentError(
            "rule, argument 'op_class': it must be an op's class, as in "
            f"`@rule(opwright_tf.math.Mul)`, but got {op_class!r}."
        )

    def register(function: _RuleT) -> _RuleT:
        op_class._spec.take_gradient_from("rule")
        USERS[op_class.OP_NAME] = Rule(function, op_class=op_class)
        teach_tape(op_class._spec, _on_the_tape)
        return function

    return register


def _on_the_tape(op: Operation, gs: Sequence[Tensor | None]) -> Sequence[Tensor | None]:
    pairs = zip(op.outputs, gs, strict=True)
    arrived = [g if has_gradient(y) else None for y, g in pairs]
    wanted = [has_gradient(x) for x in _nodes.inputs_of(op)]
    return apply_rule(Ops(Eager()), USERS[op.type], op, arrived, wanted)

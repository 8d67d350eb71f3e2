"""Gradient descent, on TensorFlow's fused update ops."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import opwright as ow
from opwright import ArgumentError, Operand, Operation, Variable
from opwright._ir._gradient_nodes import differentiating
from opwright._schema import brief
from opwright_grad import _nodes
from opwright_grad._gradients import gradients as differentiate
from opwright_grad._gradients import reached
from opwright_grad._tensors import Tensor, cast, has_gradient, zeros_for
from opwright_tf import Ops

Rate: TypeAlias = float | Operand[Any] | Variable[Any]


class _Optimizer(ABC):
    """What the optimizers share.

    Attributes:
        variables: What it trains.
        state: Its own variables, which are not trainable.
    """

    def __init__(
        self, ops: Ops, variables: Iterable[Variable[Any]], learning_rate: Rate
    ) -> None:
        if not isinstance(ops, Ops):
            raise self._error(
                "ops", f"it must be an `opwright_tf.Ops`, but got {ops!r}"
            )
        if isinstance(variables, Variable):
            problem = f"it must be several. Write [variable] for {variables!r}"
            raise self._error("variables", problem)
        self.variables = tuple(variables)
        self.state: tuple[Variable[Any], ...] = ()
        self._learning_rate = learning_rate
        if not self.variables:
            raise self._error("variables", "it is empty")
        handles = set()
        for variable in self.variables:
            if not isinstance(variable, Variable) or not has_gradient(variable):
                problem = "it must hold variables of floats or complex numbers"
                raise self._error("variables", f"{problem}, but got {variable!r}")
            if not _nodes.is_visible(variable.handle, ops.scope.environment):
                problem = f"{variable!r} belongs to another graph or environment"
                raise self._error("variables", problem)
            if variable.handle in handles:
                raise self._error("variables", f"it holds {variable!r} twice")
            handles.add(variable.handle)
        if not isinstance(learning_rate, Operand | Variable):
            self._require_within("learning_rate", learning_rate, float("inf"))

    def minimize(self, ops: Ops, loss: Tensor) -> Operation:
        """Returns the operation for one step down the gradient of the sum of `loss`.

        A `loss` that is fetched with the step is the one from before it. A variable that
        `loss` does not vary with has a gradient of zero, but it must vary with one.
        """
        with differentiating():
            gradients = differentiate(ops, loss, self.variables, unconnected="zero")
            if not reached([loss], self.variables):
                raise ArgumentError(
                    f"minimize: no gradient reaches any of {brief([*self.variables])}. "
                    "Either `loss` does not depend on them, or only through integers or "
                    "an op such as StopGradient or Floor."
                )
        return self._step(ops, gradients, loss)

    def apply(self, ops: Ops, gradients: Sequence[Tensor]) -> Operation:
        """Returns the operation for one step, given a gradient for each variable in their order."""
        if len(gradients) != len(self.variables):
            problem = f"it must have {len(self.variables)} items, one for each variable"
            raise self._error("gradients", f"{problem}, but has {len(gradients)}")
        for variable, g in zip(self.variables, gradients, strict=True):
            if not isinstance(g, Operand) or g.dtype is not variable.dtype:
                problem = f"{variable!r} needs an operand of its dtype"
                raise self._error("gradients", f"{problem}, but got {g!r}")
        return self._step(ops, gradients)

    def _step(
        self, ops: Ops, gradients: Sequence[Tensor], *results: Tensor
    ) -> Operation:
        ops = ops.with_sub_scope(type(self).__name__)
        rate = self._learning_rate
        rate = rate.read() if isinstance(rate, Variable) else rate
        # No variable may change while a gradient has yet to read it.
        here = ops.scope.environment
        reads = [x for x in (*gradients, *results) if x.op._scope.environment is here]
        ready = ops.with_control_dependencies(reads).no_op(name="ready")
        # A later gradient takes the updated variables as given, as in a GAN's second step.
        gradients = [ops.stop_gradient(g) for g in gradients]
        updates = self._updates(ops.with_control_dependencies(ready), gradients, rate)
        return ops.with_control_dependencies(updates).no_op(name="step")

    @abstractmethod
    def _updates(
        self, ops: Ops, gradients: Sequence[Tensor], rate: float | Tensor
    ) -> list[Operation]: ...

    def _slots(self, ops: Ops, name: str) -> list[Variable[Any]]:
        """A variable of zeros like each of ours, on its device."""
        slots = []
        for variable in self.variables:
            beside = _beside(ops.with_sub_scope(type(self).__name__), variable)
            shape = variable.handle.op.attrs["shape"]
            zeros = zeros_for(beside, variable.handle, variable.dtype)
            slots.append(
                beside.variable(
                    zeros, shape=shape, name=f"{variable.name}/{name}", trainable=False
                )
            )
        self.state += tuple(slots)
        return slots

    def _require_within(self, label: str, value: float, limit: float) -> None:
        try:
            is_within = 0 <= value < limit
        except TypeError:
            is_within = False
        if not is_within:
            problem = f"it must be a number from 0 to below {limit}, but got {value!r}"
            raise self._error(label, problem)

    def _error(self, label: str, problem: str) -> ArgumentError:
        return ArgumentError(f"{type(self).__name__}, argument '{label}': {problem}.")


class SGD(_Optimizer):
    """Gradient descent: `velocity = momentum * velocity - learning_rate * gradient`,
    and then `variable += velocity`.

    Args:
        ops: Where to make its state: beside the variables, outside any function.
        variables: What to train.
        learning_rate: A number, or a scalar operand or variable for one that changes.
        momentum: With 0 there is no state.
    """

    def __init__(
        self,
        ops: Ops,
        variables: Iterable[Variable[Any]],
        learning_rate: Rate,
        *,
        momentum: float = 0.0,
    ) -> None:
        super().__init__(ops, variables, learning_rate)
        self._require_within("momentum", momentum, 1)
        self._momentum = momentum
        self._velocities = self._slots(ops, "velocity") if momentum else []

    def _updates(
        self, ops: Ops, gradients: Sequence[Tensor], rate: float | Tensor
    ) -> list[Operation]:
        scalars = _in_each_dtype(ops, gradients, rate, self._momentum)
        updates: list[Operation] = []
        for index, (variable, g) in enumerate(
            zip(self.variables, gradients, strict=True)
        ):
            train, (lr, momentum) = _beside(ops, variable).train, scalars[g.dtype]
            if self._velocities:
                handles = variable.handle, self._velocities[index].handle
                updates.append(
                    train.resource_apply_keras_momentum(*handles, lr, g, momentum)
                )
            else:
                updates.append(
                    train.resource_apply_gradient_descent(variable.handle, lr, g)
                )
        return updates


class Adam(_Optimizer):
    """Adam, as Keras computes it.

    Args:
        ops: Where to make its state: beside the variables, outside any function.
        variables: What to train.
        learning_rate: A number, or a scalar operand or variable for one that changes.
        beta_1: How slowly the mean of the gradients forgets.
        beta_2: How slowly the mean of their squares forgets.
        epsilon: Added to the root of the latter, before dividing by it.
    """

    def __init__(
        self,
        ops: Ops,
        variables: Iterable[Variable[Any]],
        learning_rate: Rate = 1e-3,
        *,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        epsilon: float = 1e-7,
    ) -> None:
        super().__init__(ops, variables, learning_rate)
        self._require_within("beta_1", beta_1, 1)
        self._require_within("beta_2", beta_2, 1)
        self._require_within("epsilon", epsilon, float("inf"))
        for variable in self.variables:
            if variable.dtype not in (ow.Float32, ow.Float64):
                problem = f"its means need Float32 or Float64, but got {variable!r}"
                raise self._error("variables", problem)
        self._betas, self._epsilon = (beta_1, beta_2), epsilon
        beside = _beside(ops.with_sub_scope("Adam"), self.variables[0])
        self._steps = beside.variable(0, ow.Int64, name="steps")
        self.state = (self._steps,)
        self._means, self._squares = self._slots(ops, "m"), self._slots(ops, "v")

    def _updates(
        self, ops: Ops, gradients: Sequence[Tensor], rate: float | Tensor
    ) -> list[Operation]:
        counter = _beside(ops, self._steps)
        counted = counter.assign_add_variable_op(
            self._steps.handle, ops.constant(1, ow.Int64)
        )
        steps = counter.with_control_dependencies(counted).read_variable_op(
            self._steps.handle, ow.Int64
        )
        powers = [
            ops.math.pow(beta, cast(ops, steps, ow.Float64)) for beta in self._betas
        ]
        scalars = _in_each_dtype(
            ops, gradients, *powers, rate, *self._betas, self._epsilon
        )
        updates: list[Operation] = []
        for variable, m, v, g in zip(
            self.variables, self._means, self._squares, gradients, strict=True
        ):
            apply: Any = _beside(ops, variable).train.resource_apply_adam
            updates.append(
                apply(variable.handle, m.handle, v.handle, *scalars[g.dtype], g)
            )
        return updates


def _beside(ops: Ops, variable: Variable[Any]) -> Ops:
    return ops.with_device(variable.handle.op.device)


def _in_each_dtype(
    ops: Ops, gradients: Sequence[Tensor], *scalars: float | Tensor
) -> dict[object, list[Tensor]]:
    return {
        dtype: [
            cast(ops, x, dtype) if isinstance(x, Operand) else ops.constant(x, dtype)
            for x in scalars
        ]
        for dtype in dict.fromkeys(g.dtype for g in gradients)
    }

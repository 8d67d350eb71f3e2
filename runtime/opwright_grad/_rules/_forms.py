"""The forms that many rules share, so that each states only its mathematics."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

from opwright import Int64
from opwright_grad._registry import Gradient, NoFormula, gradient_of
from opwright_grad._tensors import Tensor, conj, positions, shape_of, sum_to
from opwright_tf import Ops

Partial = Callable[[Ops, Tensor, Tensor, Tensor, Tensor], Tensor]


def slope(op_name: str, derivative: Callable[[Ops, Tensor, Tensor], Tensor]) -> None:
    """The rule of an elementwise `y = f(x)`, from `derivative(ops, x, y)`."""

    @gradient_of(op_name)
    def _(ops: Ops, op: Any, g: Tensor) -> Gradient:
        (x,) = vars(op.op.inputs).values()
        return ops.math.mul(g, conj(ops, derivative(ops, x, op.op.outputs[0])))


def partials(op_name: str, for_x: Partial, for_y: Partial) -> None:
    """The rule of a broadcasting `z = f(x, y)`, from two of `(ops, g, x, y, z)`."""

    @gradient_of(op_name)
    def _(ops: Ops, op: Any, g: Tensor) -> Gradient:
        x, y = vars(op.op.inputs).values()
        (z,) = op.op.outputs
        return (
            lambda: sum_to(ops, for_x(ops, g, x, y, z), x, y),
            lambda: sum_to(ops, for_y(ops, g, x, y, z), y, x),
        )


def no_formula(reason: str) -> Callable[..., NoReturn]:
    """Stands for a gradient that we cannot give. It is an error only if it is needed."""
    return partial(_refuse, reason)


def _refuse(reason: str, *arguments: object) -> NoReturn:
    raise NoFormula(reason)


def moved_back(
    ops: Ops, g: Tensor, x: Tensor, move: Callable[[Tensor], Tensor]
) -> Tensor:
    """The gradient of an op that only copies elements of `x`, and pads with zeros.

    Args:
        move: Applies the op. Given each element's number, it shows where each went.
    """
    shape = shape_of(ops, x, Int64)
    sources = move(positions(ops, shape) + 1) - 1
    sums = ops.math.unsorted_segment_sum(g, sources, ops.prod(shape, 0))
    return ops.reshape(sums, shape)


def gathered_back(
    ops: Ops, g: Tensor, x: Tensor, indices: Tensor, axis: Tensor, batch_dims: int
) -> Tensor:
    """The gradient of `gather(x, indices, axis, batch_dims)`."""
    shape = shape_of(ops, x, Int64)
    axis = axis % ops.size(shape, out_type=axis.dtype)
    leading = shape[: axis + 1]
    sources = ops.gather(positions(ops, leading), indices, axis, batch_dims=batch_dims)
    sums = ops.math.unsorted_segment_sum(g, sources, ops.prod(leading, 0))
    return ops.reshape(sums, shape)


def last_writes(ops: Ops, indices: Tensor, count: Tensor) -> Tensor:
    """A vector of indices below `count`, with -1 for each that a later one repeats."""
    turns = positions(ops, ops.shape(indices))
    last = ops.math.unsorted_segment_max(turns, indices, count)
    return ops.select(ops.math.equal(ops.gather(last, indices, 0), turns), indices, -1)

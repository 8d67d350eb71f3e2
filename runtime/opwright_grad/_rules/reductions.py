"""Reductions over axes, running totals, and reductions over segments."""

from __future__ import annotations

from functools import partial
from math import inf, prod
from typing import Any

from opwright import Int32, Int64
from opwright_grad._registry import Gradient, gradient_of
from opwright_grad._tensors import (
    Tensor,
    cast,
    conj,
    count_to,
    dims,
    known_rank,
    known_value,
    rank_of,
    reshape_like,
    rows_or_zeros,
    settings,
    shape_of,
    size_of,
)
from opwright_tf import Ops, core, math


def kept_shape(ops: Ops, shape: Tensor, axes: Tensor) -> Tensor:
    """A shape with 1 at these axes."""
    rank = ops.size(shape)
    axes = ops.reshape(cast(ops, axes, Int32), [-1, 1]) % rank
    is_reduced = ops.any(ops.math.equal(axes, count_to(ops, rank)), 0)
    return ops.select(is_reduced, 1, shape)


def _known_axes(op: Any) -> list[int] | None:
    axes, rank = known_value(op.inputs.axis), known_rank(op.inputs.input)
    if axes is None or rank is None:
        return None
    return sorted({axis % max(rank, 1) for axis in axes})


def with_axes(ops: Ops, op: Any, reduced: Tensor) -> Tensor:
    """Something shaped like a reduction's result, ready to broadcast to its input."""
    if op.attrs.keep_dims:
        return reduced
    axes = _known_axes(op)
    if axes is None:
        shape = shape_of(ops, op.inputs.input)
        return ops.reshape(reduced, kept_shape(ops, shape, op.inputs.axis))
    # Broadcasting puts back the leading axes.
    leading = sum(axis == index for index, axis in enumerate(axes))
    for axis in axes[leading:]:
        reduced = ops.expand_dims(reduced, axis - leading)
    return reduced


def _spread(ops: Ops, op: Any, g: Tensor) -> Tensor:
    return ops.broadcast_to(with_axes(ops, op, g), shape_of(ops, op.inputs.input))


@gradient_of("Sum")
def _(ops: Ops, op: core.Sum[Any], g: Tensor) -> Gradient:
    return _spread(ops, op, g), None


@gradient_of("Mean")
def _(ops: Ops, op: math.Mean[Any], g: Tensor) -> Gradient:
    x, axes = op.inputs.input, _known_axes(op)
    sizes: list[Any] = [None] if axes is None else [(dims(x) or ())[a] for a in axes]
    if None not in sizes:
        return _spread(ops, op, g / float(max(prod(sizes), 1))), None
    reduced = ops.reshape(cast(ops, op.inputs.axis, Int32), [-1]) % rank_of(ops, x)
    count = ops.prod(ops.gather(shape_of(ops, x, Int64), reduced, 0), 0)
    return _spread(ops, op, g / cast(ops, count, g.dtype)), None


@gradient_of("Max", "Min")
def _(ops: Ops, op: core.Max[Any], g: Tensor) -> Gradient:
    x = op.inputs.input
    winners = cast(ops, ops.math.equal(x, with_axes(ops, op, op.output)), g.dtype)
    ties = ops.sum(winners, op.inputs.axis, keep_dims=True)
    return with_axes(ops, op, g) / ties * winners, None


@gradient_of("Prod")
def _(ops: Ops, op: core.Prod[Any], g: Tensor) -> Gradient:
    # The product of the others, from both sides: dividing would fail at a zero.
    x = op.inputs.input
    shape, rank = shape_of(ops, x, Int64), rank_of(ops, x)
    reduced = ops.reshape(cast(ops, op.inputs.axis, Int32), [-1]) % rank
    kept = ops.set_diff1d(count_to(ops, rank), reduced).out
    order = ops.concat([reduced, kept], 0)
    sizes = [ops.prod(ops.gather(shape, axes, 0), 0) for axes in (reduced, kept)]
    table = ops.reshape(ops.linalg.transpose(x, order), ops.stack(sizes))
    before = ops.math.cumprod(table, 0, exclusive=True)
    after = ops.math.cumprod(table, 0, exclusive=True, reverse=True)
    others = ops.reshape(before * after, ops.gather(shape, order, 0))
    others = ops.linalg.transpose(others, ops.math.invert_permutation(order))
    return reshape_like(ops, with_axes(ops, op, g) * conj(ops, others), x), None


def _sum_back(ops: Ops, op: Any, g: Tensor) -> Tensor:
    """For each element, the sum of `g` over the running results that hold it."""
    exclusive, reverse = op.attrs.exclusive, not op.attrs.reverse
    return ops.math.cumsum(g, op.inputs.axis, exclusive=exclusive, reverse=reverse)


@gradient_of("Cumsum")
def _(ops: Ops, op: math.Cumsum[Any], g: Tensor) -> Gradient:
    return _sum_back(ops, op, g), None


@gradient_of("Cumprod")
def _(ops: Ops, op: math.Cumprod[Any], g: Tensor) -> Gradient:
    x, axis = conj(ops, op.inputs.x), op.inputs.axis
    back, is_zero = partial(_sum_back, ops, op), ops.math.equal(x, 0)
    # Dividing fails at a zero, so there the zeros are kept out of the products.
    products = g * ops.math.cumprod(ops.select(is_zero, 1, x), axis, **settings(op))
    count = ops.math.cumsum(cast(ops, is_zero, Int32), axis, **settings(op))
    alone, paired = (ops.select(ops.math.equal(count, n), products, 0) for n in (1, 2))
    # A second zero makes it 0, but has a part in the second derivative.
    both = ops.math.cumsum(ops.select(is_zero, x, 0), axis, **settings(op))
    at_zeros = back(alone + paired * both) - back(paired) * x
    divided = ops.math.div_no_nan(back(g * conj(ops, op.out)), x)
    return ops.select(is_zero, at_zeros, divided), None


@gradient_of("CumulativeLogsumexp")
def _(ops: Ops, op: math.CumulativeLogsumexp[Any], g: Tensor) -> Gradient:
    def positive_part(g: Tensor) -> Tensor:
        # The sum of g * exp(x - y), in logarithms so that nothing overflows.
        logs = ops.math.log(ops.select(g > 0, g, 1)) - op.out
        sums = ops.math.cumulative_logsumexp(
            ops.select(g > 0, logs, -inf),
            op.inputs.axis,
            exclusive=op.attrs.exclusive,
            reverse=not op.attrs.reverse,
        )
        return ops.math.exp(sums + op.inputs.x)

    return positive_part(g) - positive_part(-g), None


def _segment_sums(ops: Ops, op: Any, x: Tensor) -> Tensor:
    count = size_of(ops, op.output, 0)
    return ops.math.unsorted_segment_sum(x, op.inputs.segment_ids, count)


def _for_data(op: Any, gradient: Tensor) -> Gradient:
    return gradient, *[None] * (len(vars(op.inputs)) - 1)


@gradient_of("SegmentSum", "UnsortedSegmentSum")
def _(ops: Ops, op: math.SegmentSumV1[Any], g: Tensor) -> Gradient:
    return _for_data(op, rows_or_zeros(ops, g, op.inputs.segment_ids))


@gradient_of("SegmentMean")
def _(ops: Ops, op: math.SegmentMean[Any], g: Tensor) -> Gradient:
    counts = _segment_sums(ops, op, ops.ones_like(op.inputs.data))
    return ops.gather(ops.math.div_no_nan(g, counts), op.inputs.segment_ids, 0), None


@gradient_of("SegmentMax", "UnsortedSegmentMax")
@gradient_of("SegmentMin", "UnsortedSegmentMin")
def _(ops: Ops, op: math.SegmentMaxV1[Any], g: Tensor) -> Gradient:
    ids = op.inputs.segment_ids
    is_winner = ops.math.equal(op.inputs.data, rows_or_zeros(ops, op.output, ids))
    winners = cast(ops, is_winner, g.dtype)
    shares = ops.math.div_no_nan(g, _segment_sums(ops, op, winners))
    return _for_data(op, rows_or_zeros(ops, shares, ids) * winners)


@gradient_of("SegmentProd", "UnsortedSegmentProd")
def _(ops: Ops, op: math.SegmentProdV1[Any], g: Tensor) -> Gradient:
    x, ids = conj(ops, op.inputs.data), op.inputs.segment_ids
    is_zero = ops.math.equal(x, 0)
    nonzero, zeros = ops.select(is_zero, 1, x), cast(ops, is_zero, Int32)
    products = ops.math.unsorted_segment_prod(nonzero, ids, size_of(ops, op.output, 0))
    shares = rows_or_zeros(ops, g * products, ids) / nonzero
    count, other = (
        rows_or_zeros(ops, _segment_sums(ops, op, terms), ids) - terms
        for terms in (zeros, ops.select(is_zero, x, 0))
    )
    # Another zero makes it 0, but one alone has a part in the second derivative.
    rest = ops.select(count > 1, 0, ops.select(count > 0, other, 1))
    return _for_data(op, shares * rest)

"""Products and transposes of matrices and of tensors."""

from __future__ import annotations

from functools import partial
from typing import Any

from opwright_grad._registry import Gradient, gradient_of
from opwright_grad._tensors import (
    Tensor,
    cast,
    conj,
    known_rank,
    known_size,
    known_value,
    sum_to,
)
from opwright_tf import Ops, linalg, train, xla


def product(
    ops: Ops, x: Tensor, y: Tensor, adj_x: bool = False, adj_y: bool = False
) -> Tensor:
    """`x @ y`, with the conjugate transpose of either."""
    options = train.BatchMatMulV2.Options(adj_x=adj_x, adj_y=adj_y)
    return train.BatchMatMulV2.create(ops.scope, x, y, options)


def mat_mul_back(
    ops: Ops, g: Tensor, a: Tensor, b: Tensor, flip_a: bool, flip_b: bool
) -> Gradient:
    def times(x: Tensor, y: Tensor, flip_x: bool, flip_y: bool) -> Tensor:
        return ops.linalg.mat_mul(x, y, transpose_a=flip_x, transpose_b=flip_y)

    def for_a() -> Tensor:
        other = conj(ops, cast(ops, b, g.dtype))
        pair = (other, g, flip_b, True) if flip_a else (g, other, False, not flip_b)
        return cast(ops, times(*pair), a.dtype)

    def for_b() -> Tensor:
        other = conj(ops, cast(ops, a, g.dtype))
        pair = (g, other, True, flip_a) if flip_b else (other, g, not flip_a, False)
        return cast(ops, times(*pair), b.dtype)

    return for_a, for_b


@gradient_of("MatMul")
def _(ops: Ops, op: linalg.MatMul[Any], g: Tensor) -> Gradient:
    x, attrs = op.inputs, op.attrs
    return mat_mul_back(ops, g, x.a, x.b, attrs.transpose_a, attrs.transpose_b)


@gradient_of("BatchMatMul", "BatchMatMulV2", "BatchMatMulV3")
def _(ops: Ops, op: train.BatchMatMulV2[Any], g: Tensor) -> Gradient:
    x, y, adj_x, adj_y = op.inputs.x, op.inputs.y, op.attrs.adj_x, op.attrs.adj_y

    def for_x() -> Tensor:
        other = cast(ops, y, g.dtype)
        pair = (other, g, adj_y, True) if adj_x else (g, other, False, not adj_y)
        return cast(ops, sum_to(ops, product(ops, *pair), x, y, core=2), x.dtype)

    def for_y() -> Tensor:
        other, rows = cast(ops, x, g.dtype), g
        width, height = known_size(x, -1), known_size(op.output, -1)
        # One matrix for a whole batch, as in a dense layer: one product sums it all.
        is_shared = known_rank(y) == 2 and known_rank(x) != 2 and not adj_x
        if is_shared and width and height:
            other, rows = ops.reshape(other, [-1, width]), ops.reshape(g, [-1, height])
        pair = (rows, other, True, adj_x) if adj_y else (other, rows, not adj_x, False)
        result = product(ops, *pair)
        return cast(
            ops, sum_to(ops, result, y, x, core=2) if rows is g else result, y.dtype
        )

    return for_x, for_y


def _einsum_back(
    ops: Ops, g: Tensor, operands: tuple[Tensor, ...], equation: str, index: int
) -> Tensor:
    left, _, result = equation.replace(" ", "").partition("->")
    # Without an ellipsis in the result, those of the operands stand for no axes.
    dots = "..." if "..." in result else ""
    terms, others = left.replace("...", dots).split(","), list(operands)
    own, x = terms.pop(index), others.pop(index)
    labels = "".join(dict.fromkeys(own.replace("...", "")))
    given = ",".join([result, *terms])
    shared = "".join(label for label in labels if label in given)
    factors = [g, *(conj(ops, other) for other in others)]
    if shared == own.replace("...", "") and not (dots and others):
        return ops.linalg.einsum(factors, f"{given}->{own}")

    # First in a plain layout: the broadcast axes, and then each label once.
    plain = ("..." if "..." in own else "") + labels
    like = x if plain == own else ops.linalg.einsum([x], f"{own}->{plain}")
    gradient = ops.linalg.einsum(factors, f"{given}->{dots}{shared}")
    if shared != labels:
        spread = f"{dots}{shared},{plain}->{dots}{labels}"
        gradient = ops.linalg.einsum([gradient, ops.ones_like(like)], spread)
    if dots and others:
        gradient = sum_to(ops, gradient, like, core=len(labels))
    return (
        gradient if plain == own else ops.linalg.einsum([gradient], f"{plain}->{own}")
    )


@gradient_of("Einsum")
def _(ops: Ops, op: linalg.Einsum[Any], g: Tensor) -> Gradient:
    operands = tuple(op.inputs.inputs)
    back = partial(_einsum_back, ops, g, operands, str(op.attrs.equation))
    return [partial(back, index) for index in range(len(operands))]


@gradient_of("XlaEinsum")
def _(ops: Ops, op: xla.Einsum[Any], g: Tensor) -> Gradient:
    operands = op.inputs.a, op.inputs.b
    back = partial(_einsum_back, ops, g, operands, str(op.attrs.equation))
    return partial(back, 0), partial(back, 1)


@gradient_of("Cross")
def _(ops: Ops, op: linalg.Cross[Any], g: Tensor) -> Gradient:
    a, b = op.inputs.a, op.inputs.b
    return lambda: ops.linalg.cross(b, g), lambda: ops.linalg.cross(g, a)


def _inverse(ops: Ops, perm: Tensor) -> Tensor:
    known = known_value(perm)
    if known is None:
        return ops.math.invert_permutation(perm % ops.size(perm, out_type=perm.dtype))
    axes = [axis % len(known) for axis in known]
    return ops.constant([*map(axes.index, range(len(axes)))], perm.dtype)


@gradient_of("Transpose")
def _(ops: Ops, op: linalg.Transpose[Any], g: Tensor) -> Gradient:
    return ops.linalg.transpose(g, _inverse(ops, op.inputs.perm)), None


@gradient_of("ConjugateTranspose")
def _(ops: Ops, op: linalg.ConjugateTranspose[Any], g: Tensor) -> Gradient:
    return ops.linalg.conjugate_transpose(g, _inverse(ops, op.inputs.perm)), None

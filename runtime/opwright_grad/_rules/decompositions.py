"""Factorizations of matrices.

Eigenvectors and singular vectors are fixed only up to a phase, so their gradients hold
for a loss that does not depend on it.
"""

from __future__ import annotations

from typing import Any

from opwright_grad._registry import Gradient, NoFormula, gradient_of
from opwright_grad._rules.matrices import diagonal, diagonal_matrix
from opwright_grad._rules.products import product
from opwright_grad._tensors import (
    Tensor,
    adjoint,
    cast,
    conj,
    is_complex,
    known_size,
    real_part,
    size_of,
)
from opwright_tf import Ops, linalg


def _lower_half(ops: Ops, x: Tensor) -> Tensor:
    """The lower triangle, with half of the diagonal."""
    return ops.linalg.band_part(x, -1, 0) - diagonal_matrix(ops, diagonal(ops, x) / 2)


def _hermitian(ops: Ops, x: Tensor) -> Tensor:
    return x + adjoint(ops, x)


def _over_gaps(ops: Ops, x: Tensor, values: Tensor) -> Tensor:
    """`x[i, j] / (values[j] - values[i])`, and 0 where two values are equal."""
    return ops.math.div_no_nan(x, values[..., None, :] - values[..., None])


@gradient_of("Cholesky")
def _(ops: Ops, op: linalg.Cholesky[Any], g: Tensor) -> Gradient:
    def divide(x: Tensor) -> Tensor:
        return ops.linalg.triangular_solve(op.output, x, lower=True, adjoint=True)

    middle = _lower_half(ops, product(ops, op.output, g, adj_x=True))
    return _hermitian(ops, divide(adjoint(ops, divide(middle)))) / 2


@gradient_of("Qr")
def _(ops: Ops, op: linalg.Qr[Any], g_q: Tensor, g_r: Tensor) -> Gradient:
    a, q = op.inputs.input, op.q
    rows, columns = known_size(a, -2), known_size(a, -1)
    if op.attrs.full_matrices and (rows is None or columns is None or rows > columns):
        raise NoFormula("with `full_matrices`, a tall matrix's Q is not unique")
    # The columns past the square part of R are just `adjoint(q) @ a`.
    k = size_of(ops, op.r, -2)
    r, g_square, g_rest = op.r[..., :k], g_r[..., :k], g_r[..., k:]
    g_q = g_q + product(ops, a[..., k:], g_rest, adj_y=True)
    m = product(ops, r, g_square, adj_y=True) - product(ops, g_q, q, adj_x=True)
    scaled = g_q + q @ _hermitian(ops, _lower_half(ops, m))
    solved = ops.linalg.triangular_solve(r, adjoint(ops, scaled), lower=False)
    return ops.concat([adjoint(ops, solved), q @ g_rest], -1)


@gradient_of("SelfAdjointEigV2", takes_none=True)
def _(
    ops: Ops, op: linalg.SelfAdjointEig[Any], g_e: Tensor | None, g_v: Tensor | None
) -> Gradient:
    has_vectors = op.attrs.compute_v
    e, v = op if has_vectors else ops.linalg.self_adjoint_eig(op.inputs.input)
    middle = diagonal_matrix(ops, ops.zeros_like(e) if g_e is None else g_e)
    if has_vectors and g_v is not None:
        middle += _over_gaps(ops, product(ops, v, g_v, adj_x=True), e)
    # The kernel reads only the lower triangle.
    return _lower_half(ops, _hermitian(ops, product(ops, v @ middle, v, adj_y=True)))


@gradient_of("Eig", takes_none=True)
def _(
    ops: Ops, op: linalg.Eig[Any], g_e: Tensor | None, g_v: Tensor | None
) -> Gradient:
    a, has_vectors = op.inputs.input, op.attrs.compute_v
    e, v = op if has_vectors else ops.linalg.eig(a, op.e.dtype)
    middle = diagonal_matrix(ops, ops.zeros_like(e) if g_e is None else g_e)
    if has_vectors and g_v is not None:
        # Each vector keeps the length 1, so the part of its gradient along it drops out.
        along = real_part(ops, ops.sum(conj(ops, v) * g_v, -2, keep_dims=True))
        across = product(ops, v, g_v - v * along, adj_x=True)
        middle += _over_gaps(ops, across, conj(ops, e))
    solved = ops.linalg.solve(v, product(ops, middle, v, adj_y=True), adjoint=True)
    return cast(ops, solved, a.dtype)


@gradient_of("Svd", takes_none=True)
def _(
    ops: Ops,
    op: linalg.Svd[Any],
    g_s: Tensor | None,
    g_u: Tensor | None,
    g_v: Tensor | None,
) -> Gradient:
    a, attrs = op.inputs.input, op.attrs
    is_square = known_size(a, -1) is not None and known_size(a, -1) == known_size(a, -2)
    is_thin = attrs.compute_uv and (is_square or not attrs.full_matrices)
    s, u, v = op if is_thin else ops.linalg.svd(a)
    g_s = ops.zeros_like(s) if g_s is None else real_part(ops, g_s)
    if not attrs.compute_uv or (g_u is None and g_v is None):
        return product(ops, u * g_s[..., None, :], v, adj_y=True)
    if not is_thin:
        raise NoFormula(
            "with `full_matrices`, only a square matrix's vectors are unique"
        )
    g_u = ops.zeros_like(u) if g_u is None else g_u
    g_v = ops.zeros_like(v) if g_v is None else g_v
    row = s[..., None, :]
    j, k = product(ops, u, g_u, adj_x=True), product(ops, v, g_v, adj_x=True)
    turn_u, turn_v = j - adjoint(ops, j), k - adjoint(ops, k)
    if is_complex(a):
        g_s += ops.math.div_no_nan(diagonal(ops, turn_u - turn_v), 4 * s)
    turns = _over_gaps(ops, turn_u * row + s[..., None] * turn_v, s * s)
    left = u @ (turns + diagonal_matrix(ops, g_s)) + ops.math.div_no_nan(
        g_u - u @ j, row
    )
    right = ops.math.div_no_nan(g_v - v @ k, row)
    return product(ops, left, v, adj_y=True) + product(ops, u, right, adj_y=True)

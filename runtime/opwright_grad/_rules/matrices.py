"""Diagonals, norms, inverses and linear systems."""

from __future__ import annotations

from functools import partial
from typing import Any

from opwright import Float64
from opwright_grad._registry import Gradient, gradient_of
from opwright_grad._rules._forms import moved_back
from opwright_grad._rules.products import product
from opwright_grad._rules.reductions import with_axes
from opwright_grad._tensors import (
    Tensor,
    adjoint,
    cast,
    conj,
    imag,
    is_complex,
    known_size,
    real_part,
    settings,
    shape_of,
    size_of,
    sum_to,
    total,
    zeros_like,
)
from opwright_tf import Ops, linalg


def diagonal_matrix(ops: Ops, x: Tensor) -> Tensor:
    return linalg.MatrixDiagV1.create(ops.scope, x)


def diagonal(ops: Ops, x: Tensor) -> Tensor:
    return linalg.MatrixDiagPartV1.create(ops.scope, x)


def _identity(ops: Ops, size: Tensor, dtype: Any) -> Tensor:
    return diagonal_matrix(ops, ops.ones(size[None], dtype))


@gradient_of("EuclideanNorm")
def _(ops: Ops, op: linalg.EuclideanNorm[Any], g: Tensor) -> Gradient:
    # As with `abs`, the gradient at 0 is 0.
    per_length = ops.math.div_no_nan(real_part(ops, g), op.output)
    return with_axes(ops, op, per_length) * op.inputs.input, None


@gradient_of("Diag")
def _(ops: Ops, op: linalg.TensorDiag[Any], g: Tensor) -> Gradient:
    return ops.linalg.tensor_diag_part(g)


@gradient_of("DiagPart")
def _(ops: Ops, op: linalg.TensorDiagPart[Any], g: Tensor) -> Gradient:
    return ops.linalg.tensor_diag(g)


@gradient_of("MatrixBandPart")
def _(ops: Ops, op: linalg.BandPart[Any], g: Tensor) -> Gradient:
    return ops.linalg.band_part(g, op.inputs.num_lower, op.inputs.num_upper), None, None


@gradient_of("MatrixDiag")
def _(ops: Ops, op: linalg.MatrixDiagV1[Any], g: Tensor) -> Gradient:
    return diagonal(ops, g)


@gradient_of("MatrixDiagPart")
def _(ops: Ops, op: linalg.MatrixDiagPartV1[Any], g: Tensor) -> Gradient:
    return ops.linalg.matrix_set_diag(zeros_like(ops, op.inputs.input), g, 0)


@gradient_of("MatrixSetDiag")
def _(ops: Ops, op: linalg.MatrixSetDiagV1[Any], g: Tensor) -> Gradient:
    taken = diagonal(ops, g)
    return ops.linalg.matrix_set_diag(g, ops.zeros_like(taken), 0), taken


def _alignment(op: Any) -> dict[str, Any]:
    # The versions without this attr pack every diagonal to the left.
    return {"align": "LEFT_LEFT", **settings(op)}


@gradient_of("MatrixDiagV2", "MatrixDiagV3")
def _(ops: Ops, op: linalg.MatrixDiagV3[Any], g: Tensor) -> Gradient:
    k, align = op.inputs.k, _alignment(op)
    taken = ops.linalg.matrix_diag_part_v3(g, k, 0, **align)

    return taken, None, None, None, lambda: total(ops, g) - total(ops, taken)


@gradient_of("MatrixDiagPartV2", "MatrixDiagPartV3")
def _(ops: Ops, op: linalg.MatrixDiagPartV3[Any], g: Tensor) -> Gradient:
    x = op.inputs.input

    def take(matrices: Tensor, padding: int = 0) -> Tensor:
        k = op.inputs.k
        return ops.linalg.matrix_diag_part_v3(matrices, k, padding, **_alignment(op))

    # TensorFlow refuses to set several diagonals of a matrix whose sizes it lacks.
    return (
        lambda: moved_back(ops, g, x, take),
        None,
        lambda: total(ops, g * take(zeros_like(ops, x), padding=1)),
    )


@gradient_of("MatrixSetDiagV2", "MatrixSetDiagV3")
def _(ops: Ops, op: linalg.MatrixSetDiag[Any], g: Tensor) -> Gradient:
    k, align = op.inputs.k, _alignment(op)
    taken = ops.linalg.matrix_diag_part_v3(g, k, 0, **align)
    return ops.linalg.matrix_set_diag(g, ops.zeros_like(taken), k, **align), taken, None


@gradient_of("MatrixInverse")
def _(ops: Ops, op: linalg.Inv[Any], g: Tensor) -> Gradient:
    y, flip = op.output, op.attrs.adjoint
    return -product(ops, y, product(ops, g, y, flip, not flip), adj_x=not flip)


def _of_log_determinant(ops: Ops, g: Tensor, matrix: Tensor) -> Tensor:
    return g[..., None, None] * ops.linalg.inv(matrix, adjoint=True)


@gradient_of("MatrixDeterminant")
def _(ops: Ops, op: linalg.Det[Any], g: Tensor) -> Gradient:
    return _of_log_determinant(ops, g * conj(ops, op.output), op.inputs.input)


@gradient_of("LogMatrixDeterminant")
def _(
    ops: Ops, op: linalg.LogMatrixDeterminant[Any], g_sign: Tensor, g: Tensor
) -> Gradient:
    if is_complex(g):
        # The sign is exp(i * the imaginary part of the logarithm).
        turn = imag(ops, g_sign * conj(ops, op.sign))
        g = real_part(ops, g) + 1j * cast(ops, turn, g.dtype)
    return _of_log_determinant(ops, g, op.inputs.input)


def _of_system(ops: Ops, op: Any, g_rhs: Tensor) -> Tensor:
    """The gradient of a solved system's matrix, from that of its right-hand side."""
    x, y = (op.output, g_rhs) if op.attrs.adjoint else (g_rhs, op.output)
    return -product(ops, x, y, adj_y=True)


@gradient_of("MatrixSolve")
def _(ops: Ops, op: linalg.Solve[Any], g: Tensor) -> Gradient:
    g_rhs = ops.linalg.solve(op.inputs.matrix, g, adjoint=not op.attrs.adjoint)
    return partial(_of_system, ops, op, g_rhs), g_rhs


@gradient_of("MatrixTriangularSolve")
def _(ops: Ops, op: linalg.TriangularSolve[Any], g: Tensor) -> Gradient:
    matrix, rhs, lower = op.inputs.matrix, op.inputs.rhs, op.attrs.lower
    g_rhs = ops.linalg.triangular_solve(
        matrix, g, lower=lower, adjoint=not op.attrs.adjoint
    )

    def for_matrix() -> Tensor:
        below, above = (-1, 0) if lower else (0, -1)
        triangle = ops.linalg.band_part(_of_system(ops, op, g_rhs), below, above)
        return sum_to(ops, triangle, matrix, rhs, core=2)

    return for_matrix, lambda: sum_to(ops, g_rhs, rhs, matrix, core=2)


@gradient_of("BandedTriangularSolve")
def _(ops: Ops, op: linalg.BandedTriangularSolve[Any], g: Tensor) -> Gradient:
    bands, rhs, lower = op.inputs.matrix, op.inputs.rhs, op.attrs.lower
    g_rhs = ops.linalg.banded_triangular_solve(
        bands, g, lower=lower, adjoint=not op.attrs.adjoint
    )

    def for_bands() -> Tensor:
        reach = size_of(ops, bands, -2) - 1
        k = ops.stack([-reach, 0] if lower else [0, reach])
        full = _of_system(ops, op, g_rhs)
        taken = ops.linalg.matrix_diag_part_v3(full, k, 0, align="LEFT_RIGHT")
        # A single diagonal comes without an axis of its own.
        shape = ops.concat([ops.shape(full)[:-2], shape_of(ops, bands)[-2:]], 0)
        return sum_to(ops, ops.reshape(taken, shape), bands, rhs, core=2)

    return for_bands, lambda: sum_to(ops, g_rhs, rhs, bands, core=2)


@gradient_of("MatrixSolveLs")
def _(ops: Ops, op: linalg.MatrixSolveLs[Any], g: Tensor) -> Gradient:
    a, b, x = op.inputs.matrix, op.inputs.rhs, op.output
    # The slow method ignores the regularizer.
    weight = 1 if op.attrs.fast else 0
    ridge = cast(ops, op.inputs.l2_regularizer * weight, a.dtype)

    def solve(ops: Ops, gram: Tensor, rhs: Tensor) -> Tensor:
        identity = _identity(ops, size_of(ops, gram, -1), a.dtype)
        return ops.linalg.solve(gram + ridge * identity, rhs)

    def tall(ops: Ops) -> tuple[Tensor, Tensor, Tensor]:
        z = solve(ops, product(ops, a, a, adj_x=True), g)
        return (
            product(ops, b - a @ x, z, adj_y=True),
            a @ z,
            total(ops, conj(ops, z) * x),
        )

    def wide(ops: Ops) -> tuple[Tensor, Tensor, Tensor]:
        gram = product(ops, a, a, adj_y=True)
        w, g_b = solve(ops, gram, b), solve(ops, gram, a @ g)
        rest = g - product(ops, a, g_b, adj_x=True)
        return product(ops, w, rest, adj_y=True), g_b, total(ops, conj(ops, g_b) * w)

    rows, columns = known_size(a, -2), known_size(a, -1)
    if rows is None or columns is None:
        is_tall = size_of(ops, a, -2) >= size_of(ops, a, -1)
        residual, g_b, shrinkage = ops.cond(is_tall, tall, wide)
    else:
        residual, g_b, shrinkage = tall(ops) if rows >= columns else wide(ops)
    g_a = residual - product(ops, g_b, x, adj_y=True)
    return g_a, g_b, cast(ops, shrinkage, Float64) * -weight


@gradient_of("MatrixSquareRoot")
def _(ops: Ops, op: linalg.Sqrtm[Any], g: Tensor) -> Gradient:
    # From R dR + dR R = dA: solves H X + X H = g, for H the adjoint of the root R.
    h, size, shape = adjoint(ops, op.output), size_of(ops, op.output, -1), ops.shape(g)
    identity = _identity(ops, size, g.dtype)
    left = ops.linalg.einsum([h, identity], "...ik,jl->...ijkl")
    right = ops.linalg.einsum([h, identity], "...lj,ik->...ijkl")
    system = ops.reshape(left + right, ops.stack([-1, size * size, size * size]))
    column = ops.reshape(g, ops.stack([-1, size * size, 1]))
    return ops.reshape(ops.linalg.solve(system, column), shape)


def _adjoint_bands(
    ops: Ops, upper: Tensor, main: Tensor, lower: Tensor
) -> list[Tensor]:
    # What rolls round lands on the ends, which the kernels ignore.
    bands = ops.roll(lower, -1, -1), main, ops.roll(upper, 1, -1)
    return [conj(ops, band) for band in bands]


def _bands_of_product(ops: Ops, g: Tensor, x: Tensor) -> list[Tensor]:
    """The three diagonals of `g @ adjoint(x)`, each as a row."""
    x = conj(ops, x)
    edge = ops.zeros_like(x[..., :1, :])
    above = ops.concat([x[..., 1:, :], edge], -2)
    below = ops.concat([edge, x[..., :-1, :]], -2)
    return [ops.sum(g * rows, -1)[..., None, :] for rows in (above, x, below)]


@gradient_of("TridiagonalMatMul")
def _(ops: Ops, op: linalg.TridiagonalMatMul[Any], g: Tensor) -> Gradient:
    x = op.inputs
    upper, main, lower = _adjoint_bands(ops, x.superdiag, x.maindiag, x.subdiag)
    g_rhs = ops.linalg.tridiagonal_mat_mul(upper, main, lower, g)
    return *_bands_of_product(ops, g, x.rhs), g_rhs


@gradient_of("TridiagonalSolve")
def _(ops: Ops, op: linalg.TridiagonalSolve[Any], g: Tensor) -> Gradient:
    bands = _adjoint_bands(ops, *ops.split(-2, op.inputs.diagonals, 3))
    g_rhs = ops.linalg.tridiagonal_solve(ops.concat(bands, -2), g, **settings(op))
    return lambda: -ops.concat(_bands_of_product(ops, g_rhs, op.output), -2), g_rhs

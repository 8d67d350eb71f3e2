"""Arithmetic, elementary functions and conversions, element by element."""

from __future__ import annotations

from math import pi, sqrt
from typing import Any

from opwright_grad._registry import Gradient, gradient_of
from opwright_grad._rules._forms import no_formula, partials, slope
from opwright_grad._tensors import (
    Tensor,
    cast,
    conj,
    imag,
    is_complex,
    real,
    real_part,
    sum_to,
    zeros_like,
)
from opwright_tf import Ops, dtypes, math

slope("Abs", lambda ops, x, y: ops.math.sign(x))
slope("Square", lambda ops, x, y: ops.math.mul(x, 2))
slope("Exp", lambda ops, x, y: y)
slope("Expm1", lambda ops, x, y: ops.math.exp(x))
slope("Log", lambda ops, x, y: ops.math.reciprocal(x))
slope("Log1p", lambda ops, x, y: ops.math.reciprocal(1 + x))
slope("Softplus", lambda ops, x, y: ops.math.sigmoid(x))

slope("Sin", lambda ops, x, y: ops.math.cos(x))
slope("Cos", lambda ops, x, y: -ops.math.sin(x))
slope("Tan", lambda ops, x, y: 1 + y * y)
slope("Sinh", lambda ops, x, y: ops.math.cosh(x))
slope("Cosh", lambda ops, x, y: ops.math.sinh(x))
slope("Asin", lambda ops, x, y: ops.math.rsqrt(1 - x * x))
slope("Acos", lambda ops, x, y: -ops.math.rsqrt(1 - x * x))
slope("Atan", lambda ops, x, y: 1 / (1 + x * x))
slope("Asinh", lambda ops, x, y: 1 / ops.math.cosh(y))
slope("Acosh", lambda ops, x, y: 1 / ops.math.sinh(y))
slope("Atanh", lambda ops, x, y: 1 / (1 - x * x))

slope("Erf", lambda ops, x, y: 2 / sqrt(pi) * ops.math.exp(-x * x))
slope("Erfc", lambda ops, x, y: -2 / sqrt(pi) * ops.math.exp(-x * x))
slope("Erfinv", lambda ops, x, y: sqrt(pi) / 2 * ops.math.exp(y * y))
slope("Ndtri", lambda ops, x, y: sqrt(2 * pi) * ops.math.exp(y * y / 2))
slope("Lgamma", lambda ops, x, y: ops.math.digamma(x))
slope("Digamma", lambda ops, x, y: ops.math.polygamma(1, x))


def over(ops: Ops, y: Tensor, x: Tensor, limit: float | Tensor) -> Tensor:
    """`y / x`, and its limit where `x` is 0."""
    return ops.select(ops.math.equal(x, 0), limit, ops.math.div_no_nan(y, x))


slope("BesselI0", lambda ops, x, y: ops.math.bessel_i1(x))
slope("BesselI1", lambda ops, x, y: ops.math.bessel_i0(x) - over(ops, y, x, 0.5))
slope("BesselI0e", lambda ops, x, y: ops.math.bessel_i1e(x) - ops.math.sign(x) * y)
slope(
    "BesselI1e",
    lambda ops, x, y: ops.math.bessel_i0e(x)
    - ops.math.sign(x) * y
    - over(ops, y, x, 0.5),
)


@gradient_of("Neg")
def _(ops: Ops, op: math.Neg[Any], g: Tensor) -> Gradient:
    return ops.math.neg(g)


@gradient_of("AddN")
def _(ops: Ops, op: math.AddN[Any], g: Tensor) -> Gradient:
    return [g] * len(op.inputs.inputs)


def _sigmoid_back(ops: Ops, x: Tensor, g: Tensor) -> Tensor:
    """`g` times the sigmoid's slope at a real `x`.

    That is `sigmoid(x) * sigmoid(-x)`. Far out, `1 - sigmoid(x)` would round to 0.
    `softplus_grad` multiplies by a sigmoid in one kernel.
    """
    return ops.math.softplus_grad(ops.math.softplus_grad(g, x), -x)


# These have kernels that take the result. Those of the first two do not conjugate it.
@gradient_of("Tanh")
def _(ops: Ops, op: math.Tanh[Any], g: Tensor) -> Gradient:
    if is_complex(g):
        return ops.math.tanh_grad(conj(ops, op.y), g)
    return _sigmoid_back(ops, ops.math.mul(op.inputs.x, 2), g) * 4


@gradient_of("Sigmoid")
def _(ops: Ops, op: math.Sigmoid[Any], g: Tensor) -> Gradient:
    if is_complex(g):
        return ops.math.sigmoid_grad(conj(ops, op.y), g)
    return _sigmoid_back(ops, op.inputs.x, g)


@gradient_of("Sqrt")
def _(ops: Ops, op: math.Sqrt[Any], g: Tensor) -> Gradient:
    return ops.math.sqrt_grad(op.y, g)


@gradient_of("Rsqrt")
def _(ops: Ops, op: math.Rsqrt[Any], g: Tensor) -> Gradient:
    return ops.math.rsqrt_grad(op.y, g)


@gradient_of("Reciprocal", "Inv")
def _(ops: Ops, op: math.Reciprocal[Any], g: Tensor) -> Gradient:
    return ops.math.reciprocal_grad(op.y, g)


partials(
    "TanhGrad",
    lambda ops, g, y, dy, z: g * conj(ops, -2 * dy * y),
    lambda ops, g, y, dy, z: ops.math.tanh_grad(conj(ops, y), g),
)
partials(
    "SigmoidGrad",
    lambda ops, g, y, dy, z: g * conj(ops, dy * (1 - 2 * y)),
    lambda ops, g, y, dy, z: ops.math.sigmoid_grad(conj(ops, y), g),
)
partials(
    "SqrtGrad",
    lambda ops, g, y, dy, z: -conj(ops, g / y) * z,
    lambda ops, g, y, dy, z: ops.math.sqrt_grad(conj(ops, y), g),
)
partials(
    "RsqrtGrad",
    lambda ops, g, y, dy, z: -1.5 * conj(ops, g * y * y) * dy,
    lambda ops, g, y, dy, z: ops.math.rsqrt_grad(conj(ops, y), g),
)
partials(
    "ReciprocalGrad",
    lambda ops, g, y, dy, z: -2 * conj(ops, g * y) * dy,
    lambda ops, g, y, dy, z: ops.math.reciprocal_grad(conj(ops, y), g),
)
partials(
    "SoftplusGrad",
    lambda ops, g, dy, x, z: ops.math.softplus_grad(g, x),
    lambda ops, g, dy, x, z: g * z * ops.math.sigmoid(-x),
)

for _sum in ("AddV2", "Add"):
    partials(_sum, lambda ops, g, x, y, z: g, lambda ops, g, x, y, z: g)
for _quotient in ("Div", "RealDiv"):
    partials(
        _quotient,
        lambda ops, g, x, y, z: g / conj(ops, y),
        lambda ops, g, x, y, z: -g * conj(ops, z / y),
    )
partials(
    "Mul",
    lambda ops, g, x, y, z: ops.math.mul(g, conj(ops, y)),
    lambda ops, g, x, y, z: ops.math.mul(g, conj(ops, x)),
)
partials(
    "MulNoNan",
    lambda ops, g, x, y, z: ops.math.mul_no_nan(g, conj(ops, y)),
    lambda ops, g, x, y, z: ops.math.mul_no_nan(conj(ops, x), g),
)
partials(
    "DivNoNan",
    lambda ops, g, x, y, z: ops.math.div_no_nan(g, conj(ops, y)),
    lambda ops, g, x, y, z: -g * conj(ops, ops.math.div_no_nan(z, y)),
)
partials("FloorMod", lambda ops, g, x, y, z: g, lambda ops, g, x, y, z: -g * (x // y))
partials(
    "NextAfter", lambda ops, g, x, y, z: g, lambda ops, g, x, y, z: zeros_like(ops, z)
)
# For complex numbers this op is |x - y|², which is real.
partials(
    "SquaredDifference",
    lambda ops, g, x, y, z: 2 * real_part(ops, g) * (x - y),
    lambda ops, g, x, y, z: -2 * real_part(ops, g) * (x - y),
)
# A tie goes to x.
partials(
    "Maximum",
    lambda ops, g, x, y, z: ops.select(x >= y, g, 0),
    lambda ops, g, x, y, z: ops.select(x >= y, 0, g),
)
partials(
    "Minimum",
    lambda ops, g, x, y, z: ops.select(x <= y, g, 0),
    lambda ops, g, x, y, z: ops.select(x <= y, 0, g),
)
partials(
    "Atan2",
    lambda ops, g, y, x, z: g * x / (x * x + y * y),
    lambda ops, g, y, x, z: -g * y / (x * x + y * y),
)


@gradient_of("Sub")
def _(ops: Ops, op: math.Sub[Any], g: Tensor) -> Gradient:
    x, y = op.inputs.x, op.inputs.y
    return lambda: sum_to(ops, g, x, y), lambda: -sum_to(ops, g, y, x)


def _log_or_zero(ops: Ops, x: Tensor) -> Tensor:
    has_log = ops.math.not_equal(x, 0) if is_complex(x) else x > 0
    return ops.math.log(ops.select(has_log, x, 1))


def _power_slope(ops: Ops, x: Tensor, y: Tensor) -> Tensor:
    # `0 ** -1` would make NaN of this slope, which is 0, and of every later derivative.
    is_constant = ops.math.equal(x, 0) & ops.math.equal(y, 0)
    return ops.math.mul_no_nan(x ** ops.select(is_constant, 0, y - 1), y)


partials(
    "Pow",
    lambda ops, g, x, y, z: g * conj(ops, _power_slope(ops, x, y)),
    lambda ops, g, x, y, z: g * conj(ops, z * _log_or_zero(ops, x)),
)


def _is_nonzero(ops: Ops, x: Tensor, y: Tensor) -> Tensor:
    return cast(ops, ops.math.not_equal(x, 0) | ops.math.not_equal(y, 0), x.dtype)


# These three are 0 where x is, whatever y may be.
partials(
    "Xdivy",
    lambda ops, g, x, y, z: g * conj(ops, ops.math.xdivy(_is_nonzero(ops, x, y), y)),
    lambda ops, g, x, y, z: -g * conj(ops, ops.math.xdivy(z, y)),
)
partials(
    "Xlogy",
    lambda ops, g, x, y, z: g * conj(ops, ops.math.log(y)),
    lambda ops, g, x, y, z: g * conj(ops, ops.math.xdivy(x, y)),
)
partials(
    "Xlog1py",
    lambda ops, g, x, y, z: g * conj(ops, ops.math.log1p(y)),
    lambda ops, g, x, y, z: g * conj(ops, ops.math.xdivy(x, 1 + y)),
)


def _gamma_density(ops: Ops, a: Tensor, x: Tensor) -> Tensor:
    return ops.math.exp(ops.math.xlogy(a - 1, x) - x - ops.math.lgamma(a))


partials(
    "Igamma",
    lambda ops, g, a, x, z: g * ops.math.igamma_grad_a(a, x),
    lambda ops, g, a, x, z: g * _gamma_density(ops, a, x),
)
partials(
    "Igammac",
    lambda ops, g, a, x, z: -g * ops.math.igamma_grad_a(a, x),
    lambda ops, g, a, x, z: -g * _gamma_density(ops, a, x),
)
partials(
    "Polygamma",
    no_formula("its order 'a' is a whole number"),
    lambda ops, g, a, x, z: g * ops.math.polygamma(a + 1, x),
)
partials(
    "Zeta",
    no_formula("no op computes its derivative in 'x'"),
    lambda ops, g, x, q, z: -g * x * ops.math.zeta(x + 1, q),
)


@gradient_of("Betainc")
def _(ops: Ops, op: math.Betainc[Any], g: Tensor) -> Gradient:
    a, b, x = op.inputs.a, op.inputs.b, op.inputs.x
    log_beta = ops.math.lgamma(a) + ops.math.lgamma(b) - ops.math.lgamma(a + b)
    log_density = ops.math.xlogy(a - 1, x) + ops.math.xlog1py(b - 1, -x) - log_beta
    unknown = no_formula("no op computes its derivative in 'a' or 'b'")
    return unknown, unknown, sum_to(ops, g * ops.math.exp(log_density), x, a, b)


@gradient_of("Cast", "Real")
def _(ops: Ops, op: dtypes.Cast[Any], g: Tensor) -> Gradient:
    (x,) = vars(op.inputs).values()
    return cast(ops, g, x.dtype)


@gradient_of("Imag")
def _(ops: Ops, op: math.Imag[Any], g: Tensor) -> Gradient:
    return 1j * cast(ops, g, op.inputs.input.dtype)


partials(
    "Complex",
    lambda ops, g, x, y, z: real(ops, g),
    lambda ops, g, x, y, z: imag(ops, g),
)


@gradient_of("Conj")
def _(ops: Ops, op: math.Conj[Any], g: Tensor) -> Gradient:
    return ops.math.conj(g)


@gradient_of("ComplexAbs")
def _(ops: Ops, op: math.ComplexAbs[Any], g: Tensor) -> Gradient:
    x = op.inputs.x
    return cast(ops, g, x.dtype) * ops.math.sign(x)


@gradient_of("Angle")
def _(ops: Ops, op: math.Angle[Any], g: Tensor) -> Gradient:
    x = op.inputs.input
    return 1j * cast(ops, g, x.dtype) / conj(ops, x)


@gradient_of("Sign")
def _(ops: Ops, op: math.Sign[Any], g: Tensor) -> Gradient:
    x = op.inputs.x
    if not is_complex(x):
        return zeros_like(ops, x)
    # x / |x| moves only along the unit circle.
    along = cast(ops, imag(ops, g * conj(ops, op.y)), x.dtype)
    return ops.math.div_no_nan(1j * along, conj(ops, x))

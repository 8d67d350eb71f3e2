"""Samples, as functions of their distribution's parameters at a fixed quantile."""

from __future__ import annotations

from functools import partial
from math import sqrt
from typing import Any

from opwright_grad._registry import Gradient, gradient_of
from opwright_grad._tensors import Tensor, sum_to
from opwright_tf import Ops, random


@gradient_of("RandomGamma", "StatelessRandomGammaV2", "StatelessRandomGammaV3")
def _(ops: Ops, op: random.RandomGamma[Any], g: Tensor) -> Gradient:
    alpha = op.inputs.alpha
    spread = g * ops.random.random_gamma_grad(alpha, op.output)
    return *[None] * (len(vars(op.inputs)) - 1), sum_to(ops, spread, alpha)


@gradient_of("StatelessParameterizedTruncatedNormal")
def _(
    ops: Ops, op: random.StatelessParameterizedTruncatedNormal[Any], g: Tensor
) -> Gradient:
    x = op.inputs
    low, z, high = (
        (v - x.means) / x.stddevs for v in (x.minvals, op.output, x.maxvals)
    )
    # Twice the mass beyond each, in the tail where it does not round to 1.
    side = ops.select(z > 0, ops.ones_like(z), -1) / sqrt(2)
    at_low, at_z, at_high = (ops.math.erfc(side * v) for v in (low, z, high))
    quantile = (at_z - at_low) / (at_high - at_low)
    g_low = g * (1 - quantile) * ops.math.exp((z * z - low * low) / 2)
    g_high = g * quantile * ops.math.exp((z * z - high * high) / 2)
    g_stddev = (
        g * z - ops.math.mul_no_nan(low, g_low) - ops.math.mul_no_nan(high, g_high)
    )
    spread = g - g_low - g_high, g_stddev, g_low, g_high
    pairs = zip(spread, (x.means, x.stddevs, x.minvals, x.maxvals), strict=True)
    return None, None, *(partial(sum_to, ops, *pair) for pair in pairs)

"""Fourier transforms. The adjoint of one is its inverse, times the number of points."""

from __future__ import annotations

from typing import Any

from opwright_grad._registry import Gradient, gradient_of
from opwright_grad._tensors import Tensor, cast, count_to, shape_of
from opwright_tf import Ops, signal


def _padded(ops: Ops, x: Tensor, shape: Tensor) -> Tensor:
    after = shape - ops.shape(x)
    return ops.pad(x, ops.stack([ops.zeros_like(after), after], axis=1), 0)


def _transforms(rank: int, fft: Any, ifft: Any, rfft: Any, irfft: Any) -> None:
    def points(ops: Ops, x: Tensor) -> Tensor:
        return cast(ops, ops.prod(ops.shape(x)[-rank:], 0), x.dtype)

    @gradient_of(fft)
    def _(ops: Ops, op: signal.Fft[Any], g: Tensor) -> Gradient:
        return ops.math.mul(points(ops, g), ifft.create(ops.scope, g))

    @gradient_of(ifft)
    def _(ops: Ops, op: signal.Ifft[Any], g: Tensor) -> Gradient:
        return ops.math.mul(1 / points(ops, g), fft.create(ops.scope, g))

    @gradient_of(rfft)
    def _(ops: Ops, op: signal.Rfft[Any], g: Tensor) -> Gradient:
        # It crops its input, transforms it, and drops half of the result.
        x = op.inputs.input
        full = _padded(
            ops, g, ops.concat([ops.shape(g)[:-rank], op.inputs.fft_length], 0)
        )
        back = cast(ops, points(ops, full) * ifft.create(ops.scope, full), x.dtype)
        return _padded(ops, back, shape_of(ops, x)), None

    @gradient_of(irfft)
    def _(ops: Ops, op: signal.Irfft[Any], g: Tensor) -> Gradient:
        x, lengths = op.inputs.input, op.inputs.fft_length
        spectrum = rfft.create(ops.scope, g / points(ops, g), lengths, Tcomplex=x.dtype)
        # A frequency counts twice, unless it is its own mirror image.
        frequencies = count_to(ops, lengths[-1] // 2 + 1)
        copies = ops.select(ops.math.equal(2 * frequencies % lengths[-1], 0), 1, 2)
        return (
            _padded(ops, spectrum * cast(ops, copies, x.dtype), shape_of(ops, x)),
            None,
        )


_transforms(1, signal.Fft, signal.Ifft, signal.Rfft, signal.Irfft)
_transforms(2, signal.Fft2d, signal.Ifft2d, signal.Rfft2d, signal.Irfft2d)
_transforms(3, signal.Fft3d, signal.Ifft3d, signal.Rfft3d, signal.Irfft3d)

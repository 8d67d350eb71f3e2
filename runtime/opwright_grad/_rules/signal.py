"""Fourier transforms. The adjoint of one is its inverse, times the number of points."""

from __future__ import annotations

from typing import Any

import opwright_tf
from opwright_grad._registry import Gradient, gradient_of
from opwright_grad._tensors import Tensor, cast, count_to, shape_of
from opwright_tf import Ops, signal


def _padded(ops: Ops, x: Tensor, shape: Tensor) -> Tensor:
    after = shape - ops.shape(x)
    return ops.pad(x, ops.stack([ops.zeros_like(after), after], axis=1), 0)


def _build(ops: Ops, op_name: str, *inputs: Tensor, **attrs: object) -> Tensor:
    op_class: Any = opwright_tf.op_class(op_name)
    result: Tensor = op_class.create(ops.scope, *inputs, **attrs)
    return result


def _transforms(rank: int, fft: str, ifft: str, rfft: str, irfft: str) -> None:
    def points(ops: Ops, x: Tensor) -> Tensor:
        return cast(ops, ops.prod(ops.shape(x)[-rank:], 0), x.dtype)

    @gradient_of(fft)
    def _(ops: Ops, op: signal.Fft[Any], g: Tensor) -> Gradient:
        return points(ops, g) * _build(ops, ifft, g)

    @gradient_of(ifft)
    def _(ops: Ops, op: signal.Ifft[Any], g: Tensor) -> Gradient:
        return _build(ops, fft, g) / points(ops, g)

    @gradient_of(rfft)
    def _(ops: Ops, op: signal.Rfft[Any], g: Tensor) -> Gradient:
        # It crops its input, transforms it, and drops half of the result.
        x = op.inputs.input
        full = _padded(
            ops, g, ops.concat([ops.shape(g)[:-rank], op.inputs.fft_length], 0)
        )
        back = cast(ops, points(ops, full) * _build(ops, ifft, full), x.dtype)
        return _padded(ops, back, shape_of(ops, x)), None

    @gradient_of(irfft)
    def _(ops: Ops, op: signal.Irfft[Any], g: Tensor) -> Gradient:
        x, lengths = op.inputs.input, op.inputs.fft_length
        spectrum = _build(ops, rfft, g / points(ops, g), lengths, Tcomplex=x.dtype)
        # A frequency counts twice, unless it is its own mirror image.
        frequencies = count_to(ops, lengths[-1] // 2 + 1)
        copies = ops.select(ops.math.equal(2 * frequencies % lengths[-1], 0), 1, 2)
        return (
            _padded(ops, spectrum * cast(ops, copies, x.dtype), shape_of(ops, x)),
            None,
        )


_transforms(1, "FFT", "IFFT", "RFFT", "IRFFT")
_transforms(2, "FFT2D", "IFFT2D", "RFFT2D", "IRFFT2D")
_transforms(3, "FFT3D", "IFFT3D", "RFFT3D", "IRFFT3D")

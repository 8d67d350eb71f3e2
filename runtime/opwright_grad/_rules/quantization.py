"""Simulated quantization. By convention the gradient passes straight through rounding."""

from __future__ import annotations

from typing import Any

from opwright_grad._registry import Gradient, gradient_of
from opwright_grad._tensors import Tensor, settings
from opwright_tf import Ops, quantization


@gradient_of("FakeQuantWithMinMaxArgs")
def _(ops: Ops, op: quantization.FakeQuantWithMinMaxArgs, g: Tensor) -> Gradient:
    back = ops.quantization.fake_quant_with_min_max_args_gradient
    return back(g, op.inputs.inputs, **settings(op))


@gradient_of("FakeQuantWithMinMaxVars")
def _(ops: Ops, op: quantization.FakeQuantWithMinMaxVars, g: Tensor) -> Gradient:
    back = ops.quantization.fake_quant_with_min_max_vars_gradient
    return back(g, op.inputs.inputs, op.inputs.min, op.inputs.max, **settings(op))


@gradient_of("FakeQuantWithMinMaxVarsPerChannel")
def _(
    ops: Ops, op: quantization.FakeQuantWithMinMaxVarsPerChannel, g: Tensor
) -> Gradient:
    back = ops.quantization.fake_quant_with_min_max_vars_per_channel_gradient
    return back(g, op.inputs.inputs, op.inputs.min, op.inputs.max, **settings(op))


@gradient_of("QuantizeAndDequantize")
@gradient_of("QuantizeAndDequantizeV2", "QuantizeAndDequantizeV3")
def _(ops: Ops, op: quantization.QuantizeAndDequantizeV3[Any], g: Tensor) -> Gradient:
    return g, *[None] * (len(vars(op.inputs)) - 1)


def _within_range(ops: Ops, op: Any, g: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    x = op.inputs
    return ops.quantization.quantize_and_dequantize_v4_grad(
        g, x.input, x.input_min, x.input_max, axis=op.attrs.axis
    )


@gradient_of("QuantizeAndDequantizeV4")
def _(ops: Ops, op: quantization.QuantizeAndDequantizeV4[Any], g: Tensor) -> Gradient:
    return _within_range(ops, op, g)


@gradient_of("QuantizeAndDequantizeV4Grad")
def _(
    ops: Ops, op: quantization.QuantizeAndDequantizeV4Grad[Any], g: Tensor, *_: Tensor
) -> Gradient:
    return _within_range(ops, op, g)[0], None, None, None

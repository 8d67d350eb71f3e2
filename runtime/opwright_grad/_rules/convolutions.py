"""Convolutions and pools.

A convolution and its two backprop ops are the three derivatives of one trilinear form,
so the rule of each is made of the other two.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import opwright_tf
from opwright import Int64
from opwright_grad._registry import Gradient, NoFormula, gradient_of
from opwright_grad._tensors import Tensor, settings, shape_of, zeros_like
from opwright_tf import Ops, nn


def _build(ops: Ops, op_name: str, op: Any, *inputs: Tensor) -> Tensor:
    """Builds a relative of `op`, with the same window."""
    options = {name: value for name, value in settings(op).items() if value != ()}
    names = [name for name in ("ksize", "strides", "padding") if name in options]
    required = [options.pop(name) for name in names]
    op_class: Any = opwright_tf.op_class(op_name)
    result: Tensor = op_class.create(
        ops.scope, *inputs, *required, op_class.Options(**options)
    )
    return result


def _convolution(forward: str, to_input: str, to_filter: str) -> None:
    @gradient_of(forward)
    def _(ops: Ops, op: nn.Conv2d[Any], g: Tensor) -> Gradient:
        x, w = op.inputs.input, op.inputs.filter
        return (
            lambda: _build(ops, to_input, op, shape_of(ops, x), w, g),
            lambda: _build(ops, to_filter, op, x, shape_of(ops, w), g),
        )

    @gradient_of(to_input)
    def _(ops: Ops, op: nn.Conv2dBackpropInput[Any], g: Tensor) -> Gradient:
        w, dy = op.inputs.filter, op.inputs.out_backprop
        return (
            None,
            lambda: _build(ops, to_filter, op, g, shape_of(ops, w), dy),
            lambda: _build(ops, forward, op, g, w),
        )

    @gradient_of(to_filter)
    def _(ops: Ops, op: nn.Conv2dBackpropFilter[Any], g: Tensor) -> Gradient:
        x, dy = op.inputs.input, op.inputs.out_backprop
        return (
            lambda: _build(ops, to_input, op, shape_of(ops, x), g, dy),
            None,
            lambda: _build(ops, forward, op, x, g),
        )


_convolution("Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter")
_convolution("Conv3D", "Conv3DBackpropInputV2", "Conv3DBackpropFilterV2")
_convolution(
    "DepthwiseConv2dNative",
    "DepthwiseConv2dNativeBackpropInput",
    "DepthwiseConv2dNativeBackpropFilter",
)


@gradient_of("Dilation2D")
def _(ops: Ops, op: nn.Dilation2d[Any], g: Tensor) -> Gradient:
    x, w = op.inputs.input, op.inputs.filter
    return (
        lambda: ops.nn.dilation2d_backprop_input(x, w, g, **settings(op)),
        lambda: ops.nn.dilation2d_backprop_filter(x, w, g, **settings(op)),
    )


def _average_pool(forward: str, backward: str) -> None:
    @gradient_of(forward)
    def _(ops: Ops, op: Any, g: Tensor) -> Gradient:
        (x,) = vars(op.inputs).values()
        return _build(ops, backward, op, shape_of(ops, x), g)

    @gradient_of(backward)
    def _(ops: Ops, op: Any, g: Tensor) -> Gradient:
        return None, _build(ops, forward, op, g)


_average_pool("AvgPool", "AvgPoolGrad")
_average_pool("AvgPool3D", "AvgPool3DGrad")


def _max_pool(forward: str, spread: str, pick: str) -> None:
    """`spread` sends values to the maxima, and its adjoint `pick` reads them there.

    In the newest version the window is in further inputs, and not in attrs.
    """

    @gradient_of(forward)
    def _(ops: Ops, op: Any, g: Tensor) -> Gradient:
        x, *window = vars(op.inputs).values()
        return _build(ops, spread, op, x, op.output, g, *window), *[None] * len(window)

    def adjoint_is(other: str) -> Callable[[Ops, Any, Tensor], Gradient]:
        def rule(ops: Ops, op: Any, g: Tensor) -> Gradient:
            if op.attrs.padding == "EXPLICIT":
                raise NoFormula("no op computes its gradient with explicit padding")
            x, y, _, *window = vars(op.inputs).values()
            return (
                lambda: zeros_like(ops, x),
                lambda: zeros_like(ops, y),
                lambda: _build(ops, other, op, x, y, g, *window),
                *[None] * len(window),
            )

        return rule

    gradient_of(spread)(adjoint_is(pick))
    gradient_of(pick)(adjoint_is(spread))


_max_pool("MaxPool", "MaxPoolGrad", "MaxPoolGradGrad")
_max_pool("MaxPoolV2", "MaxPoolGradV2", "MaxPoolGradGradV2")
_max_pool("MaxPool3D", "MaxPool3DGrad", "MaxPool3DGradGrad")


@gradient_of("MaxPoolWithArgmax")
def _(ops: Ops, op: nn.MaxPoolWithArgmax[Any, Any], g: Tensor, _: None) -> Gradient:
    return _build(ops, "MaxPoolGradWithArgmax", op, op.inputs.input, g, op.argmax)


@gradient_of("FractionalAvgPool")
def _(ops: Ops, op: nn.FractionalAvgPool[Any], g: Tensor, *_: None) -> Gradient:
    shape = shape_of(ops, op.inputs.value, Int64)
    cuts = op.row_pooling_sequence, op.col_pooling_sequence
    return ops.nn.fractional_avg_pool_grad(
        shape, g, *cuts, overlapping=op.attrs.overlapping
    )


@gradient_of("FractionalMaxPool")
def _(ops: Ops, op: nn.FractionalMaxPool[Any], g: Tensor, *_: None) -> Gradient:
    cuts = op.row_pooling_sequence, op.col_pooling_sequence
    return ops.nn.fractional_max_pool_grad(
        op.inputs.value, op.output, g, *cuts, overlapping=op.attrs.overlapping
    )

"""Convolutions and pools.

A convolution and its two backprop ops are the three derivatives of one trilinear form,
so the rule of each is made of the other two.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from opwright import Int64
from opwright.wrapper import OpClass
from opwright_grad._registry import Gradient, NoFormula, gradient_of
from opwright_grad._tensors import Tensor, settings, shape_of, zeros_like
from opwright_tf import Ops, nn


def _build(ops: Ops, op_class: Any, op: Any, *inputs: Tensor) -> Tensor:
    """Builds a relative of `op`, with the same window."""
    options = {name: value for name, value in settings(op).items() if value != ()}
    names = [name for name in ("ksize", "strides", "padding") if name in options]
    required = [options.pop(name) for name in names]
    result: Tensor = op_class.create(
        ops.scope, *inputs, *required, op_class.Options(**options)
    )
    return result


def _convolution(
    forward: type[OpClass], to_input: type[OpClass], to_filter: type[OpClass]
) -> None:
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


_convolution(nn.Conv2d, nn.Conv2dBackpropInput, nn.Conv2dBackpropFilter)
_convolution(nn.Conv3d, nn.Conv3dBackpropInput, nn.Conv3dBackpropFilter)
_convolution(
    nn.DepthwiseConv2dNative,
    nn.DepthwiseConv2dNativeBackpropInput,
    nn.DepthwiseConv2dNativeBackpropFilter,
)


@gradient_of(nn.Dilation2d)
def _(ops: Ops, op: nn.Dilation2d[Any], g: Tensor) -> Gradient:
    x, w = op.inputs.input, op.inputs.filter
    return (
        lambda: ops.nn.dilation2d_backprop_input(x, w, g, **settings(op)),
        lambda: ops.nn.dilation2d_backprop_filter(x, w, g, **settings(op)),
    )


def _average_pool(forward: type[OpClass], backward: type[OpClass]) -> None:
    @gradient_of(forward)
    def _(ops: Ops, op: Any, g: Tensor) -> Gradient:
        (x,) = vars(op.inputs).values()
        return _build(ops, backward, op, shape_of(ops, x), g)

    @gradient_of(backward)
    def _(ops: Ops, op: Any, g: Tensor) -> Gradient:
        return None, _build(ops, forward, op, g)


_average_pool(nn.AvgPool, nn.AvgPoolGrad)
_average_pool(nn.AvgPool3d, nn.AvgPool3dGrad)


def _max_pool(
    forward: type[OpClass], spread: type[OpClass], pick: type[OpClass]
) -> None:
    """`spread` sends values to the maxima, and its adjoint `pick` reads them there.

    In the newest version the window is in further inputs, and not in attrs.
    """

    @gradient_of(forward)
    def _(ops: Ops, op: Any, g: Tensor) -> Gradient:
        x, *window = vars(op.inputs).values()
        return _build(ops, spread, op, x, op.output, g, *window), *[None] * len(window)

    def adjoint_is(other: type[OpClass]) -> Callable[[Ops, Any, Tensor], Gradient]:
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


_max_pool(nn.MaxPoolV1, nn.MaxPoolGradV1, nn.MaxPoolGradGradV1)
_max_pool(nn.MaxPool, nn.MaxPoolGrad, nn.MaxPoolGradGrad)
_max_pool(nn.MaxPool3d, nn.MaxPool3dGrad, nn.MaxPool3dGradGrad)


@gradient_of(nn.MaxPoolWithArgmax)
def _(ops: Ops, op: nn.MaxPoolWithArgmax[Any, Any], g: Tensor, _: None) -> Gradient:
    return _build(ops, nn.MaxPoolGradWithArgmax, op, op.inputs.input, g, op.argmax)


@gradient_of(nn.FractionalAvgPool)
def _(ops: Ops, op: nn.FractionalAvgPool[Any], g: Tensor, *_: None) -> Gradient:
    shape = shape_of(ops, op.inputs.value, Int64)
    cuts = op.row_pooling_sequence, op.col_pooling_sequence
    return ops.nn.fractional_avg_pool_grad(
        shape, g, *cuts, overlapping=op.attrs.overlapping
    )


@gradient_of(nn.FractionalMaxPool)
def _(ops: Ops, op: nn.FractionalMaxPool[Any], g: Tensor, *_: None) -> Gradient:
    cuts = op.row_pooling_sequence, op.col_pooling_sequence
    return ops.nn.fractional_max_pool_grad(
        op.inputs.value, op.output, g, *cuts, overlapping=op.attrs.overlapping
    )

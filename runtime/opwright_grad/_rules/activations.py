"""Activations and losses."""

from __future__ import annotations

from typing import Any

from opwright_grad._registry import Gradient, NoFormula, gradient_of
from opwright_grad._rules._forms import partials
from opwright_grad._tensors import Tensor, conj, sum_to, zeros_like
from opwright_tf import Ops, data, nn

_SELU_SCALE = 1.0507009873554805
_SELU_ALPHA = 1.6732632423543772


@gradient_of("Relu")
def _(ops: Ops, op: nn.Relu[Any], g: Tensor) -> Gradient:
    return ops.nn.relu_grad(g, op.activations)


@gradient_of("Relu6")
def _(ops: Ops, op: nn.Relu6[Any], g: Tensor) -> Gradient:
    return ops.nn.relu6_grad(g, op.activations)


@gradient_of("LeakyRelu")
def _(ops: Ops, op: nn.LeakyRelu[Any], g: Tensor) -> Gradient:
    return ops.data.leaky_relu_grad(g, op.inputs.features, alpha=op.attrs.alpha)


def _left_exponential(ops: Ops, x: Tensor) -> Tensor:
    """`exp(x)` below 0, and else 1. The kernels find it as `y + 1`, which rounds to 0."""
    return ops.math.exp(ops.select(x < 0, x, 0))


@gradient_of("Elu")
def _(ops: Ops, op: nn.Elu[Any], g: Tensor) -> Gradient:
    return g * _left_exponential(ops, op.inputs.features)


@gradient_of("Selu")
def _(ops: Ops, op: nn.Selu[Any], g: Tensor) -> Gradient:
    x = op.inputs.features
    left = _SELU_SCALE * _SELU_ALPHA * _left_exponential(ops, x)
    return g * ops.select(x < 0, left, _SELU_SCALE)


@gradient_of("Softsign")
def _(ops: Ops, op: nn.Softsign[Any], g: Tensor) -> Gradient:
    return ops.nn.softsign_grad(g, op.inputs.features)


@gradient_of("LeakyReluGrad")
def _(ops: Ops, op: data.LeakyReluGrad[Any], g: Tensor) -> Gradient:
    x = op.inputs.features
    return ops.data.leaky_relu_grad(g, x, alpha=op.attrs.alpha), lambda: zeros_like(
        ops, x
    )


partials(
    "ReluGrad",
    lambda ops, g, dy, x, z: ops.nn.relu_grad(g, x),
    lambda ops, g, dy, x, z: zeros_like(ops, x),
)
partials(
    "Relu6Grad",
    lambda ops, g, dy, x, z: ops.nn.relu6_grad(g, x),
    lambda ops, g, dy, x, z: zeros_like(ops, x),
)
partials(
    "EluGrad",
    lambda ops, g, dy, y, z: ops.nn.elu_grad(g, y),
    lambda ops, g, dy, y, z: ops.select(y < 0, g * dy, 0),
)
partials(
    "SeluGrad",
    lambda ops, g, dy, y, z: ops.nn.selu_grad(g, y),
    lambda ops, g, dy, y, z: ops.select(y < 0, g * dy, 0),
)
partials(
    "SoftsignGrad",
    lambda ops, g, dy, x, z: ops.nn.softsign_grad(g, x),
    lambda ops, g, dy, x, z: -2 * g * z * ops.math.sign(x) / (1 + ops.math.abs(x)),
)
partials(
    "InvGrad",
    lambda ops, g, y, dy, z: -2 * conj(ops, g * y) * dy,
    lambda ops, g, y, dy, z: ops.math.reciprocal_grad(conj(ops, y), g),
)


def _softmax_back(ops: Ops, g: Tensor, softmax: Tensor) -> Tensor:
    return (g - ops.sum(g * softmax, -1, keep_dims=True)) * softmax


@gradient_of("Softmax")
def _(ops: Ops, op: nn.Softmax[Any], g: Tensor) -> Gradient:
    return _softmax_back(ops, g, op.softmax)


@gradient_of("LogSoftmax")
def _(ops: Ops, op: nn.LogSoftmax[Any], g: Tensor) -> Gradient:
    return g - ops.sum(g, -1, keep_dims=True) * ops.math.exp(op.logsoftmax)


def _for_logits(
    ops: Ops, op: Any, g: Tensor | None, g_backprop: Tensor | None
) -> Tensor:
    """`backprop` is the loss's gradient, and is the softmax less the labels."""
    terms: list[Tensor] = []
    if g is not None:
        terms.append(ops.expand_dims(g, -1) * op.backprop)
    if g_backprop is not None:
        terms.append(_softmax_back(ops, g_backprop, ops.nn.softmax(op.inputs.features)))
    return sum(terms[1:], terms[0])


@gradient_of("SparseSoftmaxCrossEntropyWithLogits", takes_none=True)
def _(
    ops: Ops,
    op: nn.SparseSoftmaxCrossEntropyWithLogits[Any],
    g: Tensor | None,
    g_backprop: Tensor | None,
) -> Gradient:
    return _for_logits(ops, op, g, g_backprop), None


@gradient_of("SoftmaxCrossEntropyWithLogits", takes_none=True)
def _(
    ops: Ops,
    op: nn.SoftmaxCrossEntropyWithLogits[Any],
    g: Tensor | None,
    g_backprop: Tensor | None,
) -> Gradient:
    logits, labels = op.inputs.features, op.inputs.labels

    def for_labels() -> Tensor:
        terms = [] if g_backprop is None else [g_backprop]
        if g is not None:
            terms.append(ops.expand_dims(g, -1) * ops.nn.log_softmax(logits))
        return -sum_to(ops, sum(terms[1:], terms[0]), labels, logits)

    return (
        lambda: sum_to(ops, _for_logits(ops, op, g, g_backprop), logits, labels),
        for_labels,
    )


@gradient_of("CTCLoss", takes_none=True)
def _(ops: Ops, op: nn.CtcLoss[Any], g: Tensor, g_gradient: Tensor | None) -> Gradient:
    if g_gradient is not None:
        raise NoFormula("no op computes its second derivative")
    return g[:, None] * op.gradient, None, None, None


@gradient_of("L2Loss")
def _(ops: Ops, op: nn.L2Loss[Any], g: Tensor) -> Gradient:
    return g * op.inputs.t

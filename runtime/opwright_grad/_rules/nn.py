"""Biases, normalizations, rearrangements, selections and recurrent cells."""

from __future__ import annotations

from typing import Any

from opwright_grad._backprop import through
from opwright_grad._registry import Gradient, NoFormula, gradient_of
from opwright_grad._rules._forms import gathered_back
from opwright_grad._tensors import (
    Tensor,
    cast,
    positions,
    rank_of,
    settings,
    shape_of,
    zeros_like,
)
from opwright_tf import Ops, nn


@gradient_of("BiasAdd", "BiasAddV1")
def _(ops: Ops, op: nn.BiasAdd[Any], g: Tensor) -> Gradient:
    return g, lambda: ops.nn.bias_add_grad(g, **settings(op))


@gradient_of("BiasAddGrad")
def _(ops: Ops, op: nn.BiasAddGrad[Any], g: Tensor) -> Gradient:
    return ops.nn.bias_add(zeros_like(ops, op.inputs.out_backprop), g, **settings(op))


class _Channels:
    """Moves between a batch of images and a vector with a value for each channel."""

    def __init__(self, ops: Ops, data_format: str) -> None:
        self._ops = ops
        channel = data_format.index("C")
        self._shape = [-1] + [1] * (len(data_format) - channel - 1)
        self._axes = [axis for axis in range(len(data_format)) if axis != channel]

    def spread(self, vector: Tensor) -> Tensor:
        return self._ops.reshape(vector, self._shape)

    def sum(self, x: Tensor) -> Tensor:
        return self._ops.sum(x, self._axes)

    def mean(self, x: Tensor) -> Tensor:
        return self._ops.math.mean(x, self._axes)

    def moments(self, x: Tensor) -> tuple[Tensor, Tensor]:
        mean = self.mean(x)
        return mean, self.mean(self._ops.math.square(x - self.spread(mean)))


def _batch_norm(ops: Ops, op: Any, *inputs: Tensor) -> list[Tensor]:
    """The first three outputs of a fused batch norm, from plain ops."""
    x, scale, offset, mean, variance = inputs
    channels, wide = _Channels(ops, op.attrs.data_format), cast(ops, x, scale.dtype)
    running = [mean, variance]
    if op.attrs.is_training:
        mean, variance = channels.moments(wide)
        count = cast(ops, ops.size(x) // ops.size(scale), scale.dtype)
        batch = [mean, variance * count / ops.math.maximum(count - 1, 1)]
        rate = op.attrs.exponential_avg_factor
        pairs = zip(running, batch, strict=True)
        running = (
            batch if rate == 1 else [old + rate * (new - old) for old, new in pairs]
        )
    gain = scale * ops.math.rsqrt(variance + op.attrs.epsilon)
    y = (wide - channels.spread(mean)) * channels.spread(gain) + channels.spread(offset)
    return [cast(ops, y, x.dtype), *running]


@gradient_of("FusedBatchNorm", "FusedBatchNormV2", "FusedBatchNormV3", takes_none=True)
def _(ops: Ops, op: Any, g: Tensor | None, *rest: Tensor | None) -> Gradient:
    x, moments, reserves = op.inputs, rest[:2], rest[2:]
    if any(reserve is not None for reserve in reserves):
        raise NoFormula("what its reserve spaces hold differs between devices")
    if g is None or not op.attrs.is_training or any(m is not None for m in moments):
        inputs = list(vars(x).values())
        return through(
            ops, lambda *xs: _batch_norm(ops, op, *xs), inputs, [g, *moments]
        )
    kernel: Any = (
        nn.FusedBatchNormGrad if len(reserves) == 3 else nn.FusedBatchNormGradV2
    )
    options = kernel.Options(**settings(op, "exponential_avg_factor"))
    return *kernel.create(ops.scope, g, x.x, x.scale, *op[3:], options)[:3], None, None


@gradient_of(
    "FusedBatchNormGrad",
    "FusedBatchNormGradV2",
    "FusedBatchNormGradV3",
    takes_none=True,
)
def _(ops: Ops, op: Any, *gs: Tensor | None) -> Gradient:
    channels, is_training = _Channels(ops, op.attrs.data_format), op.attrs.is_training

    def backward(
        dy: Tensor, x: Tensor, scale: Tensor, *moments: Tensor
    ) -> list[Tensor]:
        dtype, dy, x = x.dtype, cast(ops, dy, scale.dtype), cast(ops, x, scale.dtype)
        mean, variance = moments or channels.moments(x)
        gain = channels.spread(ops.math.rsqrt(variance + op.attrs.epsilon))
        unit, free = (x - channels.spread(mean)) * gain, dy
        if is_training:
            along = channels.spread(channels.mean(dy * unit))
            free = dy - channels.spread(channels.mean(dy)) - unit * along
        dx = cast(ops, free * gain * channels.spread(scale), dtype)
        return [dx, channels.sum(dy * unit), channels.sum(dy)]

    # In training the reserve spaces follow from x, whose gradient accounts for them.
    inputs = list(vars(op.inputs).values())
    used = inputs[: 3 if is_training else 5]
    return *through(ops, backward, used, gs[:3]), *[None] * (len(inputs) - len(used))


@gradient_of("BatchNormWithGlobalNormalization")
def _(ops: Ops, op: nn.BatchNormWithGlobalNormalization[Any], g: Tensor) -> Gradient:
    def normalize(
        x: Tensor, m: Tensor, v: Tensor, beta: Tensor, gamma: Tensor
    ) -> list[Tensor]:
        unit = (x - m) * ops.math.rsqrt(v + op.attrs.variance_epsilon)
        return [(unit * gamma if op.attrs.scale_after_normalization else unit) + beta]

    return through(ops, normalize, list(vars(op.inputs).values()), [g])


@gradient_of("LRN")
def _(ops: Ops, op: nn.LocalResponseNormalization[Any], g: Tensor) -> Gradient:
    x = op.inputs.input
    return ops.nn.local_response_normalization_grad(g, x, op.output, **settings(op))


@gradient_of("DepthToSpace")
def _(ops: Ops, op: nn.DepthToSpace[Any], g: Tensor) -> Gradient:
    return ops.nn.space_to_depth(g, **settings(op))


@gradient_of("SpaceToDepth")
def _(ops: Ops, op: nn.SpaceToDepth[Any], g: Tensor) -> Gradient:
    return ops.nn.depth_to_space(g, **settings(op))


@gradient_of("SpaceToBatch")
def _(ops: Ops, op: nn.SpaceToBatch[Any], g: Tensor) -> Gradient:
    return ops.batch_to_space(g, op.inputs.paddings, op.attrs.block_size), None


@gradient_of("TopKV2")
def _(ops: Ops, op: nn.TopK[Any, Any], g: Tensor, _: None) -> Gradient:
    x = op.inputs.input
    spread = gathered_back(ops, g, x, op.indices, rank_of(ops, x) - 1, -1)
    return spread, None


@gradient_of("NthElement")
def _(ops: Ops, op: nn.NthElement[Any], g: Tensor) -> Gradient:
    winners = cast(ops, ops.math.equal(op.inputs.input, op.values[..., None]), g.dtype)
    return (g / ops.sum(winners, -1))[..., None] * winners, None


@gradient_of("IsotonicRegression")
def _(ops: Ops, op: nn.IsotonicRegression[Any], g: Tensor, _: None) -> Gradient:
    # Each result is the mean of its segment, and each row numbers its own segments.
    x = op.inputs.input
    ids = op.segments + positions(ops, shape_of(ops, x))[..., :1]
    sums, counts = (
        ops.gather(ops.math.unsorted_segment_sum(terms, ids, ops.size(g)), ids, 0)
        for terms in (g, ops.ones_like(g))
    )
    return cast(ops, sums / counts, x.dtype)


@gradient_of("BlockLSTMV2", "BlockLSTM", takes_none=True)
def _(ops: Ops, op: Any, *gs: Tensor | None) -> Gradient:
    i, g_cs, f, o, ci, co, g_h = gs
    if any(gate is not None for gate in (i, f, o, ci, co)):
        raise NoFormula("only its outputs 'cs' and 'h' have gradients")
    g_cs, g_h = (zeros_like(ops, op.h) if g is None else g for g in (g_cs, g_h))
    kernel: Any = (
        nn.BlockLSTMGrad if isinstance(op, nn.BlockLSTM) else nn.BlockLSTMGradV1
    )
    inputs = vars(op.inputs).values()
    return None, *kernel.create(
        ops.scope, *inputs, *op, g_cs, g_h, op.attrs.use_peephole
    )

"""Ops that pass a tensor on, reshape it, join it or split it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from opwright import Int32
from opwright_grad._registry import Gradient, NoFormula, gradient_of
from opwright_grad._tensors import (
    Tensor,
    cast,
    count_to,
    known_size,
    known_value,
    reshape_like,
    settings,
    shape_of,
    size_dtype,
    sum_to,
    total,
    zeros_like,
)
from opwright_tf import Ops, core, debugging, train


@gradient_of("Identity", "RefIdentity", "Snapshot", "DeepCopy")
@gradient_of("EnsureShape", "PlaceholderWithDefault", "GuaranteeConst")
@gradient_of("DebugGradientIdentity", "DebugGradientRefIdentity")
@gradient_of("DebugIdentityV2", "XlaSharding", "ReadVariableOp")
def _(ops: Ops, op: core.Identity[Any], g: Tensor) -> Gradient:
    return g


@gradient_of("IdentityN", takes_none=True)
def _(ops: Ops, op: core.IdentityN, gs: Sequence[Tensor | None]) -> Gradient:
    return gs


@gradient_of("Print")
def _(ops: Ops, op: core.PrintV1[Any], g: Tensor) -> Gradient:
    return g, None


@gradient_of("CheckNumerics", "CheckNumericsV2")
def _(ops: Ops, op: debugging.CheckNumerics[Any], g: Tensor) -> Gradient:
    return ops.debugging.check_numerics(g, f"The gradient of {op.attrs.message!r}")


@gradient_of("PreventGradient")
def _(ops: Ops, op: train.PreventGradient[Any], g: Tensor) -> Gradient:
    raise NoFormula(f"it forbids a gradient, saying {op.attrs.message!r}")


@gradient_of("Reshape")
def _(ops: Ops, op: core.Reshape[Any], g: Tensor) -> Gradient:
    return reshape_like(ops, g, op.inputs.tensor), None


@gradient_of("ExpandDims")
def _(ops: Ops, op: core.ExpandDims[Any], g: Tensor) -> Gradient:
    return reshape_like(ops, g, op.inputs.input), None


@gradient_of("Squeeze")
def _(ops: Ops, op: core.Squeeze[Any], g: Tensor) -> Gradient:
    return reshape_like(ops, g, op.inputs.input)


@gradient_of("BroadcastTo")
def _(ops: Ops, op: core.BroadcastTo[Any], g: Tensor) -> Gradient:
    return sum_to(ops, g, op.inputs.input, op.output), None


@gradient_of("Fill")
def _(ops: Ops, op: core.Fill[Any], g: Tensor) -> Gradient:
    return None, reshape_like(ops, total(ops, g), op.inputs.value)


@gradient_of("OneHot")
def _(ops: Ops, op: core.OneHot[Any], g: Tensor) -> Gradient:
    x = op.inputs
    is_on = ops.one_hot(x.indices, x.depth, True, False, axis=op.attrs.axis)
    on, off = ops.select(is_on, g, 0), ops.select(is_on, 0, g)
    return None, None, total(ops, on), total(ops, off)


@gradient_of("Tile")
def _(ops: Ops, op: core.Tile[Any], g: Tensor) -> Gradient:
    x, dtype = op.inputs.input, size_dtype(op.output)
    multiples = cast(ops, op.inputs.multiples, dtype)
    # Each axis splits in two: which copy, and where in it.
    pairs = ops.reshape(ops.stack([multiples, shape_of(ops, x, dtype)], axis=1), [-1])
    copies = 2 * count_to(ops, ops.size(multiples))
    return reshape_like(ops, ops.sum(ops.reshape(g, pairs), copies), x), None


@gradient_of("Pack")
def _(ops: Ops, op: core.Stack[Any], g: Tensor) -> Gradient:
    return ops.unstack(g, len(op.inputs.values), axis=op.attrs.axis)


@gradient_of("Unpack")
def _(ops: Ops, op: core.Unstack[Any], gs: Sequence[Tensor]) -> Gradient:
    return ops.stack(gs, axis=op.attrs.axis)


def _parts(ops: Ops, g: Tensor, parts: Sequence[Tensor], axis: Tensor) -> Gradient:
    known = known_value(axis)
    sizes: Any = [None if known is None else known_size(x, known[0]) for x in parts]
    axis = cast(ops, axis, Int32)
    if None in sizes:
        sizes = ops.stack([shape_of(ops, x, size_dtype(g))[axis] for x in parts])
    return ops.split_v(g, sizes, axis, len(parts))


@gradient_of("ConcatV2")
def _(ops: Ops, op: core.Concat[Any], g: Tensor) -> Gradient:
    return _parts(ops, g, op.inputs.values, op.inputs.axis), None


@gradient_of("Concat")
def _(ops: Ops, op: core.ConcatV1[Any], g: Tensor) -> Gradient:
    return None, _parts(ops, g, op.inputs.values, op.inputs.concat_dim)


def _joined(ops: Ops, gs: Sequence[Tensor], axis: Tensor) -> Tensor:
    return ops.concat(gs, axis) if len(gs) > 1 else gs[0]


@gradient_of("Split")
def _(ops: Ops, op: core.Split[Any], gs: Sequence[Tensor]) -> Gradient:
    return None, _joined(ops, gs, op.inputs.axis)


@gradient_of("SplitV")
def _(ops: Ops, op: core.SplitV[Any], gs: Sequence[Tensor]) -> Gradient:
    return _joined(ops, gs, op.inputs.axis), None, None


def _unpadded(ops: Ops, g: Tensor, x: Tensor, paddings: Tensor) -> Tensor:
    dtype = size_dtype(x, paddings)
    return ops.slice(g, cast(ops, paddings[:, 0], dtype), shape_of(ops, x, dtype))


@gradient_of("Pad")
def _(ops: Ops, op: core.PadV1[Any], g: Tensor) -> Gradient:
    return _unpadded(ops, g, op.inputs.input, op.inputs.paddings), None


@gradient_of("PadV2")
def _(ops: Ops, op: core.Pad[Any], g: Tensor) -> Gradient:
    x, paddings = op.inputs.input, op.inputs.paddings
    return (
        partial(_unpadded, ops, g, x, paddings),
        None,
        lambda: total(ops, g * ops.pad(zeros_like(ops, x), paddings, 1)),
    )


@gradient_of("MirrorPad")
def _(ops: Ops, op: core.MirrorPad[Any], g: Tensor) -> Gradient:
    return ops.mirror_pad_grad(g, op.inputs.paddings, op.attrs.mode), None


@gradient_of("MirrorPadGrad")
def _(ops: Ops, op: core.MirrorPadGrad[Any], g: Tensor) -> Gradient:
    return ops.mirror_pad(g, op.inputs.paddings, op.attrs.mode), None


@gradient_of("ReverseV2")
def _(ops: Ops, op: core.Reverse[Any], g: Tensor) -> Gradient:
    return ops.reverse(g, op.inputs.axis), None


@gradient_of("Reverse")
def _(ops: Ops, op: core.ReverseV1[Any], g: Tensor) -> Gradient:
    return core.ReverseV1.create(ops.scope, g, op.inputs.dims), None


@gradient_of("ReverseSequence")
def _(ops: Ops, op: core.ReverseSequence[Any], g: Tensor) -> Gradient:
    return ops.reverse_sequence(g, op.inputs.seq_lengths, **settings(op)), None


@gradient_of("Roll")
def _(ops: Ops, op: core.Roll[Any], g: Tensor) -> Gradient:
    return ops.roll(g, -op.inputs.shift, op.inputs.axis), None, None


@gradient_of("BatchToSpace")
def _(ops: Ops, op: core.BatchToSpace[Any], g: Tensor) -> Gradient:
    return ops.nn.space_to_batch(g, op.inputs.crops, op.attrs.block_size), None


@gradient_of("BatchToSpaceND")
def _(ops: Ops, op: core.BatchToSpaceNd[Any], g: Tensor) -> Gradient:
    return ops.space_to_batch_nd(g, op.inputs.block_shape, op.inputs.crops), None, None


@gradient_of("SpaceToBatchND")
def _(ops: Ops, op: core.SpaceToBatchNd[Any], g: Tensor) -> Gradient:
    x = op.inputs
    return ops.batch_to_space_nd(g, x.block_shape, x.paddings), None, None


@gradient_of("SelectV2")
def _(ops: Ops, op: core.Select[Any], g: Tensor) -> Gradient:
    condition, x, y = op.inputs.condition, op.inputs.x, op.inputs.y
    return (
        None,
        lambda: sum_to(ops, ops.select(condition, g, 0), x, y, condition),
        lambda: sum_to(ops, ops.select(condition, 0, g), y, x, condition),
    )


@gradient_of("Select")
def _(ops: Ops, op: core.SelectV1[Any], g: Tensor) -> Gradient:
    select = partial(core.SelectV1.create, ops.scope, op.inputs.condition)
    zeros = ops.zeros_like(g)
    return None, lambda: select(g, zeros), lambda: select(zeros, g)


@gradient_of("ClipByValue")
def _(ops: Ops, op: core.ClipByValue[Any], g: Tensor) -> Gradient:
    x, low, high = op.inputs.t, op.inputs.clip_value_min, op.inputs.clip_value_max
    is_low, is_high = x < low, x > high
    return (
        lambda: ops.select(is_low | is_high, 0, g),
        lambda: sum_to(ops, ops.select(is_low, g, 0), low, x),
        lambda: sum_to(ops, ops.select(is_high, g, 0), high, x),
    )

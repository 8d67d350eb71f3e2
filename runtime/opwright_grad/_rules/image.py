"""Resizing, cropping, warping and colours."""

from __future__ import annotations

from typing import Any

from opwright import Float32, Float64, Int32
from opwright_grad._backprop import through
from opwright_grad._registry import Gradient, gradient_of
from opwright_grad._rules._forms import moved_back, no_formula
from opwright_grad._tensors import (
    Tensor,
    cast,
    count_to,
    settings,
    shape_of,
    total,
    zeros_like,
)
from opwright_tf import Ops, image


@gradient_of("ResizeBilinear")
def _(ops: Ops, op: image.ResizeBilinear, g: Tensor) -> Gradient:
    return ops.image.resize_bilinear_grad(g, op.inputs.images, **settings(op)), None


@gradient_of("ResizeBicubic")
def _(ops: Ops, op: image.ResizeBicubic, g: Tensor) -> Gradient:
    x = op.inputs.images
    spread = ops.image.resize_bicubic_grad(g, cast(ops, x, Float32), **settings(op))
    return cast(ops, spread, x.dtype), None


@gradient_of("ResizeNearestNeighbor")
def _(ops: Ops, op: image.ResizeNearestNeighbor[Any], g: Tensor) -> Gradient:
    size = shape_of(ops, op.inputs.images)[1:3]
    return ops.image.resize_nearest_neighbor_grad(g, size, **settings(op)), None


@gradient_of("ScaleAndTranslate")
def _(ops: Ops, op: image.ScaleAndTranslate, g: Tensor) -> Gradient:
    x = op.inputs
    spread = ops.image.scale_and_translate_grad(
        g, cast(ops, x.images, Float32), x.scale, x.translation, **settings(op)
    )
    unknown = no_formula("no op computes its derivative in 'scale' or 'translation'")
    return cast(ops, spread, x.images.dtype), None, unknown, unknown


@gradient_of("CropAndResize")
def _(ops: Ops, op: image.CropAndResize, g: Tensor) -> Gradient:
    x, method = op.inputs, op.attrs.method

    def for_image() -> Tensor:
        shape = shape_of(ops, x.image)
        return ops.image.crop_and_resize_grad_image(
            g, x.boxes, x.box_ind, shape, x.image.dtype, method=method
        )

    def for_boxes() -> Tensor:
        if method == "nearest":
            return zeros_like(ops, x.boxes)
        return ops.image.crop_and_resize_grad_boxes(g, x.image, x.boxes, x.box_ind)

    return for_image, for_boxes, None, None


@gradient_of("ExtractImagePatches")
def _(ops: Ops, op: image.ExtractImagePatches[Any], g: Tensor) -> Gradient:
    def extract(ids: Tensor) -> Tensor:
        return ops.image.extract_image_patches(ids, **settings(op))

    return moved_back(ops, g, op.inputs.images, extract)


@gradient_of("ImageProjectiveTransformV2", "ImageProjectiveTransformV3")
def _(ops: Ops, op: image.ImageProjectiveTransformV3[Any], g: Tensor) -> Gradient:
    # A result mixes at most one pixel from each of the four classes of even and odd
    # rows and columns. Warping a class's mask gives that pixel's weight, and warping
    # its coordinates tells which pixel it was.
    x, shape = op.inputs, shape_of(ops, op.inputs.images)
    count, height, width, _ = ops.unstack(shape, 4)
    rows, columns = count_to(ops, height)[:, None, None], count_to(ops, width)[:, None]
    classes = ops.one_hot((rows % 2 * 2 + columns % 2)[..., 0], 4, 1, 0)
    probe = cast(
        ops, ops.concat([classes, classes * rows, classes * columns], -1), Float64
    )
    probes = ops.broadcast_to(probe, ops.stack([count, height, width, 12]))
    warped = ops.image.image_projective_transform_v3(
        probes, x.transforms, x.output_shape, 0.0, **settings(op)
    )
    weights, *sums = ops.split(-1, warped, 3)
    row, column = (
        cast(ops, ops.math.round(ops.math.div_no_nan(s, weights)), Int32) for s in sums
    )
    pixels = (count_to(ops, count)[:, None, None, None] * height + row) * width + column
    weights = cast(ops, weights, g.dtype)
    shares = weights[..., None] * g[..., None, :]
    spread = ops.math.unsorted_segment_sum(shares, pixels, count * height * width)

    def for_fill() -> Tensor:
        return cast(
            ops, total(ops, g * (1 - ops.sum(weights, -1, keep_dims=True))), Float32
        )

    unknown = no_formula("no op computes its derivative in 'transforms'")
    return (ops.reshape(spread, shape), unknown, None, for_fill)[: len(vars(x))]


@gradient_of("AdjustContrastv2")
def _(ops: Ops, op: image.AdjustContrast[Any], g: Tensor) -> Gradient:
    x, factor = op.inputs.images, op.inputs.contrast_factor

    def for_factor() -> Tensor:
        centred = x - ops.math.mean(x, [-3, -2], keep_dims=True)
        return cast(ops, total(ops, g * centred), factor.dtype)

    return lambda: ops.image.adjust_contrast(g, factor), for_factor


@gradient_of("RGBToHSV")
def _(ops: Ops, op: image.RgbToHsv[Any], g: Tensor) -> Gradient:
    def convert(rgb: Tensor) -> list[Tensor]:
        red, green, blue = ops.unstack(rgb, 3, axis=-1)
        value = ops.max(rgb, -1)
        chroma = value - ops.min(rgb, -1)
        # The hue, but for the constant that each sixth of the circle adds.
        others = ops.select(ops.math.equal(green, value), blue - red, red - green)
        rise = ops.select(ops.math.equal(red, value), green - blue, others)
        hue = ops.math.div_no_nan(rise, 6 * chroma)
        return [ops.stack([hue, ops.math.div_no_nan(chroma, value), value], axis=-1)]

    return through(ops, convert, [op.inputs.images], [g])[0]

"""Convolutions, pools, and ops that move blocks between axes."""

from __future__ import annotations

from opwright._inference import _sizes
from opwright._inference._sizes import Dims, Ints, Mismatch, Size, Sizes, spell


def _channels_last(sizes: Sizes, layout: str) -> Sizes:
    is_first = layout.startswith(("NC", "CHANNELS_FIRST"))
    return (sizes[0], *sizes[2:], sizes[1]) if is_first else sizes


def _in_layout(sizes: Sizes, layout: str) -> Sizes:
    is_first = layout.startswith(("NC", "CHANNELS_FIRST"))
    return (sizes[0], sizes[-1], *sizes[1:-1]) if is_first else sizes


def _per_axis(numbers: Ints, rank: int, layout: str, what: str) -> Sizes:
    if numbers is not None and len(numbers) != rank:
        raise Mismatch(f"expected {rank} {what}, but got {len(numbers)}")
    return _channels_last(numbers or (None,) * rank, layout)


def _margins(padding: str, paddings: Ints, rank: int, layout: str) -> Sizes:
    if padding != "EXPLICIT" and not paddings:
        return (0,) * rank
    if paddings is None or len(paddings) != 2 * rank or padding != "EXPLICIT":
        return (None,) * rank
    return _channels_last(tuple(map(_sizes.add, paddings[::2], paddings[1::2])), layout)


def slide(
    size: Size, window: Size, stride: Size, padding: str, dilation: Size = 1
) -> Size:
    """The number of places that a window takes along one axis."""
    for number in (stride, dilation):
        if isinstance(number, int) and number < 1:
            raise Mismatch(f"a stride or a dilation must be at least 1, not {number}")
    if padding == "SAME":
        return _sizes.floor_divide(_sizes.add(size, _sizes.subtract(stride, 1)), stride)
    reach = _sizes.multiply(_sizes.subtract(window, 1), dilation)
    if isinstance(size, int) and isinstance(reach, int) and reach >= size:
        raise Mismatch(f"a window of {reach + 1} does not fit in a size of {size}")
    return slide(_sizes.subtract(size, reach), 1, stride, "SAME")


def _convolve(
    rank: int,
    shape: Sizes,
    window: Sizes,
    strides: Ints,
    padding: str,
    layout: str,
    dilations: Ints,
    paddings: Ints,
) -> Sizes:
    steps = _per_axis(strides, rank, layout, "strides")
    gaps = _per_axis(dilations or (1,) * rank, rank, layout, "dilations")
    padded = tuple(map(_sizes.add, shape, _margins(padding, paddings, rank, layout)))
    return tuple(
        slide(padded[axis], window[axis - 1], steps[axis], padding, gaps[axis])
        for axis in range(1, rank - 1)
    )


def convolution(
    axes: int,
    shape: Dims,
    filters: Dims,
    strides: Ints,
    padding: str,
    layout: str = "NHWC",
    dilations: Ints = (),
    paddings: Ints = (),
) -> Dims:
    """A convolution over that many axes, with filters of [*window, inputs, outputs]."""
    if "VECT" in layout or not 0 < axes < 4:
        return None
    rank = axes + 2
    sizes = _channels_last(_sizes.with_rank(shape, rank), layout)
    *window, depth, outputs = _sizes.with_rank(filters, rank, "the filter")
    channels = sizes[-1]
    if isinstance(channels, int) and isinstance(depth, int) and channels and depth:
        if channels % depth:
            raise Mismatch(
                f"the input has {channels} channels, but the filter takes {depth}"
            )
        if isinstance(outputs, int) and outputs % (groups := channels // depth):
            raise Mismatch(
                f"the input has {channels} channels, but the filter takes {depth}, and "
                f"its {outputs} outputs do not make {groups} groups"
            )
    space = _convolve(
        rank, sizes, (*window,), strides, padding, layout, dilations, paddings
    )
    return _in_layout((sizes[0], *space, outputs), layout)


def batched_convolution(
    batch_dims: int,
    shape: Dims,
    filters: Dims,
    strides: Ints,
    padding: str,
    layout: str,
    dilations: Ints,
    paddings: Ints,
) -> Dims:
    """As `convolution`, after any number of batch axes."""
    if shape is None or batch_dims < 1:
        return None
    _sizes.need_rank(shape, batch_dims + 2)
    extra, rest = shape[: batch_dims - 1], shape[batch_dims - 1 :]
    if len(strides or ()) != len(rest):
        return _sizes.unknown(len(shape))
    result = convolution(
        len(rest) - 2, rest, filters, strides, padding, layout, dilations, paddings
    )
    return result and extra + result


def depthwise_convolution(
    shape: Dims,
    filters: Dims,
    strides: Ints,
    padding: str,
    layout: str = "NHWC",
    dilations: Ints = (),
    paddings: Ints = (),
) -> Dims:
    """A convolution of each channel, with filters of [*window, channels, multiplier]."""
    sizes = _channels_last(_sizes.with_rank(shape, 4), layout)
    *window, depth, multiplier = _sizes.with_rank(filters, 4, "the filter")
    channels = _sizes.merge_sizes(sizes[-1], depth, "numbers of channels")
    space = _convolve(
        4, sizes, (*window,), strides, padding, layout, dilations, paddings
    )
    return _in_layout((sizes[0], *space, _sizes.multiply(channels, multiplier)), layout)


def pool(
    axes: int,
    shape: Dims,
    window: Ints,
    strides: Ints,
    padding: str,
    layout: str = "NHWC",
    paddings: Ints = (),
) -> Dims:
    """A pool over that many axes. The window and the strides cover all axes."""
    if "VECT" in layout or not 0 < axes < 4:
        return None
    rank = axes + 2
    sizes = _channels_last(_sizes.with_rank(shape, rank), layout)
    spans = _per_axis(window, rank, layout, "window sizes")
    steps = _per_axis(strides, rank, layout, "strides")
    space = _convolve(rank, sizes, spans[1:], strides, padding, layout, (), paddings)
    # Kernels differ in what they make of a window or a stride on the other two axes.
    batch = sizes[0] if steps[0] == 1 or spans[0] is None else None
    channels = sizes[-1] if spans[-1] == steps[-1] == 1 else None
    if spans[-1] == steps[-1] != 1 and axes == 2:
        channels = _sizes.floor_divide(sizes[-1], spans[-1])
    return _in_layout((batch, *space, channels), layout)


def patches(
    shape: Dims, window: Ints, strides: Ints, padding: str, rates: Ints = ()
) -> Dims:
    """Each window's elements, along the last axis. There may be no window at all."""
    if window is None or len(window) < 3:
        return None
    rank = len(window)
    sizes = _sizes.with_rank(shape, rank)
    steps = _per_axis(strides, rank, "", "strides")
    gaps = _per_axis(rates or (1,) * rank, rank, "", "rates")
    space = [
        _places(sizes[axis], window[axis], steps[axis], padding, gaps[axis])
        for axis in range(1, rank - 1)
    ]
    return (sizes[0], *space, _sizes.product((*window[1:-1], sizes[-1])))


def _places(size: Size, window: Size, stride: Size, padding: str, gap: Size) -> Size:
    room = _sizes.subtract(size, _sizes.multiply(_sizes.subtract(window, 1), gap))
    if padding != "SAME" and isinstance(room, int) and room < 1:
        return 0
    return slide(size, window, stride, padding, gap)


def spectrogram(shape: Dims, window: int, stride: int) -> Dims:
    """For each channel of [samples, channels], the frequencies in each window."""
    samples, channels = _sizes.with_rank(shape, 2)
    frequencies = 2 ** (window - 1).bit_length() // 2 + 1
    return (channels, _places(samples, window, stride, "VALID", 1), frequencies)


def channels(shape: Dims, layout: str) -> Size:
    """The size of the channel axis."""
    _sizes.need_rank(shape, 2)
    return _channels_last(shape, layout)[-1] if shape else None


def with_channels(shape: Dims, layout: str, size: Size) -> Dims:
    """The shape, whose channel axis must have that size."""
    merged = _sizes.merge_sizes(channels(shape, layout), size, "numbers of channels")
    return shape and _in_layout((*_channels_last(shape, layout)[:-1], merged), layout)


def space_to_depth(shape: Dims, block: int, layout: str) -> Dims:
    """Square blocks of an image, moved into its channels."""
    if "VECT" in layout:
        return _sizes.unknown(5)
    batch, *space, depth = _channels_last(_sizes.with_rank(shape, 4), layout)
    space = [_sizes.divide_exactly(size, block) for size in space]
    return _in_layout((batch, *space, _sizes.multiply(depth, block * block)), layout)


def depth_to_space(shape: Dims, block: int, layout: str) -> Dims:
    """An image's channels, moved into square blocks."""
    if "VECT" in layout:
        return _sizes.unknown(5)
    batch, *space, depth = _channels_last(_sizes.with_rank(shape, 4), layout)
    space = [_sizes.multiply(size, block) for size in space]
    return _in_layout(
        (batch, *space, _sizes.divide_exactly(depth, block * block)), layout
    )


def _blocks(shape: Sizes, block: Sizes, margins: Ints) -> Sizes:
    """Checks the block, and returns the sum of each of its axes' two margins."""
    _sizes.need_rank(shape, len(block) + 1)
    if any(isinstance(size, int) and size < 1 for size in block):
        raise Mismatch(f"the block {spell(block)} must have sizes of at least 1")
    if margins is None or len(margins) != 2 * len(block):
        return (None,) * len(block)
    return tuple(map(_sizes.add, margins[::2], margins[1::2]))


def space_to_batch(shape: Dims, block: Ints, paddings: Ints) -> Dims:
    """Blocks of the padded axes after the first, moved into the first."""
    if shape is None or block is None:
        return shape and _sizes.unknown(len(shape))
    padded = map(_sizes.add, shape[1:], _blocks(shape, block, paddings))
    space = map(_sizes.divide_exactly, padded, block)
    return (_sizes.product((shape[0], *block)), *space, *shape[len(block) + 1 :])


def batch_to_space(shape: Dims, block: Ints, crops: Ints) -> Dims:
    """The reverse of `space_to_batch`."""
    if shape is None or block is None:
        return shape and _sizes.unknown(len(shape))
    margins = _blocks(shape, block, crops)
    space = tuple(map(_sizes.subtract, map(_sizes.multiply, shape[1:], block), margins))
    if any(isinstance(size, int) and size < 0 for size in space):
        raise Mismatch(f"the crops {spell(crops)} take off more than there is")
    batch = _sizes.divide_exactly(shape[0], _sizes.product(block))
    return (batch, *space, *shape[len(block) + 1 :])


def laid_out(shape: Dims, layout: str) -> Dims:
    """The shape, which must have an axis for each letter of a layout such as "NHWC"."""
    # Kernels take other ranks as well, so an unknown one stays unknown.
    return None if shape is None else _sizes.with_rank(shape, len(layout))


def convolution_input(sizes: Ints, filters: Dims, output: Dims, layout: str) -> Dims:
    """The input of a 2-D convolution, given all its sizes or only its height and width."""
    batch = _sizes.with_rank(output, 4, "the output")[0]
    if sizes is not None and len(sizes) == 2:
        depth = _sizes.with_rank(filters, 4, "the filter")[2]
        return _sizes.as_dims(_in_layout((batch, *sizes, depth), layout))
    shape = _sizes.with_rank(_sizes.as_dims(sizes), 4, "the shape of the input")
    return (_sizes.merge_sizes(shape[0], batch, "batch sizes"), *shape[1:])

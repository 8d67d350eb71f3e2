"""How a docstring puts each function that a shape rule may call.

A name in an entry is one of the function's parameters. An entry must be true of every
call, so it may say less than the function knows.
"""

from collections.abc import Mapping
from typing import NamedTuple, TypeAlias


class Like(NamedTuple):
    """The function gives the shape or the size of this term of the rules' notation."""

    term: str


class Words(NamedTuple):
    """A shape, as the words after "the result has".

    Attributes:
        assumes: The parameters that must have their defaults for `text` to be true.
        otherwise: What makes it true, at its end, where attrs set those parameters.
    """

    text: str
    assumes: tuple[str, ...] = ()
    otherwise: str = ""


class Letter(NamedTuple):
    """A size that a pattern shows as a letter, which `text` then explains."""

    letter: str
    text: str


class Python(NamedTuple):
    """A size or a tensor that Python has a way to write."""

    code: str


Wording: TypeAlias = Like | Words | Letter | Python

_UNSAID = Like("?")
_SCALAR = Like("[]")
_VECTOR = Like("[?]")
_SHAPE = Like("shape")

WORDINGS: Mapping[str, Wording] = {
    # Sizes.
    "channels": Letter("c", "the number of channels of {shape}"),
    "count": Letter("n", "the number of elements of {shape}"),
    "count_texts": Python("len({texts})"),
    "equal": Like("a"),
    "least": Python("min({a}, {b})"),
    "length": Python("len({shapes})"),
    "list_length": Letter("n", "the length of the list {tensors}"),
    "most": Python("max({a}, {b})"),
    "positive": _UNSAID,
    "rank": Letter("r", "the rank of {shape}"),
    "size_at": Letter("d", "the size of {shape} along axis {axis}"),
    "slide": _UNSAID,
    "spectrum": Letter("f", "half of {size}, rounded down, plus 1 unless {size} is 0"),
    "total_rows": Letter("n", "the sum of the first sizes of {shapes}"),
    "unique_count": _UNSAID,
    "up_to": Like("size"),
    "width": Letter("w", "the number of bytes in one {dtype}"),
    # These check a shape, or follow a value, and pass the shape on.
    "along": _SHAPE,
    "as_many": _SHAPE,
    "broadcast_to": Like("target"),
    "cast": Like("x"),
    "concat_offsets": Like("shapes"),
    "each": Like("tensors"),
    "exactly": Like("sizes"),
    "fill": _SHAPE,
    "holding": _SHAPE,
    "inverse_permutation": Like("order"),
    "laid_out": _SHAPE,
    "negative": Like("x"),
    "or_else": _SHAPE,
    "rank_between": _SHAPE,
    "reverse": Like("x"),
    "same": Like("x"),
    "scatter": _SHAPE,
    "scatter_nd": _SHAPE,
    "select": _SHAPE,
    "with_channels": _SHAPE,
    "with_diagonals": _SHAPE,
    # Scalars and vectors.
    "broadcast_axes": _VECTOR,
    "broadcast_sizes": _VECTOR,
    "count_up": _VECTOR,
    "difference": _VECTOR,
    "handle": _SCALAR,
    "handle_of_each": _SCALAR,
    "handle_of_pair": _SCALAR,
    "list_cut": _SCALAR,
    "list_resized": _SCALAR,
    "list_with": _SCALAR,
    "new_list": _SCALAR,
    "scalar": _SCALAR,
    "sizes_of": Like("[rank(shape)]"),
    "sizes_of_each": _VECTOR,
    # Shapes that words can give.
    "accumulate": Like("reduce(x, axes, keep_dims)"),
    "alike": Words("the shape of {a} and {b}, of which one may be a scalar instead"),
    "all_alike": Words("the shape that all of {shapes} share, apart from scalars"),
    "broadcast": Words("the shape to which {a} and {b} broadcast"),
    "compare": Words("the shape to which {a} and {b} broadcast, if they do"),
    "concat": Words("the shape of {tensors}, with their sizes along {axis} added up"),
    "constant": Words("the shape of {tensor}"),
    "convolution": Words(
        "the batch size of {shape}, a position for each place that {filters} takes in "
        "it, and as many channels as the last size of {filters}"
    ),
    "depthwise_convolution": Words(
        "the batch size of {shape}, a position for each place that {filters} takes in "
        "it, and as many channels as the product of the last two sizes of {filters}"
    ),
    "either": Words("the shape of one of {tensors}"),
    "elementwise": Like("broadcast(x, y)"),
    "expand_dims": Words("the shape of {x}, with a new axis of size 1 at {axis}"),
    "first": Python("{shapes}[0]"),
    "gather": Words(
        "the shape of {x}, with the shape of {indices} in place of axis {axis}",
        ("batch_dims",),
        ", if {batch_dims} is 0",
    ),
    "gather_nd": Words(
        "the shape of {indices} without its last axis, followed by the axes of {shape} "
        "that an index leaves open"
    ),
    "half": Words("the first half of the axes of {shape}"),
    "insert": Words("the shape of {shape}, with a new axis of size {size} at {axis}"),
    "leading": Words("the shape of {shape} without its last axis"),
    "list_element": Words("the shape of an element of {tensors}"),
    "matmul": Words(
        "the rows of {a} and the columns of {b}",
        ("transpose_a", "transpose_b"),
        ", once {transpose_a} and {transpose_b} are applied",
    ),
    "of_rank": Words("rank {rank}"),
    "pad": Words("the shape of {shape}, with {paddings} added to each axis", ("sign",)),
    "reduce": Words(
        "the shape of {shape} without the axes in {axes}",
        ("keep_dims",),
        ", or with size 1 there if {keep_dims} is true",
    ),
    "reshape": Words("the shape given by {shape}, and as many elements as {x}"),
    "resized": Words("the shape of {shape}, but size {size} along axis {axis}"),
    "split": Words("the shape of {x}, with the size along {axis} divided by {count}"),
    "split_sizes": Words("the shape of {x}, but its share of {sizes} along {axis}"),
    "squeeze": Words(
        "the shape of {x} without the axes in {axes}, or without all axes of size 1 if "
        "that is empty"
    ),
    "stack": Words("the shape that all of {tensors} share, with a new axis at {axis}"),
    "tile": Words("the sizes of {x} times those in {multiples}"),
    "transpose": Words("the sizes of {x} in the order {order}"),
    "transposed": Words(
        "the shape of {shape} with its last two axes swapped",
        ("when",),
        " if {when} is true",
    ),
    "unstack": Words("the shape of {x} without axis {axis}"),
    # These take more than a sentence, which is for the op's description to give.
    "any_batch": _UNSAID,
    "batch_to_space": Like("of_rank(rank(shape))"),
    "batched_convolution": Like("of_rank(rank(shape))"),
    "bitcast": _UNSAID,
    "block": Like("of_rank(rank(x))"),
    "convolution_input": Like("[?, ?, ?, ?]"),
    "depth_to_space": _UNSAID,
    "diagonals_of": _UNSAID,
    "einsum": _UNSAID,
    "einsum_of_two": _UNSAID,
    "element_shape": _UNSAID,
    "exported": _UNSAID,
    "from_diagonals": _UNSAID,
    "held": _UNSAID,
    "largest": _UNSAID,
    "legacy_shape": _UNSAID,
    "list_concat": _UNSAID,
    "list_declared": _UNSAID,
    "look_up": _UNSAID,
    "patches": Like("of_rank(rank(shape))"),
    "pool": Like("of_rank(rank(shape))"),
    "ragged_to_dense": _UNSAID,
    "space_to_batch": Like("of_rank(rank(shape))"),
    "space_to_depth": _UNSAID,
    "spectrogram": Like("[?, ?, ?]"),
    "stitch": _UNSAID,
    "strided_slice": _UNSAID,
    "unique": Like("of_rank(rank(shape))"),
    "with_batch": _UNSAID,
}

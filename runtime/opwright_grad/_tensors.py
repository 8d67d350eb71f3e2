"""What many rules need: shapes that are constants where known, and conjugates."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias, get_args

import opwright as ow
from opwright._ir._facts import fact_of, rely_on_value
from opwright_grad._bodies import beside
from opwright_tf import Ops

Tensor: TypeAlias = ow.Operand[Any]
Dims: TypeAlias = tuple[int | None, ...]

_PARTS: dict[object, Any] = {ow.Complex64: ow.Float32, ow.Complex128: ow.Float64}
_WITH_GRADIENT = frozenset([*get_args(ow.Floating), *_PARTS, ow.Resource, ow.Variant])


def dims(x: Tensor) -> Dims | None:
    """The static shape, or None for an unknown rank. A handle has its variable's."""
    fact = fact_of(x)
    shape = fact.held_shape if x.dtype is ow.Resource else fact.static_shape
    return shape if isinstance(shape, tuple) else None


def _all_known(sizes: Sequence[object] | None) -> list[int] | None:
    known = [size for size in sizes or () if isinstance(size, int)]
    return known if sizes is not None and len(known) == len(sizes) else None


def known_shape(x: Tensor) -> list[int] | None:
    return _all_known(dims(x))


def have_one_shape(x: Tensor, y: Tensor) -> bool:
    """Whether that is certain, which it can be for sizes that only the run knows."""
    shape = fact_of(x).shape
    return shape is not None and None not in shape and shape == fact_of(y).shape


def known_rank(x: Tensor) -> int | None:
    shape = dims(x)
    return None if shape is None else len(shape)


def known_size(x: Tensor, axis: int) -> int | None:
    shape = dims(x)
    return None if shape is None else shape[axis]


def known_value(x: Tensor) -> list[int] | None:
    """The elements of a small tensor of integers, if they are all static."""
    if (value := _all_known(fact_of(x).value)) is not None:
        rely_on_value(x.op, "a gradient holds for that value alone")
    return value


def size_dtype(x: Tensor, *indices: Tensor) -> Any:
    """Int32, unless a static size of `x` or the dtype of some indices needs Int64."""
    is_large = any(size and size >= 2**31 for size in dims(x) or ())
    return ow.Int64 if is_large or ow.Int64 in {i.dtype for i in indices} else ow.Int32


def shape_of(ops: Ops, x: Tensor, dtype: Any = None) -> Tensor:
    """The shape of a tensor, or of the variable behind a handle."""
    dtype = dtype or size_dtype(x)
    shape: Tensor
    if (known := known_shape(x)) is not None:
        shape = ops.constant(known, dtype)
    elif x.dtype is ow.Resource:
        shape = beside(ops, x).variable_shape(x, out_type=dtype)
    else:
        shape = beside(ops, x).shape(x, out_type=dtype)
    return shape


def rank_of(ops: Ops, x: Tensor) -> Tensor:
    rank = known_rank(x)
    return beside(ops, x).rank(x) if rank is None else ops.constant(rank)


def size_of(ops: Ops, x: Tensor, axis: int) -> Tensor:
    size = known_size(x, axis)
    return shape_of(ops, x)[axis] if size is None else ops.constant(size, size_dtype(x))


def zeros_like(ops: Ops, x: Tensor) -> Tensor:
    return zeros_for(ops, x, x.dtype)


def zeros_for(ops: Ops, x: Tensor, dtype: Any) -> Tensor:
    """A gradient of zeros. That of a handle has its variable's dtype."""
    if dtype is ow.Variant:
        return ops.zeros_like(x)
    return ops.zeros(shape_of(ops, x), dtype)


def reshape_like(ops: Ops, g: Tensor, x: Tensor) -> Tensor:
    shape = dims(x)
    if shape is not None and shape.count(None) == 1 and 0 not in shape:
        sizes = [-1 if size is None else size for size in shape]
        return ops.reshape(g, ops.constant(sizes, size_dtype(x)))
    return ops.reshape(g, shape_of(ops, x))


def total(ops: Ops, x: Tensor) -> Tensor:
    return ops.sum(ops.reshape(x, [-1]), 0)


def count_to(ops: Ops, limit: Tensor) -> Tensor:
    return ops.range(ops.constant(0, limit.dtype), limit, 1)


def positions(ops: Ops, shape: Tensor) -> Tensor:
    """A tensor of this shape that counts its elements from 0."""
    return ops.reshape(count_to(ops, ops.prod(shape, 0)), shape)


def rows_or_zeros(ops: Ops, x: Tensor, indices: Tensor) -> Tensor:
    """The rows of `x` at `indices`, with zeros for a negative index."""
    row = ops.shape(x, out_type=size_dtype(x))[1:]
    blank = ops.zeros(ops.concat([[1], row], 0), x.dtype)
    return ops.gather(ops.concat([blank, x], 0), ops.math.maximum(indices, -1) + 1, 0)


def sum_to(ops: Ops, g: Tensor, x: Tensor, *others: Tensor, core: int = 0) -> Tensor:
    """Undoes a broadcast: sums `g` down to the shape of `x`.

    Args:
        others: What `x` was broadcast against. Without them, `g` stands in.
        core: How many of the last axes took no part, such as 2 for matrices.
    """
    plan = _broadcast_axes(x, others or (g,), core)
    if plan is None:
        dtype: Any = ow.Int64 if ow.Int64 in map(size_dtype, (x, g)) else ow.Int32
        shape = shape_of(ops, x, dtype)
        axes = ops.broadcast_gradient_args(shape, ops.shape(g, out_type=dtype)).r0
        return ops.reshape(ops.sum(g, axes), shape)
    added, stretched = plan
    if stretched:
        g = ops.sum(g, stretched, keep_dims=True)
    return ops.sum(g, added) if added else g


def _broadcast_axes(
    x: Tensor, others: Sequence[Tensor], core: int
) -> tuple[list[int], list[int]] | None:
    """The result's axes that `x` lacks, and those where it has 1; None if unknown."""
    own, shapes = fact_of(x).shape, []
    for other in others:
        if other is not x:
            if (shape := fact_of(other).shape) is None:
                return None
            shapes.append(shape)
    if not shapes:
        return [], []
    if own is None:
        return None if any(len(shape) > core for shape in shapes) else ([], [])
    rank = max(len(own), *map(len, shapes))
    stretched = []
    for axis in range(-len(own), -core):
        size = own[axis]
        if isinstance(size, int) and size != 1:
            continue
        met = [s[axis] for s in shapes if len(s) >= -axis]
        if any(other is None or other not in (1, size) for other in met):
            if size != 1:
                return None
            stretched.append(rank + axis)
    return list(range(rank - len(own))), stretched


def is_complex(x: Tensor) -> bool:
    return x.dtype in _PARTS


def conj(ops: Ops, x: Tensor) -> Tensor:
    return ops.math.conj(x) if is_complex(x) else x


def real(ops: Ops, x: Tensor) -> Tensor:
    return ops.math.real(x, Tout=_PARTS[x.dtype]) if is_complex(x) else x


def imag(ops: Ops, x: Tensor) -> Tensor:
    part: Tensor = ops.math.imag(x, Tout=_PARTS[x.dtype])
    return part


def cast(ops: Ops, x: Tensor, dtype: Any) -> Tensor:
    """`x` in a dtype. A real one takes the real part."""
    if dtype not in _PARTS:
        x = real(ops, x)
    elif not is_complex(x):
        x = cast(ops, x, _PARTS[dtype])
    return x if x.dtype is dtype else ops.dtypes.cast(x, dtype)


def real_part(ops: Ops, x: Tensor) -> Tensor:
    """The real part, in the dtype of `x`."""
    return cast(ops, real(ops, x), x.dtype)


def adjoint(ops: Ops, x: Tensor) -> Tensor:
    """The conjugate transpose of each matrix."""
    return conj(ops, ops.linalg.einsum([x], "...ij->...ji"))


def settings(op: Any, *without: str) -> dict[str, Any]:
    """An op's attrs that are no dtypes, as keywords for a related op."""
    return {
        name: value
        for name, value in vars(op.op.attrs).items()
        if not isinstance(value, type) and name not in without
    }


def has_gradient(x: Tensor | ow.Variable[Any]) -> bool:
    """Whether its dtype can have one. A handle may be a variable's or a list's."""
    return x.dtype in _WITH_GRADIENT

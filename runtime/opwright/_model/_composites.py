"""Joins the parts of sparse and ragged values in a signature, by their names."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import count, takewhile

from opwright._formats import SPARSE_PARTS, row_splits_part
from opwright._schema import _shapes
from opwright_proto.meta_graph_pb2 import TensorInfo
from opwright_proto.struct_pb2 import StructuredValue, TypeSpecProto
from opwright_proto.types_pb2 import DT_INT32, DT_INT64


def with_composites(infos: Mapping[str, TensorInfo]) -> dict[str, TensorInfo]:
    """A side of a signature, with `x` in place of parts such as `x.values`.

    Parts whose dtypes or ranks make no such value stay apart.
    """
    joined = dict(infos)
    for name in [k.removesuffix(".values") for k in infos if k.endswith(".values")]:
        levels = (f"{name}.{row_splits_part(n)}" for n in count())
        sparse = [f"{name}.{part}" for part in SPARSE_PARTS]
        ragged = [f"{name}.values", *takewhile(infos.__contains__, levels)]
        for keys, join in (sparse, _sparse), (ragged, _ragged):
            is_free = name not in joined and all(key in joined for key in keys)
            if is_free and (whole := join([infos[key] for key in keys])):
                joined = {k: x for k, x in joined.items() if k not in keys}
                joined[name] = whole
    return joined


def _sparse(parts: Sequence[TensorInfo]) -> TensorInfo | None:
    indices, values, shape = parts
    if not (indices.dtype == shape.dtype == DT_INT64 and _have_ranks(parts, 2, 1, 1)):
        return None
    sizes = (x.size for each in (indices, shape) for x in each.tensor_shape.dim[-1:])
    rank = max(sizes, default=-1)
    info = TensorInfo(dtype=values.dtype)
    for label, part in zip(SPARSE_PARTS, parts, strict=True):
        setattr(info.coo_sparse, f"{label}_tensor_name", part.name)
    dense = _shapes.UNKNOWN_RANK if rank < 0 else (None,) * rank
    _shapes.write(dense, info.tensor_shape)
    return info


def _ragged(parts: Sequence[TensorInfo]) -> TensorInfo | None:
    values, *splits = parts
    dtypes = {each.dtype for each in splits}
    inner = _shapes.read(values.tensor_shape)
    if dtypes not in ({DT_INT32}, {DT_INT64}) or inner == ():
        return None
    if not _have_ranks(splits, *[1] * len(splits)):
        return None
    shape = StructuredValue()
    if isinstance(inner, tuple):
        inner = (None,) * len(parts) + inner[1:]
    _shapes.write(inner, shape.tensor_shape_value)
    state = [
        shape,
        StructuredValue(tensor_dtype_value=values.dtype),
        StructuredValue(int64_value=len(splits)),
        StructuredValue(tensor_dtype_value=splits[0].dtype),
    ]
    spec = TypeSpecProto(
        type_spec_class=TypeSpecProto.RAGGED_TENSOR_SPEC,
        type_spec_class_name="RaggedTensorSpec",
        type_state={"tuple_value": {"values": state}},
        num_flat_components=len(parts),
    )
    return TensorInfo(composite_tensor={"type_spec": spec, "components": parts})


def _have_ranks(parts: Sequence[TensorInfo], *ranks: int) -> bool:
    return all(
        part.tensor_shape.unknown_rank or len(part.tensor_shape.dim) == rank
        for part, rank in zip(parts, ranks, strict=True)
    )

"""What a MetaGraphDef says of its graph, in whichever way its release said it."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress

from google.protobuf.message import DecodeError

from opwright._formats._objects import Objects
from opwright._formats._references import SPARSE_PARTS, node_of, row_splits_part
from opwright_proto.meta_graph_pb2 import (
    AssetFileDef,
    MetaGraphDef,
    SignatureDef,
    TensorInfo,
)
from opwright_proto.struct_pb2 import TypeSpecProto
from opwright_proto.types_pb2 import DT_INT64
from opwright_proto.variable_pb2 import VariableDef

INIT_SIGNATURE = "__saved_model_init_op"
INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")
ASSET_COLLECTION = "saved_model_assets"
# Our own, since a variable in an export of our first release has no `VariableDef`.
TRAINABLE_COLLECTION = "opwright_trainable"


def init_op_names(meta_graph: MetaGraphDef, is_saved_model: bool) -> list[str]:
    """The nodes that TensorFlow's loaders run after they restore."""
    if INIT_SIGNATURE in meta_graph.signature_def:
        outputs = meta_graph.signature_def[INIT_SIGNATURE].outputs
        return [node_of(info.name) for info in outputs.values()][:1]
    names = [name for key in INIT_COLLECTIONS for name in listed_nodes(meta_graph, key)]
    if is_saved_model and not names:
        local = variable_defs(meta_graph, "local_variables").values()
        names = [node_of(x.initializer_name) for x in local if x.initializer_name]
        return [*names, *listed_nodes(meta_graph, "table_initializer")]
    return names[:1]


def listed_nodes(meta_graph: MetaGraphDef, collection: str) -> list[str]:
    if collection not in meta_graph.collection_def:
        return []
    return [*map(node_of, meta_graph.collection_def[collection].node_list.value)]


def callable_signatures(meta_graph: MetaGraphDef) -> dict[str, SignatureDef]:
    """All but those that only name an op for the loaders."""
    known = meta_graph.signature_def
    return {k: known[k] for k in sorted(known) if not k.startswith("__saved_model_")}


def asset_names(meta_graph: MetaGraphDef) -> dict[str, str]:
    """The name in `assets/` of the file whose path is fed to each node."""
    assets = [*meta_graph.asset_file_def]
    if not assets and ASSET_COLLECTION in meta_graph.collection_def:
        for packed in meta_graph.collection_def[ASSET_COLLECTION].any_list.value:
            with suppress(DecodeError):
                assets.append(AssetFileDef.FromString(packed.value))
    return {node_of(asset.tensor_info.name): asset.filename for asset in assets}


def variable_defs(meta_graph: MetaGraphDef, collection: str) -> dict[str, VariableDef]:
    found = {}
    if collection in meta_graph.collection_def:
        for data in meta_graph.collection_def[collection].bytes_list.value:
            with suppress(DecodeError):
                variable = VariableDef.FromString(data)
                found[node_of(variable.variable_name)] = variable
    return found


def trainable_names(
    meta_graph: MetaGraphDef, keys: Mapping[str, str]
) -> set[str] | None:
    """The variables to train, or None if it does not say.

    Args:
        keys: The checkpoint's key of each variable. It is the path of its Python object.
    """
    collections = meta_graph.collection_def
    if TRAINABLE_COLLECTION in collections:
        return {*listed_nodes(meta_graph, TRAINABLE_COLLECTION)}
    if meta_graph.object_graph_def.nodes:
        objects = Objects(meta_graph.object_graph_def)
        return {name for name, key in keys.items() if objects.is_trainable(key)}
    if "variables" not in collections and "trainable_variables" not in collections:
        return None
    # The first releases listed names, and later ones whole `VariableDef`s.
    listed = listed_nodes(meta_graph, "trainable_variables")
    return {*listed, *variable_defs(meta_graph, "trainable_variables")}


def tensors_by_name(infos: Mapping[str, TensorInfo]) -> dict[str, TensorInfo]:
    """A side of a signature. A sparse or ragged value gives its parts, as `x.values`."""
    return dict(part for key in sorted(infos) for part in _parts(key, infos[key]))


def _parts(name: str, info: TensorInfo) -> Iterator[tuple[str, TensorInfo]]:
    if info.HasField("coo_sparse"):
        for label in SPARSE_PARTS:
            yield f"{name}.{label}", TensorInfo(
                name=getattr(info.coo_sparse, f"{label}_tensor_name"),
                dtype=info.dtype if label == "values" else DT_INT64,
                tensor_shape={"dim": [{"size": -1}] * (1 + (label == "indices"))},
            )
    elif info.HasField("composite_tensor"):
        parts = info.composite_tensor.components
        labels = _labels(info.composite_tensor.type_spec, len(parts))
        for label, part in zip(labels, parts, strict=False):
            yield from _parts(f"{name}.{label}", part)
    else:
        yield name, info


def _labels(spec: TypeSpecProto, count: int) -> list[str]:
    known = {
        TypeSpecProto.SPARSE_TENSOR_SPEC: [*SPARSE_PARTS],
        TypeSpecProto.INDEXED_SLICES_SPEC: ["values", "indices", "dense_shape"],
        TypeSpecProto.RAGGED_TENSOR_SPEC: [
            "values",
            *map(row_splits_part, range(count)),
        ],
    }.get(spec.type_spec_class, [])
    return [*known, *map(str, range(len(known), count))]

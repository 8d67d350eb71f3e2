"""What an export says around its graph, and how much of a loaded model's still holds."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath

from opwright._formats import (
    ASSET_COLLECTION,
    INIT_COLLECTIONS,
    INIT_SIGNATURE,
    TRAINABLE_COLLECTION,
    Asset,
    node_of,
    variable_defs,
)
from opwright._model._base import ModelGraph
from opwright._model._contents import variable_names
from opwright._model._variable import is_trainable
from opwright_proto.meta_graph_pb2 import MetaGraphDef
from opwright_proto.variable_pb2 import VariableDef

_VARIABLE_COLLECTIONS = ("variables", "global_step")
# Their items name nodes, in messages that only TensorFlow's Python reads.
_NODE_BOUND_COLLECTIONS = ("cond_context", "while_context", "queue_runners")


def drop_stale_collections(
    meta_graph: MetaGraphDef, graph: ModelGraph, is_edited: bool
) -> Iterator[str]:
    """Leaves only what names nodes that the graph has. Tells of each that goes whole."""
    variables = {*variable_names(graph), *graph._state.asset_variables}
    for key, collection in sorted(meta_graph.collection_def.items()):
        if collection.HasField("node_list"):
            names = collection.node_list.value
            names[:] = [x for x in names if node_of(x) in graph._operations]
        elif key in _VARIABLE_COLLECTIONS or key.endswith("_variables"):
            collection.bytes_list.value[:] = [
                each.SerializeToString()
                for name, each in variable_defs(meta_graph, key).items()
                if name in variables and _is_whole(each, graph)
            ]
        elif key == "savers" and not meta_graph.HasField("saver_def"):
            del meta_graph.collection_def[key]
        elif is_edited and key in _NODE_BOUND_COLLECTIONS:
            del meta_graph.collection_def[key]
            yield f"the collection {key!r}"


def list_variables(
    meta_graph: MetaGraphDef,
    graph: ModelGraph,
    stored: Mapping[str, VariableDef],
    local: Mapping[str, VariableDef],
) -> None:
    """Lists the variables that are in the checkpoint, and those that the init op assigns."""
    trainable = [name for name in variable_names(graph) if is_trainable(graph, name)]
    listed = {**local, **stored}
    local = {**variable_defs(meta_graph, "local_variables"), **local}
    for key, items in {
        "variables": [*stored.values()],
        "local_variables": [x for name, x in local.items() if name not in stored],
        "trainable_variables": [listed[name] for name in trainable if name in listed],
    }.items():
        meta_graph.collection_def.pop(key, None)
        for item in items:
            value = meta_graph.collection_def[key].bytes_list.value
            value.append(item.SerializeToString())
    if variable_names(graph):
        nodes = meta_graph.collection_def[TRAINABLE_COLLECTION].node_list
        nodes.SetInParent()
        nodes.value[:] = trainable


def set_init_op(meta_graph: MetaGraphDef, name: str | None) -> None:
    """Not as a signature: `tf.saved_model.load` would fail on an asset's placeholder."""
    meta_graph.signature_def.pop(INIT_SIGNATURE, None)
    for key in INIT_COLLECTIONS:
        meta_graph.collection_def.pop(key, None)
    if name:
        meta_graph.collection_def[INIT_COLLECTIONS[0]].node_list.value.append(name)


def list_assets(
    meta_graph: MetaGraphDef, assets: Mapping[str, Asset], taken: Iterable[str]
) -> dict[str, Asset]:
    """Gives the assets by their paths in the folder. Two of one name stay apart."""
    meta_graph.ClearField("asset_file_def")
    meta_graph.collection_def.pop(ASSET_COLLECTION, None)
    used, paths = {*taken}, dict[Asset, PurePosixPath]()
    for node, asset in assets.items():
        if asset not in paths:
            path = PurePosixPath("assets", asset.name)
            while str(path) in used:
                path = path.with_name(f"_{path.name}")
            used.add(str(path))
            paths[asset] = path
        meta_graph.asset_file_def.add(
            tensor_info={"name": f"{node}:0"},
            filename=str(paths[asset].relative_to("assets")),
        )
    return {str(path): asset for asset, path in paths.items()}


def _is_whole(variable: VariableDef, graph: ModelGraph) -> bool:
    names = (
        variable.initializer_name,
        variable.snapshot_name,
        variable.initial_value_name,
    )
    return all(node_of(name) in graph._operations for name in names if name)

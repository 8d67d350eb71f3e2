"""Fills the record of a loaded graph's state, from what its files say."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path

from opwright._formats import (
    Asset,
    Checkpoint,
    FileError,
    ModelFile,
    asset_names,
    callable_signatures,
    index_file,
    init_op_names,
    variable_defs,
)
from opwright._formats._meta_graphs import trainable_names
from opwright._ir._collector import collector_paused
from opwright._ir._op_kinds import ASSIGNMENTS, TABLE_IMPORT
from opwright._ir._operation import Operation
from opwright._model._assignments import Assignments, needed_by
from opwright._model._base import ModelGraph
from opwright._model._contents import variable_names
from opwright._model._mending import join_saved_variables, name_anonymous_tables
from opwright._model._objects import saved_functions, stored_gradients
from opwright._model._stored import Declared, Key, Stored
from opwright._model._variable import is_trainable
from opwright_proto.meta_graph_pb2 import MetaGraphDef
from opwright_proto.saved_model_pb2 import SavedModel
from opwright_proto.variable_pb2 import VariableDef

WEIGHTS_PREFIX = "variables/variables"
_OBJECTS_KEY = "_CHECKPOINTABLE_OBJECT_GRAPH"


@collector_paused()
def read_state(
    graph: ModelGraph,
    file: ModelFile,
    meta_graph: MetaGraphDef,
    prefix: str | PathLike[str] | None = None,
) -> None:
    """Opens a model's checkpoint and assets, and finds what they fill. The graph may be damaged.

    Args:
        prefix: The checkpoint, if it is not the one that lies with the model.
    """
    state, assignments = graph._state, Assignments()
    is_saved_model = isinstance(file.message, SavedModel)
    has_objects = bool(meta_graph.object_graph_def.nodes)
    if has_objects and graph._header.library.registered_gradients:
        graph._library.stored_gradients = stored_gradients(graph, meta_graph)
    if has_objects:
        name_anonymous_tables(graph)
    state.meta_graph, state.signatures = meta_graph, callable_signatures(meta_graph)
    state.checkpoint = _checkpoint(file, meta_graph, prefix)
    state.assets = _assets(meta_graph, file.path.parent) if is_saved_model else {}
    state.steps = init_op_names(meta_graph, is_saved_model)
    state.asset_variables = {
        each.target
        for each in assignments.made_by(
            _needed(graph, state.steps) if state.assets else []
        )
        if each.op in ASSIGNMENTS and isinstance(each.target, str)
        if each.values and each.values[0] in state.assets
    }
    variables = {
        name: Declared.by(graph.operation(name)) for name in variable_names(graph)
    }
    found, restored = _follow_saver(graph, assignments, variables)
    if has_objects:
        keys = {name: stored[0].key.name for name, stored in found.items()}
        for old, new in join_saved_variables(graph, keys).items():
            found[new] = found.pop(old)
            del variables[old]
    state.store(found)
    state.keys = {name: tuple(x.key for x in each) for name, each in found.items()}
    state.initializers = first_assignments(
        graph, variables.keys() - restored - found.keys()
    )

    keys = {name: each[0].name for name, each in state.keys.items()}
    listed = trainable_names(meta_graph, keys)
    for name in variables:
        state.trainable[name] = (
            name in listed
            if listed is not None
            else bool(variables[name].dtype) and is_trainable(graph, name)
        )
    if has_objects:
        state.functions = saved_functions(graph, meta_graph, keys)


def first_assignments(graph: ModelGraph, variables: Iterable[str]) -> dict[str, str]:
    """For each variable that the init op assigns before it does anything else to it, that node."""
    unfilled, found = {*variables}, {}
    for op in _needed(graph, graph._state.steps) if unfilled else ():
        for position, edge in enumerate(op._readable_edges()):
            if edge.op.name in unfilled and op.type in ASSIGNMENTS and not position:
                found[edge.op.name] = op.name
            unfilled.discard(edge.op.name)
    return found


def _needed(graph: ModelGraph, names: Iterable[str]) -> list[Operation]:
    return needed_by(graph._nodes_among(names))


def _follow_saver(
    graph: ModelGraph, assignments: Assignments, variables: Mapping[str, Declared]
) -> tuple[dict[str, list[Stored]], set[object]]:
    """The stored values of variables and tables, and all that the saver assigns in any way."""
    state, stored = graph._state, dict[str, list[Stored]]()
    if (checkpoint := state.checkpoint) is None:
        return stored, set()
    restore_op = state.meta_graph.saver_def.restore_op_name
    found = assignments.made_by(
        _needed(graph, [restore_op]) if restore_op else graph.operations
    )
    unused = {key for x in found if x.op == "RestoreV2" for key in x.values}
    for op, target, values in found:
        keys = [value for value in values if isinstance(value, Key)]
        if not isinstance(target, str) or len(keys) != len(values):
            continue
        if op in ASSIGNMENTS and len(keys) == 1 and target in variables:
            dtype = variables[target].dtype
            if dtype is not None and dtype._kind != "opaque":
                stored.setdefault(
                    target, [Stored(checkpoint, keys[0], variables[target])]
                )
                unused -= {*keys}
        elif op == TABLE_IMPORT and len(keys) == 2:
            stored[target] = [Stored(checkpoint, key) for key in keys]
            unused -= {*keys}
    if restore_op:
        names = {key.name for key in unused if isinstance(key, Key)}
        state.opaque_keys = frozenset(names - {_OBJECTS_KEY})
        return stored, {each.target for each in found if each.op in ASSIGNMENTS}
    # With no saver to follow, the keys are those of the one that a loader would make.
    listed = variable_defs(state.meta_graph, "variables")
    present = checkpoint if isinstance(checkpoint, Checkpoint) else ()
    for name, declared in variables.items():
        key = _default_key(name, listed.get(name, VariableDef()))
        is_named = name in stored and stored[name][0].key.name in present
        if not is_named and (key.name in present or name in listed):
            stored[name] = [Stored(checkpoint, key, declared)]
    return stored, set()


def _default_key(name: str, variable: VariableDef) -> Key:
    part = variable.save_slice_info_def
    if not part.full_name:
        return Key(name)
    extents = zip(part.var_offset, part.var_shape, strict=False)
    slices = ":".join(f"{start},{size}" for start, size in extents)
    return Key(part.full_name, " ".join([*map(str, part.full_shape), slices]))


def _assets(meta_graph: MetaGraphDef, folder: Path) -> dict[str, Asset]:
    names = asset_names(meta_graph)
    assets = {name: Asset(folder / "assets", name) for name in {*names.values()}}
    return {node: assets[name] for node, name in names.items()}


def _checkpoint(
    model: ModelFile, meta_graph: MetaGraphDef, prefix: str | PathLike[str] | None
) -> Checkpoint | FileError | None:
    if prefix is not None:
        return Checkpoint(prefix)
    has_saver = bool(meta_graph.saver_def.restore_op_name)
    if isinstance(model.message, SavedModel):
        prefix = model.path.parent / WEIGHTS_PREFIX
        if not has_saver and not variable_defs(meta_graph, "variables"):
            return None
    elif isinstance(model.message, MetaGraphDef):
        prefix = str(model.path).removesuffix(".meta")
        if not has_saver and not index_file(prefix).exists():
            return None
    else:
        return None
    try:
        return Checkpoint(prefix)
    except FileError as error:
        # The graph is of use without it, so only what needs a weight fails.
        return error.with_traceback(None)

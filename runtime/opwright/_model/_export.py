"""Exports a graph as a SavedModel. All that it adds goes into a copy of the graph."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from opwright._formats import (
    SAVED_MODEL_FILE,
    Asset,
    Checkpoint,
    CheckpointWriter,
    FileError,
    as_tags,
    callable_signatures,
    node_of,
    variable_defs,
)
from opwright._ir import _size
from opwright._ir._op_kinds import STATIC_TABLES
from opwright._ir._scope import ControlDependency, operations_of
from opwright._ir._walks import upstream
from opwright._ir._writing import write_graph
from opwright._model import _assets, _contents, _export_graph, _meta_graph, _signatures
from opwright._model._base import ModelGraph
from opwright._model._export_gradients import export_stored_gradients
from opwright._model._folder import exporting_to, mark_as_ours
from opwright._model._given import changes_to_cover, checked_values, refuse_to_guess
from opwright._model._loading import OBJECT_FILES
from opwright._model._reading import WEIGHTS_PREFIX
from opwright._model._saver import Saver, copy_checkpoint, variable_def
from opwright._model._serving import filled_by, unfilled
from opwright._model._signature import Signature
from opwright._model._state import tensor_names
from opwright._model._stored import Held
from opwright._model._variable import is_trainable
from opwright._model.passes._freeze import frozen
from opwright._model.passes._restate import with_values
from opwright._schema import _origin
from opwright._schema._errors import ArgumentError, Misfit, blaming, brief
from opwright_proto.meta_graph_pb2 import MetaGraphDef
from opwright_proto.saved_model_pb2 import SavedModel

_HOW_TO_FILL = (
    "Pass what fills them in `on_load`, or their values in `values`, or export "
    "`session.snapshot()`"
)


def export(
    graph: ModelGraph,
    path: Path,
    signatures: Mapping[str, Signature],
    values: Mapping[Any, object] | None,
    on_load: ControlDependency,
    tags: Collection[str] | None,
    weights: str,
) -> None:
    with blaming("export", "weights"):
        if weights not in ("graph", "checkpoint"):
            raise Misfit(
                f"it must be 'graph' or 'checkpoint', but got {brief(weights)}"
            )
    with blaming("export", "on_load"):
        last = [graph._own_operation(op).name for op in operations_of([on_load])]
    with blaming("export", "signatures"):
        if not isinstance(signatures, Mapping):
            problem = f"it must map names to signatures, but got {brief(signatures)}"
            raise Misfit(problem)
        loaded = graph._state.signatures
        served = loaded | {
            key: _signatures.describe(graph, key, x) for key, x in signatures.items()
        }
    new = {k for k, x in served.items() if all(x is not y for y in loaded.values())}
    given = checked_values("export", graph, values, copies=False)
    changed = changes_to_cover(graph, values)
    part = _export_graph.served_part(
        with_values(graph, given) if given else graph, served, last
    )
    refuse_to_guess("export", changed, part, given, part._nodes_named(last))
    _prepare(part, last, new)
    final = _in_one_file(part, last) if weights == "graph" else _with_checkpoint(part)
    if final is not part:
        # What it has replaced goes, and so does what only that needed.
        final = _export_graph.served_part(final, final._state.signatures, last)
    _Exporter(final, last, new).write(path.resolve(), tags)


def _prepare(part: ModelGraph, last: Sequence[str], new: Collection[str]) -> None:
    """Refuses a model that cannot serve, and finds the files that it needs."""
    state, on_load = part._state, part._nodes_named(last)
    for op in filled_by(part, upstream(on_load)):
        if op.type in STATIC_TABLES:
            state.tables.pop(op.name, None)  # It can be filled only once.
    steps = [*part._nodes_named(state.steps), *on_load]
    _export_graph.refuse_placeholders(part, steps)
    _export_graph.refuse_random_starts(part)
    for problem in unfilled(part, on_load, new):
        raise ArgumentError(f"export: {problem}. {_HOW_TO_FILL}.")
    _assets.find_assets(part, upstream(steps))


def _with_checkpoint(part: ModelGraph) -> ModelGraph:
    """A graph in which each constant initial value is a stored weight."""
    values = {
        name: (_contents.held_by(constant),)
        for name in part._state.initializers
        if (constant := _contents.initial_constant(part, name))
    }
    return with_values(part, values) if values else part


def _in_one_file(part: ModelGraph, last: Sequence[str]) -> ModelGraph:
    part._state.outputs = [*last]
    try:
        part = frozen(part)
    except FileError:
        raise
    except ValueError as error:
        problem = str(error).removeprefix("freeze: ")
        raise ArgumentError(
            f"export, argument 'weights': \"graph\" freezes the model, but {problem}"
        ) from None
    _export_graph.put_tables_in_graph(part)
    return part


class _Exporter:
    """Writes a graph that is its own to change, with what still holds of a loaded model.

    Args:
        on_load: The nodes to run after the model's own steps.
        new: The signatures that the model was not loaded with.
    """

    def __init__(
        self, graph: ModelGraph, on_load: Sequence[str], new: Collection[str]
    ) -> None:
        self._graph, self._on_load, self._new = graph, on_load, new
        state = graph._state
        # Only then do its Python objects and its other graphs still describe it.
        self._is_as_loaded = state.outline_as_loaded == state.outline() and not on_load
        self._losses: list[str] = []
        self._old_checkpoint = self._checkpoint_to_keep()
        self._saver: Saver | None = None

    def write(self, folder: Path, tags: Collection[str] | None) -> None:
        model = SavedModel(saved_model_schema_version=1)
        meta_graph = model.meta_graphs.add()
        files = self._inherit(model)
        tags = as_tags(tags or [*meta_graph.meta_info_def.tags] or ["serve"])
        meta_graph.meta_info_def.tags[:] = tags
        if any(sorted(x.meta_info_def.tags) == tags for x in model.meta_graphs[1:]):
            raise ArgumentError(
                f"export, argument 'tags': the model has another graph for {tags}."
            )
        files |= self._describe(meta_graph, files)
        with exporting_to(folder) as draft:
            for name, file in files.items():
                file.copy_to(draft / name)
            mark_as_ours(meta_graph, draft)
            (draft / SAVED_MODEL_FILE).write_bytes(_size.serialize(model))
            self._write_checkpoint(draft / WEIGHTS_PREFIX)
            if self._losses:
                _origin.warn(
                    f"The export leaves out {'; '.join(self._losses)}.", UserWarning
                )

    def _checkpoint_to_keep(self) -> Checkpoint | None:
        """The loaded checkpoint, if nothing has changed or only its own saver can restore it."""
        state = self._graph._state
        if not (self._is_as_loaded or state.opaque_keys):
            return None
        if len(self._graph._saver_nodes()) < len(state.saver_names):
            if state.opaque_keys:
                self._losses.append(
                    "the state that only the model's own saver restores"
                )
            return None
        values = [x for each in state.values().values() for x in each]
        if isinstance(state.checkpoint, FileError):
            if not all(isinstance(x, Held) for x in values):
                raise state.checkpoint.again()
            self._is_as_loaded &= not values
            return None
        for value in values:
            if not isinstance(value, Held):
                value.check()
        return state.checkpoint

    def _inherit(self, model: SavedModel) -> dict[str, Asset]:
        """Takes what still holds of a loaded model, and returns the files to copy with it."""
        state, (meta_graph,) = self._graph._state, model.meta_graphs
        meta_graph.CopyFrom(state.meta_graph)
        files = dict(state.files)
        if state.unread:
            self._losses.append(
                f"fields of the text that we do not know ({state.unread})"
            )
        if not self._is_as_loaded or state.unread:
            # Given these, TensorFlow's Python would load them and nothing else.
            if meta_graph.HasField("object_graph_def"):
                meta_graph.ClearField("object_graph_def")
                self._losses.append(
                    "the model's Python objects, so TensorFlow loads it as its "
                    "signatures and variables alone"
                )
            self._losses += [name for name in OBJECT_FILES if files.pop(name, None)]
        if self._is_as_loaded:
            model.meta_graphs.extend(state.other_graphs)
        else:
            tags = (sorted(each.meta_info_def.tags) for each in state.other_graphs)
            self._losses += [f"the graph with the tags {each}" for each in tags]
        return files

    def _describe(
        self, meta_graph: MetaGraphDef, taken: Iterable[str]
    ) -> dict[str, Asset]:
        """Fills in the graph and all that names its nodes, and gives the assets by path."""
        graph = self._graph
        if meta_graph.HasField("object_graph_def"):
            write_graph(graph, meta_graph.graph_def)
            return {f"assets/{x.name}": x for x in graph._state.assets.values()}
        if self._old_checkpoint is None and meta_graph.HasField("saver_def"):
            graph = self._graph = self._without_saver()
            meta_graph.ClearField("saver_def")
        _size.check_nodes(graph.operations, graph._loaded_bytes)
        _export_graph.join_handles(graph)
        export_stored_gradients(graph)
        self._add_signatures(meta_graph)
        _assets.hide_paths(graph)
        is_edited = graph._state.outline_as_loaded is None
        self._losses += _meta_graph.drop_stale_collections(meta_graph, graph, is_edited)
        init_op = _export_graph.add_init_op(graph, graph._nodes_named(self._on_load))
        _meta_graph.set_init_op(meta_graph, init_op.name if init_op else None)
        self._add_saver(meta_graph)
        write_graph(graph, meta_graph.graph_def)
        _export_graph.lower_pure_loops(meta_graph.graph_def)
        return _meta_graph.list_assets(meta_graph, graph._state.assets, taken)

    def _without_saver(self) -> ModelGraph:
        graph, state = self._graph, self._graph._state
        unwanted = {op.name for op in upstream(graph._saver_nodes())}
        state.loaded -= unwanted - {*state.weights, *state.tables}
        state.opaque_keys = frozenset()
        return _export_graph.served_part(graph, state.signatures, self._on_load)

    def _add_signatures(self, meta_graph: MetaGraphDef) -> None:
        graph, callable_keys = self._graph, {*callable_signatures(meta_graph)}
        for key, signature in [*meta_graph.signature_def.items()]:
            if key in callable_keys or not all(
                node_of(name) in graph._operations for name in tensor_names(signature)
            ):
                del meta_graph.signature_def[key]
        for key, signature in graph._state.signatures.items():
            meta_graph.signature_def[key].CopyFrom(signature)
            _signatures.separate(graph, meta_graph.signature_def[key], key in self._new)
            if graph._state.assets:
                needed = _signatures.needed_for(graph, signature)
                _assets.hold_in_variables(graph, needed)

    def _add_saver(self, meta_graph: MetaGraphDef) -> None:
        graph, state, old = self._graph, self._graph._state, self._old_checkpoint
        new = {k: x for k, x in state.values().items() if not self._old_saver_has(k)}
        if new:
            base = None if old is None else meta_graph.saver_def
            self._saver = Saver(graph, base, old or ())
            for name, values in new.items():
                self._saver.add(name, values)
            meta_graph.saver_def.CopyFrom(self._saver.finish())
        if self._is_as_loaded and old is not None:
            return
        known = variable_defs(meta_graph, "variables")
        stored = {}
        for name in state.weights:
            restore = self._saver and self._saver.restore_of(name)
            initializer = (
                restore.name if restore else meta_graph.saver_def.restore_op_name
            )
            stored[name] = known.get(name) or variable_def(graph, name, initializer)
            stored[name].trainable = is_trainable(graph, name)
        local = {
            name: variable_def(graph, name, initializer)
            for name, initializer in state.initializers.items()
            if _contents.is_variable(graph, name)
        }
        _meta_graph.list_variables(meta_graph, graph, stored, local)

    def _old_saver_has(self, name: str) -> bool:
        return self._old_checkpoint is not None and name in self._graph._state.keys

    def _write_checkpoint(self, prefix: Path) -> None:
        old, state = self._old_checkpoint, self._graph._state
        if old is None and self._saver is None:
            return
        with CheckpointWriter(prefix) as writer:
            if old is not None:
                changes = [
                    (key, value.array)
                    for name, values in state.values().items()
                    for key, value in zip(
                        state.keys.get(name, ()), values, strict=False
                    )
                    if isinstance(value, Held)
                ]
                copy_checkpoint(writer, old, changes)
            for key, value in self._saver.entries.items() if self._saver else ():
                writer.add(key, value.view(), value.dtype)

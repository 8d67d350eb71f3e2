"""Exports a graph as a SavedModel. All that it adds goes into a copy of the graph."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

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
from opwright._ir._op_kinds import ASSIGNMENTS
from opwright._ir._operation import Operation
from opwright._ir._scope import ControlDependency, operations_of
from opwright._ir._storage import storage
from opwright._ir._walks import upstream
from opwright._ir._writing import write_graph
from opwright._model import _contents, _meta_graph, _signatures
from opwright._model._assignments import Assignments
from opwright._model._base import ModelGraph
from opwright._model._export_graph import (
    add_init_op,
    without_unserved_gradients,
    working_copy,
)
from opwright._model._folder import exporting_to, mark_as_ours
from opwright._model._loading import OBJECT_FILES
from opwright._model._reading import WEIGHTS_PREFIX
from opwright._model._saver import Saver, copy_checkpoint, given, variable_def
from opwright._model._signature import Signature
from opwright._model._state import tensor_names
from opwright._model._variable import Variable, is_trainable
from opwright._schema import _origin
from opwright._schema._errors import ArgumentError, Misfit, blaming, brief
from opwright_proto.meta_graph_pb2 import MetaGraphDef, SignatureDef
from opwright_proto.saved_model_pb2 import SavedModel

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from opwright._model._saver import Read


def export(
    graph: ModelGraph,
    path: Path,
    signatures: Mapping[str, Signature],
    values: Mapping[Any, object],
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
        last_steps = [*operations_of([on_load])]
        for op in last_steps:
            if op._scope._environment is not graph:
                raise Misfit(f"{op!r} is not in this graph")
    with blaming("export", "signatures"):
        if not isinstance(signatures, Mapping):
            problem = f"it must map names to signatures, but got {brief(signatures)}"
            raise Misfit(problem)
        described = {k: _signatures.describe(graph, x) for k, x in signatures.items()}
    with blaming("export", "values"):
        arrays = _arrays(graph, values)
    served, last = graph._state.signatures | described, [op.name for op in last_steps]
    called = [*(name for each in served.values() for name in tensor_names(each)), *last]
    graph = without_unserved_gradients(graph, called)
    draft = _Exporter(graph, served, arrays, last, weights == "checkpoint")
    draft.write(path.resolve(), tags)


def _arrays(graph: ModelGraph, values: Mapping[Any, object]) -> dict[str, NDArray[Any]]:
    if not isinstance(values, Mapping):
        raise Misfit(f"it must map variables to values, but got {brief(values)}")
    arrays, aliases = {}, _contents.aliases(graph)
    for key, value in values.items():
        is_ours = isinstance(key, Variable) and key.handle._environment is graph
        name = key.name if is_ours else key
        if not isinstance(name, str) or not _contents.is_variable(graph, name):
            raise Misfit(f"{brief(key)} is not a variable of this graph")
        arrays[aliases.get(name, name)] = _contents.fitted(graph, name, value)
    return arrays


class _Exporter:
    """Decides which values go into the checkpoint, and what of a loaded model stays."""

    def __init__(
        self,
        graph: ModelGraph,
        signatures: Mapping[str, SignatureDef],
        values: Mapping[str, NDArray[Any]],
        last_steps: Sequence[str],
        uses_checkpoint: bool,
    ) -> None:
        self._graph, self._signatures, self._values = graph, signatures, values
        self._last_steps, self._uses_checkpoint = last_steps, uses_checkpoint
        self._state = state = graph._state
        self._stored = self._values_to_store()
        outline = replace(state, signatures=dict(signatures)).outline()
        # Only then do its Python objects and its other graphs still describe it.
        self._is_as_loaded = (
            state.outline_as_loaded == outline
            and state.weights.keys() == self._stored.keys()
            and not last_steps
        )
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

    def _values_to_store(self) -> dict[str, Read]:
        graph, model, steps = self._graph, self._state, {*self._state.steps}
        stored: dict[str, Read] = {name: x.read for name, x in model.weights.items()}
        for name in model.initializers if self._uses_checkpoint else ():
            if constant := _contents.initial_constant(graph, name):
                stored[name] = partial(_contents.value_of, constant)
        for name, array in self._values.items():
            if self._uses_checkpoint or model.initializers.get(name) not in steps:
                stored[name] = given(array)
        return stored

    def _checkpoint_to_keep(self) -> Checkpoint | None:
        """The loaded checkpoint, if nothing has changed or only its own saver can restore it."""
        state = self._state
        if not (self._is_as_loaded or state.opaque_keys):
            return None
        if len(self._graph._saver_nodes()) < len(state.saver_names):
            if state.opaque_keys:
                self._losses.append(
                    "the state that only the model's own saver restores"
                )
            return None
        if isinstance(state.checkpoint, FileError):
            if (
                self._state.weights.keys() <= self._values.keys()
                and not self._state.tables
            ):
                self._is_as_loaded = self._is_as_loaded and not self._state.weights
                return None
            raise state.checkpoint.again()
        for stored in self._state.weights.values():
            stored.check()
        return state.checkpoint

    def _inherit(self, model: SavedModel) -> dict[str, Asset]:
        """Takes what still holds of a loaded model, and returns the files to copy with it."""
        state, (meta_graph,) = self._state, model.meta_graphs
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
        if meta_graph.HasField("object_graph_def"):
            write_graph(self._graph, meta_graph.graph_def)
            return {f"assets/{x.name}": x for x in self._state.assets.values()}
        work = self._working_copy(meta_graph)
        callable_keys = {*callable_signatures(meta_graph)}
        for key, signature in [*meta_graph.signature_def.items()]:
            if key in callable_keys or not all(
                node_of(name) in work._operations for name in tensor_names(signature)
            ):
                del meta_graph.signature_def[key]
        for key, signature in self._signatures.items():
            meta_graph.signature_def[key].CopyFrom(signature)
            is_new = all(signature is not x for x in self._state.signatures.values())
            _signatures.separate(work, meta_graph.signature_def[key], is_new)
        is_edited = self._state.outline_as_loaded is None
        self._losses += _meta_graph.drop_stale_collections(meta_graph, work, is_edited)
        constants = {k: x for k, x in self._values.items() if k not in self._stored}
        init_op = add_init_op(work, constants, self._last_steps)
        _meta_graph.set_init_op(meta_graph, init_op.name if init_op else None)
        self._add_saver(work, meta_graph)
        write_graph(work, meta_graph.graph_def)
        self._check_variables(work, meta_graph, init_op)
        return _meta_graph.list_assets(meta_graph, work._state.assets, taken)

    def _working_copy(self, meta_graph: MetaGraphDef) -> ModelGraph:
        unwanted, saver = [], meta_graph.saver_def
        if self._old_checkpoint is None:
            unwanted = [*map(node_of, (saver.restore_op_name, saver.save_tensor_name))]
            meta_graph.ClearField("saver_def")
        tensors = [x for each in self._signatures.values() for x in tensor_names(each)]
        called = [*map(node_of, tensors), *self._last_steps]
        return working_copy(self._graph, self._stored, unwanted, called)

    def _add_saver(self, work: ModelGraph, meta_graph: MetaGraphDef) -> None:
        model, old = work._state, self._old_checkpoint
        variables = [name for name in self._stored if not self._old_saver_has(name)]
        tables = [name for name in model.tables if not self._old_saver_has(name)]
        if variables or tables:
            base = None if old is None else meta_graph.saver_def
            self._saver = saver = Saver(work, base, old or ())
            for name in variables:
                saver.add_variable(name, self._stored[name])
            for name in tables:
                saver.add_table(name, model.tables[name])
            meta_graph.saver_def.CopyFrom(saver.finish())
        if self._is_as_loaded and old is not None:
            return
        known = variable_defs(meta_graph, "variables")
        stored, local = {}, {}
        for name in self._stored:
            restore = self._saver and self._saver.restore_of(name)
            initializer = (
                restore.name if restore else meta_graph.saver_def.restore_op_name
            )
            stored[name] = known.get(name) or variable_def(work, name, initializer)
            stored[name].trainable = is_trainable(work, name)
        for name, initializer in model.initializers.items():
            if self._uses_checkpoint and name not in stored:
                local[name] = variable_def(work, name, initializer)
        _meta_graph.list_variables(meta_graph, work, stored, local)

    def _old_saver_has(self, name: str) -> bool:
        is_kept = self._old_checkpoint is not None
        return is_kept and name in self._state.keyed

    def _check_variables(
        self, work: ModelGraph, meta_graph: MetaGraphDef, init_op: Operation | None
    ) -> None:
        """Refuses a variable that is read and never filled."""
        names = _contents.variable_names(work)
        if {*names} <= {*work._state.initializers, *self._stored}:
            return
        needed = {
            k: _signatures.needed_for(work, x) for k, x in self._signatures.items()
        }
        needed["the init op"] = upstream([init_op] if init_op else [])
        found = Assignments()

        def assigned(operations: Iterable[Operation]) -> set[object]:
            made = found.made_by([*operations])
            return {each.target for each in made if each.op in ASSIGNMENTS}

        filled = {*self._stored, *assigned({x for ops in needed.values() for x in ops})}
        if self._old_checkpoint is not None:
            filled |= assigned(
                upstream([work.operation(meta_graph.saver_def.restore_op_name)])
            )
        storages = {name: storage(work.operation(name)) for name in names}
        full = {key for name, key in storages.items() if name in filled}
        for key, operations in needed.items():
            read = (op.name for op in operations if op.name in storages)
            empty = [name for name in read if storages[name] not in full]
            if empty:
                reader = f"the signature {key!r}" if key in self._signatures else key
                raise ArgumentError(
                    f"export: {reader} reads variables that nothing fills: "
                    f"{', '.join(map(repr, empty))}. Pass their values in `values`, or "
                    "what assigns them in `on_load`."
                )

    def _write_checkpoint(self, prefix: Path) -> None:
        old, weights = self._old_checkpoint, self._state.weights
        if old is None and self._saver is None:
            return
        with CheckpointWriter(prefix) as writer:
            if old is not None:
                changed = filter(self._old_saver_has, self._values)
                changes = [(weights[x].key, self._values[x]) for x in changed]
                copy_checkpoint(writer, old, changes)
            for key, entry in self._saver.entries.items() if self._saver else ():
                writer.add(key, entry.read(), entry.dtype)

"""Exports a graph as a SavedModel. All that it adds goes into a copy of the graph."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opwright._calls import _builtin_ops
from opwright._calls._apply import Constant
from opwright._calls._build import build
from opwright._core._operation import Operation
from opwright._core._scope import ControlDependency, Scope, operations_of
from opwright._formats import (
    ASSIGN_OPS,
    SAVED_MODEL_FILE,
    VARIABLE_OPS,
    WEIGHTS_PREFIX,
    Asset,
    Assignments,
    Checkpoint,
    CheckpointWriter,
    FileError,
    as_tags,
    callable_signatures,
    node_of,
    variable_defs,
)
from opwright._models import _contents, _meta_graph, _signatures
from opwright._models._folder import FILES_COLLECTION, WRITER, exporting_to
from opwright._models._loading import OBJECT_FILES
from opwright._models._saver import Saver, copy_checkpoint, given, variable_def
from opwright._models._startup import Startup, needed_by, phases
from opwright._schema import _origin, walk
from opwright._schema._binding import Binding
from opwright._schema._dtypes import Resource
from opwright._schema._errors import ArgumentError, Misfit, blaming, brief
from opwright.graph import _size
from opwright.graph._copying import copy_graph
from opwright.graph._graph import Graph
from opwright.graph._model import tensor_names
from opwright.graph._signature import Signature
from opwright.graph._variable import Variable
from opwright_proto.meta_graph_pb2 import MetaGraphDef, SignatureDef
from opwright_proto.saved_model_pb2 import SavedModel

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from opwright._models._saver import Read


def export(
    graph: Graph,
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
    draft = _Export(
        graph,
        graph._model.signatures | described,
        arrays,
        [op.name for op in last_steps],
        weights == "checkpoint",
    )
    draft.write(path.resolve(), tags)


def _arrays(graph: Graph, values: Mapping[Any, object]) -> dict[str, NDArray[Any]]:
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


class _Export:
    def __init__(
        self,
        graph: Graph,
        signatures: Mapping[str, SignatureDef],
        values: Mapping[str, NDArray[Any]],
        last_steps: Sequence[str],
        uses_checkpoint: bool,
    ) -> None:
        self._graph, self._signatures, self._values = graph, signatures, values
        self._last_steps, self._uses_checkpoint = last_steps, uses_checkpoint
        self._model = model = graph._model
        self._source = source = model.source
        self._stored = self._values_to_store()
        loaded = source and source.as_loaded
        # Only then do its Python objects and its other graphs still describe it.
        self._is_as_loaded = bool(
            loaded
            and (loaded.signatures, loaded.steps) == (signatures, model.steps)
            and loaded.weights.keys() == self._stored.keys()
            and (loaded.tables.keys(), []) == (model.tables.keys(), last_steps)
        )
        self._losses: list[str] = []
        self._old_checkpoint = self._checkpoint_to_keep()
        self._saver: Saver | None = None

    def write(self, folder: Path, tags: Collection[str] | None) -> None:
        model = SavedModel(saved_model_schema_version=1)
        meta_graph = model.meta_graphs.add()
        files = self._inherit(model)
        meta_graph.meta_info_def.meta_graph_version = WRITER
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
            listed = sorted(x for x in draft.rglob("*") if x.is_file())
            meta_graph.collection_def.pop(FILES_COLLECTION, None)
            for path in listed:
                entry = (
                    path.relative_to(draft).as_posix().encode(errors="surrogateescape")
                )
                meta_graph.collection_def[FILES_COLLECTION].bytes_list.value.append(
                    entry
                )
            (draft / SAVED_MODEL_FILE).write_bytes(_size.serialize(model))
            self._write_checkpoint(draft / WEIGHTS_PREFIX)
            if self._losses:
                _origin.warn(
                    f"The export leaves out {'; '.join(self._losses)}.", UserWarning
                )

    def _values_to_store(self) -> dict[str, Read]:
        graph, model, steps = self._graph, self._model, {*self._model.steps}
        stored: dict[str, Read] = {name: x.read for name, x in model.weights.items()}
        for name in model.initializers if self._uses_checkpoint else ():
            if constant := _contents.initial_constant(graph, name):
                stored[name] = partial(_contents.value_of, constant)
        for name, array in self._values.items():
            if self._uses_checkpoint or model.initializers.get(name) not in steps:
                stored[name] = given(array)
        return stored

    def _checkpoint_to_keep(self) -> Checkpoint | None:
        """The loaded one, if its saver stays: for its sake, or since nothing has changed."""
        source = self._source
        if not source or not (self._is_as_loaded or source.has_opaque_state):
            return None
        saver = source.meta_graph.saver_def
        names = (
            saver.restore_op_name,
            saver.filename_tensor_name,
            saver.save_tensor_name,
        )
        if not all(node_of(name) in self._graph._operations for name in names):
            if source.has_opaque_state:
                self._losses.append(
                    "the state that only the model's own saver restores"
                )
            return None
        if isinstance(source.checkpoint, FileError):
            if (
                self._model.weights.keys() <= self._values.keys()
                and not self._model.tables
            ):
                self._is_as_loaded = self._is_as_loaded and not self._model.weights
                return None
            raise source.checkpoint.again()
        for stored in self._model.weights.values():
            stored.check()
        return source.checkpoint

    def _inherit(self, model: SavedModel) -> dict[str, Asset]:
        """Takes what still holds of a loaded model, and gives the files of that."""
        source, (meta_graph,) = self._source, model.meta_graphs
        if source is None:
            return {}
        meta_graph.CopyFrom(source.meta_graph)
        files = dict(source.files)
        if source.unread:
            self._losses.append(
                f"fields of the text that we do not know ({source.unread})"
            )
        if not self._is_as_loaded or source.unread:
            # Given these, TensorFlow's Python would load them and nothing else.
            if meta_graph.HasField("object_graph_def"):
                meta_graph.ClearField("object_graph_def")
                self._losses.append(
                    "the model's Python objects, so TensorFlow loads it as its "
                    "signatures and variables alone"
                )
            self._losses += [name for name in OBJECT_FILES if files.pop(name, None)]
        if self._is_as_loaded:
            model.meta_graphs.extend(source.others)
        else:
            tags = (sorted(each.meta_info_def.tags) for each in source.others)
            self._losses += [f"the graph with the tags {each}" for each in tags]
        return files

    def _describe(
        self, meta_graph: MetaGraphDef, taken: Iterable[str]
    ) -> dict[str, Asset]:
        """Fills in the graph and all that names its nodes, and gives the assets by path."""
        if meta_graph.HasField("object_graph_def"):
            self._graph._write(meta_graph.graph_def)
            return {f"assets/{x.name}": x for x in self._model.assets.values()}
        work = self._working_copy(meta_graph)
        self._join_aliases(work)
        for key, signature in [*meta_graph.signature_def.items()]:
            if key in callable_signatures(meta_graph) or not all(
                node_of(name) in work._operations for name in tensor_names(signature)
            ):
                del meta_graph.signature_def[key]
        for key, signature in self._signatures.items():
            meta_graph.signature_def[key].CopyFrom(signature)
            _signatures.separate(work, meta_graph.signature_def[key])
        is_edited = bool(self._source and not self._source.as_loaded)
        self._losses += _meta_graph.drop_stale_collections(meta_graph, work, is_edited)
        init_op = self._add_startup(work)
        _meta_graph.set_init_op(meta_graph, init_op.name if init_op else None)
        self._add_saver(work, meta_graph)
        work._write(meta_graph.graph_def)
        self._check_variables(work, meta_graph, init_op)
        return _meta_graph.list_assets(meta_graph, work._model.assets, taken)

    def _working_copy(self, meta_graph: MetaGraphDef) -> Graph:
        """The graph, short of an old saver and the initializers that a checkpoint replaces."""
        graph, model = self._graph, self._model
        initializers = {x: model.initializers.get(x) for x in self._stored}
        replaced = {*filter(None, initializers.values())}
        unwanted = [*replaced]
        if self._old_checkpoint is None:
            saver = meta_graph.saver_def
            unwanted += map(node_of, (saver.restore_op_name, saver.save_tensor_name))
            meta_graph.ClearField("saver_def")
        called = [
            node_of(x) for s in self._signatures.values() for x in tensor_names(s)
        ]
        called += self._last_steps
        steps = [step for step in model.steps if step not in replaced]
        # One that is a part of a loaded init op stays in its place, with nothing to do.
        inner = {*map(graph.operation, replaced - {*model.steps})}
        for op in inner.intersection(
            needed_by(map(graph.operation, called)) if inner else ()
        ):
            raise ArgumentError(
                f"export: a signature or `on_load` needs '{op.name}', which is also a "
                "part of the loaded init op, and would undo the checkpoint's value."
            )

        def sources(op: Operation) -> Iterable[Operation]:
            return op.control_inputs if op in inner else op._sources()

        doomed = {*needed_by(filter(None, map(graph._operations.get, unwanted)))}
        roots = [*map(graph.operation, [*called, *steps, *model.tables, *model.assets])]
        roots += [
            x for x in graph.operations if x not in doomed or x.type in VARIABLE_OPS
        ]
        kept = {*walk(roots, sources)} if doomed else {*roots}
        operations = [op for op in graph.operations if op in kept]
        _size.check_nodes(operations, graph._loaded_bytes)
        work = copy_graph(graph, operations)
        work._packages = [*work._packages, _builtin_ops]
        work._model.steps = steps
        no_op = Binding(_builtin_ops.get("NoOp")._spec, {})
        for op in inner & kept:
            work._change(work.operation(op.name), no_op, ())
        return work

    def _join_aliases(self, work: Graph) -> None:
        """`tf.saved_model.load` gives a listed variable storage that has no name."""
        identity = Binding(_builtin_ops.get("Identity")._spec, {"T": Resource})
        for name, first in _contents.aliases(work).items():
            op, is_filled = work.operation(name), name in work._model.initializers
            if op.type == "VarHandleOp" and not is_filled and name not in self._stored:
                work._change(op, identity, [work.operand(first)])

    def _add_startup(self, work: Graph) -> Operation | None:
        model, scope = work._model, Scope(work)
        names = [*self._model.initializers.values()]
        replacements = {}
        for name in self._values.keys() - self._stored.keys():
            replacements[model.initializers[name]] = name
        for position, step in enumerate(model.steps):
            if name := replacements.get(step, ""):
                constant = Constant.of(
                    self._values[name], _contents.declared(work, name).dtype
                )
                value = constant.add(scope, f"{name}/saved_value")
                assign = _builtin_ops.get(work.operation(step).type)
                inputs = (work.operand(name), value)
                op = build(assign, scope, inputs, name=f"{name}/restore").op
                model.steps[position] = model.initializers[name] = op.name

        def add(op: Operation, name: str) -> None:
            op._name = work._free_name(name)
            work._operations[op._name] = op

        steps = [*map(work.operation, [*model.steps, *self._last_steps])]
        if placeholder := _placeholder(work, steps):
            first = next(x for x in steps if placeholder in needed_by([x]))
            raise ArgumentError(
                f"export: '{first.name}' runs when the model loads, but needs the "
                f"placeholder '{placeholder.name}'. For a variable, pass its value in "
                "`values`."
            )
        if len(steps) == 1 and steps[0].type == "NoOp":
            return steps[0]
        startup = Startup(work, add)
        names += model.initializers.values()
        initializers = [*filter(None, map(work._operations.get, names))]
        for phase in phases(work, model.steps):
            startup.initialize(phase, initializers)
        startup.run(steps[len(model.steps) :])
        return startup.finish()

    def _add_saver(self, work: Graph, meta_graph: MetaGraphDef) -> None:
        model, old = work._model, self._old_checkpoint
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
            stored[name].trainable = _contents.is_trainable(work, name)
        for name, initializer in model.initializers.items():
            if self._uses_checkpoint and name not in stored:
                local[name] = variable_def(work, name, initializer)
        _meta_graph.list_variables(meta_graph, work, stored, local)

    def _old_saver_has(self, name: str) -> bool:
        is_kept = self._old_checkpoint is not None
        return bool(is_kept and self._source and name in self._source.keyed)

    def _check_variables(
        self, work: Graph, meta_graph: MetaGraphDef, init_op: Operation | None
    ) -> None:
        """Refuses a variable that is read and never filled."""
        names = _contents.variable_names(work)
        if {*names} <= {*work._model.initializers, *self._stored}:
            return
        needed = {
            k: _signatures.needed_for(work, x) for k, x in self._signatures.items()
        }
        needed["the init op"] = needed_by([init_op] if init_op else [])
        found = Assignments(meta_graph.graph_def)

        def assigned(operations: Iterable[Operation]) -> set[object]:
            made = found.made_by(op.name for op in operations)
            return {each.target for each in made if each.op in ASSIGN_OPS}

        filled = {*self._stored, *assigned({x for ops in needed.values() for x in ops})}
        if self._old_checkpoint is not None:
            filled |= assigned(
                needed_by([work.operation(meta_graph.saver_def.restore_op_name)])
            )
        storages = {name: _contents.storage(work.operation(name)) for name in names}
        full = {storage for name, storage in storages.items() if name in filled}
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
        old, weights = self._old_checkpoint, self._model.weights
        if old is None and self._saver is None:
            return
        with CheckpointWriter(prefix) as writer:
            if old is not None:
                changed = filter(self._old_saver_has, self._values)
                changes = [(weights[x].key, self._values[x]) for x in changed]
                copy_checkpoint(writer, old, changes)
            for key, entry in self._saver.entries.items() if self._saver else ():
                writer.add(key, entry.read(), entry.dtype)


def _placeholder(graph: Graph, steps: Iterable[Operation]) -> Operation | None:
    unfed = (op for op in needed_by(steps) if op.name not in graph._model.assets)
    return next((op for op in unfed if op.type == "Placeholder"), None)

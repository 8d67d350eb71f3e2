"""A session's variables and tables: how they start, and how they are saved and restored."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from os import PathLike
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright._formats import (
    VARIABLE_OPS,
    Checkpoint,
    FileError,
    Key,
    Stored,
    node_of,
    write_checkpoint,
)
from opwright._models import _contents
from opwright._models._saver import table_keys
from opwright._models._startup import Startup, needed_by, phases
from opwright._schema import DTYPES_BY_ENUM, brief
from opwright.eager import _operands
from opwright.eager._runner import Runner
from opwright.graph import Graph

_TABLES = (
    "MutableHashTableV2",
    "MutableHashTableOfTensorsV2",
    "MutableDenseHashTableV2",
)
# Weights go in so many at a time, which bounds the memory and the size of a request.
_BATCH_BYTES = 2**28

_Feeds = Mapping[Operand[Any], NDArray[Any]]
_Values = Mapping[str, Sequence[Stored]]


class State:
    """Starts what is new in the graph before each run."""

    def __init__(self, graph: Graph, runner: Runner) -> None:
        self._graph, self._runner = graph, runner
        self._lock = threading.RLock()
        self._filled: set[str] = set()
        self._steps: list[str] = []
        self._seen = 0
        self._copies = itertools.count()
        # The nodes whose files cannot be read, and the steps that need them.
        self._unfilled: dict[str, FileError] = {}
        self._blocked: list[str] = []
        self._accessors: dict[tuple[object, str], Any] = {}
        source = graph._model.source
        self._saver = source.meta_graph.saver_def if source else None
        self._is_opaque = bool(source and source.has_opaque_state)

    def run(
        self,
        fetches: Sequence[Operand[Any]],
        feeds: _Feeds,
        targets: Sequence[Operation],
        timeout: float | None,
    ) -> list[NDArray[Any]]:
        wanted = [*targets, *(x.op for x in fetches)]
        restores = bool(self._saver) and any(map(self._is_restore_op, wanted))
        with self._lock:
            self._runner.add([*self._new(), *wanted, *(x.op for x in feeds)], timeout)
            by_hand = self._start(feeds, timeout, wanted, restores)
            paths = self._asset_paths() if targets else {}
        try:
            arrays = self._runner.run(fetches, feeds, targets, timeout, paths)
        except (tf.errors.FailedPreconditionError, tf.errors.NotFoundError) as error:
            self._blame_files([] if restores else wanted, error)
            raise
        if restores or by_hand:
            with self._lock:
                self._steps = [step for step in self._steps if step not in by_hand]
                self._unblock()
        return arrays

    def values(self) -> dict[str, NDArray[Any]]:
        with self._lock:
            self._start({}, None)
            names = self._initialized(_contents.variable_names(self._graph))
            for name in self._unfilled.keys() - {*names}:
                if _contents.is_variable(self._graph, name):
                    raise self._unfilled[name].again()
            return dict(zip(names, self._fetch(names), strict=True))

    def save(self, prefix: str | PathLike[str]) -> None:
        with self._lock:
            arrays, tables = self.values(), self._tables()
            keys = [key for name in tables for key in table_keys(name)]
            write_checkpoint(
                prefix, arrays | dict(zip(keys, self._fetch(tables), strict=True))
            )

    def restore(self, prefix: str | PathLike[str]) -> None:
        with self._lock:
            values = self._values_in(Checkpoint(prefix))
            # All of it is checked first, so that a bad file changes nothing.
            for stored in itertools.chain(*values.values()):
                stored.read()
            self._catch_up()
            model = self._graph._model
            replaced = {model.initializers.get(name) for name in values}
            self._steps = [step for step in self._steps if step not in replaced]
            self._assign(values)
            self._unblock()
            has_steps = bool(self._steps) or self._is_opaque
            self._start({}, None)
            if has_steps:
                self._assign(values)  # An init op may have written to them.

    def _new(self) -> list[Operation]:
        """The nodes that `_start` is about to need, since each addition costs a pass."""
        self._catch_up()
        model = self._graph._model
        is_behind = len(self._filled) < len(model.weights) + len(model.tables)
        names = [*model.weights, *model.tables] if is_behind else []
        return [*map(self._graph.operation, [*names, *self._steps])]

    def _catch_up(self) -> None:
        steps = self._graph._model.steps
        new = steps[self._seen :]
        self._steps += new
        self._seen += len(new)

    def _start(
        self,
        feeds: _Feeds,
        timeout: float | None,
        wanted: Collection[Operation] = (),
        restores: bool = False,
    ) -> set[str]:
        """Gives the init ops that are left to a run which does a loader's work by hand."""
        self._catch_up()
        model = self._graph._model
        if len(self._filled) < len(model.weights) + len(model.tables):
            stored: dict[str, Sequence[Stored]] = {
                k: [x] for k, x in model.weights.items()
            }
            stored |= model.tables
            self._assign(
                {k: x for k, x in stored.items() if k not in self._filled}, timeout
            )
        if self._is_opaque:
            self._run_saver(timeout)
        if not self._steps:
            return set()
        init_ops = {*self._steps} - {*model.initializers.values()}
        by_hand = init_ops & {op.name for op in wanted}
        initializers = [*map(self._graph.operation, [*model.initializers.values()])]
        paths = self._asset_paths()
        for phase in phases(self._graph, self._steps):
            if phase[0].name in init_ops and (restores or phase[0].name in by_hand):
                break
            if phase[0].name in init_ops and self._block(phase[0], feeds):
                self._blocked.append(phase[0].name)
            else:
                startup = Startup(self._graph, self._name_copy)
                startup.initialize(phase, initializers)
                try:
                    self._runner.run([], feeds, [*startup.last], timeout, paths)
                except tf.errors.OpError as error:
                    self._blame_files(phase, error)
                    raise
            del self._steps[: len(phase)]
        return by_hand

    def _name_copy(self, op: Operation, name: str) -> None:
        op._name = f"{name}_{next(self._copies)}"

    def _is_restore_op(self, op: Operation) -> bool:
        return self._saver is not None and op.name == self._saver.restore_op_name

    def _run_saver(self, timeout: float | None) -> None:
        source, graph = self._graph._model.source, self._graph
        assert source and self._saver
        restore = graph._operations.get(self._saver.restore_op_name)
        if restore and isinstance(source.checkpoint, Checkpoint):
            prefix = np.array(bytes(source.checkpoint.readable_prefix()), object)
            paths = {node_of(self._saver.filename_tensor_name): prefix}
            self._runner.run([], {}, [restore], timeout, paths)
        self._is_opaque = False

    def _asset_paths(self) -> dict[str, NDArray[Any]]:
        paths = {}
        for name, asset in self._graph._model.assets.items():
            try:
                paths[name] = np.array(bytes(asset.readable_path()), object)
            except FileError as error:
                self._unfilled[name] = error
        return paths

    def _block(self, init_op: Operation, feeds: _Feeds) -> bool:
        """Whether it lacks a file. If so, that is why what it would fill stays empty."""
        needed = needed_by([init_op]) if self._unfilled else []
        error = self._first_error({*needed} - {x.op for x in feeds})
        if error is None:
            return False
        for op in needed:
            if "Table" in op.type or op.name in self._graph._model.asset_holders:
                self._unfilled.setdefault(op.name, error)
        return True

    def _unblock(self) -> None:
        self._steps, self._blocked = self._blocked + self._steps, []

    def _blame_files(self, wanted: Iterable[Operation], cause: Exception) -> None:
        with self._lock:
            error = self._unfilled and self._first_error(needed_by(wanted))
        if error:
            raise error.again() from cause

    def _first_error(self, operations: Iterable[Operation]) -> FileError | None:
        names = sorted(op.name for op in operations if op.name in self._unfilled)
        variables = [name for name in names if _contents.is_variable(self._graph, name)]
        filled = {*self._initialized(variables)}
        return next((self._unfilled[x] for x in names if x not in filled), None)

    def _values_in(self, checkpoint: Checkpoint) -> _Values:
        """By our own names, or by the keys of the loaded model's checkpoint."""
        graph, model = self._graph, self._graph._model
        values: dict[str, Sequence[Stored]] = {}
        missing = []
        for name in _contents.variable_names(graph):
            own = model.weights.get(name)
            key = own.key if own and name not in checkpoint else Key(name)
            if key.name in checkpoint:
                values[name] = [
                    Stored(checkpoint, key, _contents.declared(graph, name))
                ]
            elif own or name in model.initializers:
                missing.append(name)
        for name in self._tables():
            for keys in table_keys(name), [
                x.key.name for x in model.tables.get(name, ())
            ]:
                if keys and all(key in checkpoint for key in keys):
                    values[name] = [Stored(checkpoint, Key(key)) for key in keys]
            if name in model.tables and name not in values:
                missing.append(name)
        if missing or not values:
            problem = f"the checkpoint has no value for {brief(missing) if missing else 'any variable'}"
            raise FileError(checkpoint.index.path, problem, "use one of this model")
        return values

    def _tables(self) -> list[str]:
        stored = self._graph._model.tables
        return [
            x.name
            for x in self._graph.operations
            if x.type in _TABLES or x.name in stored
        ]

    def _assign(self, values: _Values, timeout: float | None = None) -> None:
        self._runner.add(map(self._graph.operation, values), timeout)
        writers = {name: self._accessor(_writer, name) for name in values}
        fed: dict[Any, NDArray[Any]] = {}
        batch: dict[str, Any] = {}

        def flush() -> None:
            self._runner.execute([], [*batch.values()], fed, timeout)
            self._filled.update(known.intersection(batch))
            fed.clear()
            batch.clear()

        model, size = self._graph._model, 0
        known = {*model.weights, *model.tables}
        for name, stored in values.items():
            try:
                arrays = [each.read() for each in stored]
            except FileError as error:
                self._unfilled[name] = error
                self._filled.add(name)
                continue
            self._unfilled.pop(name, None)
            *placeholders, batch[name] = writers[name]
            fed.update(zip(placeholders, arrays, strict=True))
            if (size := size + sum(array.nbytes for array in arrays)) > _BATCH_BYTES:
                flush()
                size = 0
        flush()

    def _initialized(self, variables: Sequence[str]) -> list[str]:
        self._runner.add(map(self._graph.operation, variables))
        tests = [self._accessor(_test, name) for name in variables]
        return [*itertools.compress(variables, self._runner.execute(tests, [], {}))]

    def _fetch(self, names: Sequence[str]) -> Iterator[NDArray[Any]]:
        """One array for a variable, and two for a table."""
        self._runner.add(map(self._graph.operation, names))
        tensors = [x for name in names for x in self._accessor(_reader, name)]
        dtypes = [DTYPES_BY_ENUM[x.dtype.base_dtype.as_datatype_enum] for x in tensors]
        for name, dtype in zip(names, dtypes, strict=False):
            if dtype._kind == "opaque":
                raise TypeError(f"'{name}' holds a {dtype}, which has no NumPy form.")
        return map(_operands.as_array, self._runner.execute(tensors, [], {}), dtypes)

    def _accessor(self, make: Callable[[Any], Any], name: str) -> Any:
        if (make, name) not in self._accessors:
            self._accessors[make, name] = self._runner.beside(
                self._graph.operation(name), make
            )
        return self._accessors[make, name]


def _dtypes(node: Any) -> list[Any]:
    names = ["dtype"] if node.type in VARIABLE_OPS else ["key_dtype", "value_dtype"]
    return [*map(node.get_attr, names)]


def _writer(node: Any) -> list[Any]:
    """Placeholders, and then the operation that stores what they are fed."""
    raw, handle = tf.raw_ops, node.outputs[0]
    values = [raw.Placeholder(dtype=dtype) for dtype in _dtypes(node)]
    if node.type == "VarHandleOp":
        return [*values, raw.AssignVariableOp(resource=handle, value=values[0])]
    if node.type in VARIABLE_OPS:
        return [
            *values,
            raw.Assign(ref=handle, value=values[0], validate_shape=False).op,
        ]
    keys, items = values
    return [
        *values,
        raw.LookupTableImportV2(table_handle=handle, keys=keys, values=items),
    ]


def _reader(node: Any) -> Sequence[Any]:
    raw, handle, dtypes = tf.raw_ops, node.outputs[0], _dtypes(node)
    if node.type == "VarHandleOp":
        return [raw.ReadVariableOp(resource=handle, dtype=dtypes[0])]
    if node.type in VARIABLE_OPS:
        return [handle]
    return [
        *raw.LookupTableExportV2(
            table_handle=handle, Tkeys=dtypes[0], Tvalues=dtypes[1]
        )
    ]


def _test(node: Any) -> Any:
    if node.type == "VarHandleOp":
        return tf.raw_ops.VarIsInitializedOp(resource=node.outputs[0])
    return tf.raw_ops.IsVariableInitialized(ref=node.outputs[0])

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

from opwright._formats import (
    Checkpoint,
    FileError,
    node_of,
    write_checkpoint,
)
from opwright._ir._graph import BaseGraph
from opwright._ir._op_kinds import MUTABLE_TABLES, VARIABLES
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._storage import makes_state
from opwright._ir._walks import upstream
from opwright._model import _contents
from opwright._model._base import ModelGraph
from opwright._model._saver import table_keys
from opwright._model._startup import Startup, phases
from opwright._model._stored import Declared, Key, Stored
from opwright._schema import DTYPES_BY_ENUM, brief
from opwright.eager import _operands
from opwright.eager._runner import Runner

# Weights go in so many at a time, which bounds the memory and the size of a request.
_BATCH_BYTES = 2**28

_Feeds = Mapping[Operand[Any], NDArray[Any]]
_Values = Mapping[str, Sequence[Stored]]


class SessionState:
    """Brings TensorFlow's variables and tables up to the graph's record, before each run."""

    def __init__(self, graph: ModelGraph, runner: Runner) -> None:
        self._graph, self._runner = graph, runner
        self._lock = threading.RLock()
        self._filled: set[str] = set()
        self._steps: list[str] = []
        self._seen = 0
        # Holds the nodes that order the steps, which are no part of the user's graph.
        self._scratch = BaseGraph(graph._library)
        # The nodes whose files cannot be read. Only a run that needs one of them fails.
        self._unreadable: dict[str, FileError] = {}
        self._accessors: dict[tuple[object, str], Any] = {}
        self._saver = graph._state.meta_graph.saver_def
        self._needs_saver = bool(graph._state.opaque_keys)

    def run(
        self,
        fetches: Sequence[Operand[Any]],
        feeds: _Feeds,
        targets: Sequence[Operation],
        timeout: float | None,
    ) -> list[NDArray[Any]]:
        wanted = [*targets, *(x.op for x in fetches)]
        restores = any(op.name == self._saver.restore_op_name for op in wanted)
        with self._lock:
            self._runner.add([*self._new(), *wanted, *(x.op for x in feeds)], timeout)
            by_hand = self._start(feeds, timeout, wanted, restores)
            paths = self._asset_paths() if targets else {}
        try:
            arrays = self._runner.run(fetches, feeds, targets, timeout, paths)
        except (tf.errors.FailedPreconditionError, tf.errors.NotFoundError) as error:
            self._blame_files([] if restores else wanted, error)
            raise
        if by_hand:
            with self._lock:
                self._steps = [step for step in self._steps if step not in by_hand]
        return arrays

    def values(self) -> dict[str, NDArray[Any]]:
        with self._lock:
            self._start({}, None)
            names = self._initialized(_contents.variable_names(self._graph))
            for name in self._unreadable.keys() - {*names}:
                if _contents.is_variable(self._graph, name):
                    raise self._unreadable[name].again()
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
            record = self._graph._state
            replaced = {record.initializers.get(name) for name in values}
            self._steps = [step for step in self._steps if step not in replaced]
            self._assign(values)
            has_steps = bool(self._steps) or self._needs_saver
            self._start({}, None)
            if has_steps:
                self._assign(values)  # An init op may have written to them.

    def _new(self) -> list[Operation]:
        """The nodes that `_start` is about to need, since each addition costs a pass."""
        self._catch_up()
        record = self._graph._state
        is_behind = len(self._filled) < len(record.weights) + len(record.tables)
        names = [*record.weights, *record.tables] if is_behind else []
        return [*map(self._graph.operation, [*names, *self._steps])]

    def _catch_up(self) -> None:
        steps = self._graph._state.steps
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
        """Fills and starts what is new. Returns the init ops that `wanted` runs by itself."""
        self._catch_up()
        record = self._graph._state
        if len(self._filled) < len(record.weights) + len(record.tables):
            stored: dict[str, Sequence[Stored]] = {
                k: [x] for k, x in record.weights.items()
            }
            stored |= record.tables
            self._assign(
                {k: x for k, x in stored.items() if k not in self._filled}, timeout
            )
        if self._needs_saver:
            self._run_saver(timeout)
        if not self._steps:
            return set()
        init_ops = {*self._steps} - {*record.initializers.values()}
        by_hand = init_ops & {op.name for op in wanted}
        initializers = [*map(self._graph.operation, [*record.initializers.values()])]
        paths = self._asset_paths()
        for phase in phases(self._graph, self._steps):
            if phase[0].name in init_ops and (restores or phase[0].name in by_hand):
                break
            if phase[0].name in init_ops and self._missing_file(phase, feeds):
                continue  # It waits for a feed or a restore, and nothing else waits for it.
            startup = Startup(self._scratch)
            startup.initialize(phase, initializers)
            try:
                self._runner.run([], feeds, [*startup.last], timeout, paths)
            except tf.errors.OpError as error:
                self._blame_files(phase, error)
                raise
            done = {op.name for op in phase}
            self._steps = [step for step in self._steps if step not in done]
        return by_hand

    def _run_saver(self, timeout: float | None) -> None:
        checkpoint = self._graph._state.checkpoint
        restore = self._graph._operations.get(self._saver.restore_op_name)
        if restore and isinstance(checkpoint, Checkpoint):
            prefix = np.array(bytes(checkpoint.readable_prefix()), object)
            paths = {node_of(self._saver.filename_tensor_name): prefix}
            self._runner.run([], {}, [restore], timeout, paths)
        self._needs_saver = False

    def _asset_paths(self) -> dict[str, NDArray[Any]]:
        paths = {}
        for name, asset in self._graph._state.assets.items():
            try:
                paths[name] = np.array(bytes(asset.readable_path()), object)
            except FileError as error:
                self._unreadable[name] = error
        return paths

    def _blame_files(self, wanted: Iterable[Operation], cause: Exception) -> None:
        """Raises the error of a file, if that is why state which these nodes need is empty."""
        with self._lock:
            if not self._unreadable:
                return
            needed = {*upstream(wanted)}
            waiting = [
                step
                for step in map(self._graph.operation, self._steps)
                if any(op in needed and makes_state(op) for op in upstream([step]))
            ]
            error = self._missing_file([*needed, *waiting], {})
        if error:
            raise error.again() from cause

    def _missing_file(
        self, wanted: Iterable[Operation], feeds: _Feeds
    ) -> FileError | None:
        """The error of a file that these nodes need, unless its value came another way."""
        needed = upstream(wanted, {x.op for x in feeds}) if self._unreadable else []
        names = sorted(op.name for op in needed if op.name in self._unreadable)
        filled = self._initialized(
            [x for x in names if _contents.is_variable(self._graph, x)]
        )
        return next(
            (self._unreadable[name] for name in names if name not in filled), None
        )

    def _values_in(self, checkpoint: Checkpoint) -> _Values:
        """Finds each value, under its node's name or its key in the model's own checkpoint."""
        graph, record = self._graph, self._graph._state
        values: dict[str, Sequence[Stored]] = {}
        missing = []
        for name in _contents.variable_names(graph):
            own = record.weights.get(name)
            key = own.key if own and name not in checkpoint else Key(name)
            if key.name in checkpoint:
                values[name] = [
                    Stored(checkpoint, key, Declared.by(graph.operation(name)))
                ]
            elif own or name in record.initializers:
                missing.append(name)
        for name in self._tables():
            for keys in table_keys(name), [
                x.key.name for x in record.tables.get(name, ())
            ]:
                if keys and all(key in checkpoint for key in keys):
                    values[name] = [Stored(checkpoint, Key(key)) for key in keys]
            if name in record.tables and name not in values:
                missing.append(name)
        if missing or not values:
            problem = f"the checkpoint has no value for {brief(missing) if missing else 'any variable'}"
            raise FileError(checkpoint.index.path, problem, "use one of this model")
        return values

    def _tables(self) -> list[str]:
        stored = self._graph._state.tables
        return [
            x.name
            for x in self._graph.operations
            if x.type in MUTABLE_TABLES or x.name in stored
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

        record, size = self._graph._state, 0
        known = {*record.weights, *record.tables}
        for name, stored in values.items():
            try:
                arrays = [each.read() for each in stored]
            except FileError as error:
                self._unreadable[name] = error
                self._filled.add(name)
                continue
            self._unreadable.pop(name, None)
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
    names = ["dtype"] if node.type in VARIABLES else ["key_dtype", "value_dtype"]
    return [*map(node.get_attr, names)]


def _writer(node: Any) -> list[Any]:
    """Placeholders, and then the operation that stores what they are fed."""
    raw, handle = tf.raw_ops, node.outputs[0]
    values = [raw.Placeholder(dtype=dtype) for dtype in _dtypes(node)]
    if node.type == "VarHandleOp":
        return [*values, raw.AssignVariableOp(resource=handle, value=values[0])]
    if node.type in VARIABLES:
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
    if node.type in VARIABLES:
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

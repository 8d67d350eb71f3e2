"""Starts a session's state from its graph's record, and runs with it."""

from __future__ import annotations

import threading
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from opwright._formats import Checkpoint, FileError, node_of
from opwright._ir._graph import BaseGraph
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._storage import makes_state
from opwright._ir._walks import upstream
from opwright._model import _contents
from opwright._model._base import ModelGraph
from opwright._model._startup import Startup, phases
from opwright._model._stored import Values
from opwright.eager._gate import Gate
from opwright.eager._history import History
from opwright.eager._runner import Runner
from opwright.eager._transfer import Transfer

_Feeds = Mapping[Operand[Any], NDArray[Any]]


class SessionState:
    """Brings TensorFlow's variables and tables up to the graph's record, before each run.

    Attributes:
        unreadable: The nodes whose files cannot be read. Only a run that needs one fails.
    """

    def __init__(self, graph: ModelGraph, runner: Runner) -> None:
        self.graph, self._runner = graph, runner
        self.transfer = Transfer(graph, runner)
        self.history = History(graph, self.transfer)
        self.unreadable: dict[str, FileError] = {}
        self._lock, self._gate = threading.RLock(), Gate()
        self._filled: set[str] = set()
        self._steps: list[str] = []
        self._seen = 0
        # Holds the nodes that order the steps, which are no part of the user's graph.
        self._scratch = BaseGraph(graph._library)
        self._saver = graph._state.meta_graph.saver_def
        self._needs_saver = bool(graph._state.opaque_keys)

    def run(
        self,
        fetches: Sequence[Operand[Any]],
        feeds: _Feeds,
        targets: Sequence[Operation],
        timeout: float | None,
    ) -> list[NDArray[Any]]:
        wanted, fed = [*targets, *(x.op for x in fetches)], [x.op for x in feeds]
        restores = any(op.name == self._saver.restore_op_name for op in wanted)
        with self._lock:
            self._runner.add([*self._new(), *wanted, *fed], timeout)
            by_hand = self.start(feeds, timeout, wanted, restores)
            # To run a waiting init op as a loader would is still the start.
            own = wanted
            if by_hand and not fed:
                own = [op for op in wanted if op.name not in by_hand]
            effects = self.history.before_run(own, fed)
        paths = self._asset_paths() if by_hand else self._paths_of(effects.assets)
        is_gated = effects.moves_state
        try:
            with self._gate.passing(effects.may_block) if is_gated else nullcontext():
                arrays = self._runner.run(fetches, feeds, targets, timeout, paths)
                self.history.starts.update(effects.starts)
        except (tf.errors.FailedPreconditionError, tf.errors.NotFoundError) as error:
            self._blame_files([] if restores else wanted, error)
            raise
        if by_hand:
            with self._lock:
                self._note_done(self.graph._nodes_named(by_hand), fed)
        return arrays

    @contextmanager
    def at_rest(self) -> Iterator[None]:
        """Waits for the runs that change state, and holds back others meanwhile."""
        with self._gate.closed(), self._lock:
            yield

    def start_with(self, values: Values) -> None:
        """Starts what is new, and leaves these variables and tables with these values."""
        self._catch_up()
        replaced = {self.graph._state.initializers.get(name) for name in values}
        self._steps = [step for step in self._steps if step not in replaced]
        self._assign(values)
        has_steps = bool(self._steps) or self._needs_saver
        self.start()
        if has_steps:
            self._assign(values)  # An init op may have written to them.

    def start_iterator(self, op: Operation) -> None:
        """Runs a node that starts an iterator, while the session is at rest."""
        effects = self.history.finder.of_run([op], ())
        self._runner.run([], {}, [op], None, self._paths_of(effects.assets))
        self.history.starts.update(effects.starts)

    def start(
        self,
        feeds: _Feeds | None = None,
        timeout: float | None = None,
        wanted: Collection[Operation] = (),
        restores: bool = False,
    ) -> set[str]:
        """Fills and starts what is new. Returns the init ops that `wanted` runs by itself."""
        self._catch_up()
        record, feeds = self.graph._state, feeds or {}
        if self._needs_saver:
            self._run_saver(timeout)
        if self._is_behind():
            values = record.values().items()
            self._assign({k: x for k, x in values if k not in self._filled}, timeout)
        if not self._steps:
            return set()
        init_ops = {*self._steps} - {*record.initializers.values()}
        by_hand = init_ops & {op.name for op in wanted}
        initializers = [*map(self.graph.operation, [*record.initializers.values()])]
        paths = self._asset_paths()
        for phase in phases(self.graph, self._steps):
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
            self._note_done(phase, [x.op for x in feeds])
        return by_hand

    def _note_done(
        self, steps: Sequence[Operation], fed: Collection[Operation]
    ) -> None:
        done = {op.name for op in steps}
        self._steps = [step for step in self._steps if step not in done]
        self.history.starts.update(self.history.finder.starts_of(steps, fed))

    def _is_behind(self) -> bool:
        record = self.graph._state
        return len(self._filled) < len(record.weights) + len(record.tables)

    def _new(self) -> list[Operation]:
        """The nodes that `start` is about to need, since each addition costs a pass."""
        self._catch_up()
        names = self.graph._state.values() if self._is_behind() else ()
        return [*map(self.graph.operation, [*names, *self._steps])]

    def _catch_up(self) -> None:
        steps = self.graph._state.steps
        new = steps[self._seen :]
        self._steps += new
        self._seen += len(new)

    def _run_saver(self, timeout: float | None) -> None:
        checkpoint = self.graph._state.checkpoint
        restore = self.graph._operations.get(self._saver.restore_op_name)
        if restore and isinstance(checkpoint, Checkpoint):
            prefix = np.array(bytes(checkpoint.readable_prefix()), object)
            paths = {node_of(self._saver.filename_tensor_name): prefix}
            self._runner.run([], {}, [restore], timeout, paths)
        self._needs_saver = False

    def _paths_of(self, names: Iterable[str]) -> dict[str, NDArray[Any]]:
        assets = self.graph._state.assets
        return {x: np.array(bytes(assets[x].readable_path()), object) for x in names}

    def _asset_paths(self) -> dict[str, NDArray[Any]]:
        """The paths of all the assets that can be read."""
        paths: dict[str, NDArray[Any]] = {}
        for name in self.graph._state.assets:
            try:
                paths |= self._paths_of([name])
            except FileError as error:
                self.unreadable[name] = error
        return paths

    def _blame_files(self, wanted: Iterable[Operation], cause: Exception) -> None:
        """Raises the error of a file, if that is why state which these nodes need is empty."""
        with self._lock:
            if not self.unreadable:
                return
            needed = {*upstream(wanted)}
            waiting = [
                step
                for step in map(self.graph.operation, self._steps)
                if any(op in needed and makes_state(op) for op in upstream([step]))
            ]
            error = self._missing_file([*needed, *waiting], {})
        if error:
            raise error.again() from cause

    def _missing_file(
        self, wanted: Iterable[Operation], feeds: _Feeds
    ) -> FileError | None:
        """The error of a file that these nodes need, unless its value came another way."""
        needed = upstream(wanted, {x.op for x in feeds}) if self.unreadable else []
        names = sorted(op.name for op in needed if op.name in self.unreadable)
        filled = self.transfer.filled(
            [x for x in names if _contents.is_variable(self.graph, x)]
        )
        return next((self.unreadable[x] for x in names if x not in filled), None)

    def _assign(self, values: Values, timeout: float | None = None) -> None:
        def read(name: str) -> list[NDArray[Any]] | None:
            self.unreadable.pop(name, None)
            try:
                return [each.read() for each in values[name]]
            except FileError as error:
                self.unreadable[name] = error
                return None

        self.transfer.assign([*values], read, timeout)
        self._filled |= values.keys() & self.graph._state.values().keys()

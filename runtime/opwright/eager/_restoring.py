"""Puts a checkpoint's state into a session, or names what it cannot restore."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from opwright._formats import Checkpoint, FileError
from opwright._ir._op_kinds import SELF_STARTING_ITERATOR, STATIC_TABLES
from opwright._ir._operation import Operation
from opwright._model import _contents
from opwright._model._effects import Start
from opwright._model._stored import Declared, Key, Stored, table_keys
from opwright._schema import brief
from opwright._schema._dtypes import Resource, String, Variant
from opwright._schema._shapes import UNKNOWN_RANK
from opwright.eager._saving import UNSTORED_KEY, IteratorKeys, iterator_names
from opwright.eager._state import SessionState

_OTHER_MODEL = "use one of this model"
_GO_ON = "pass `partial=True` to go on without that"


class _Resumption(NamedTuple):
    """How an iterator goes on.

    Attributes:
        start: The node to run first, if any.
        position: Its state, if that can be restored.
        problem: Why it cannot go on exactly, if so.
    """

    start: Operation | None = None
    position: NDArray[Any] | None = None
    problem: str = ""


def restore(state: SessionState, prefix: str | PathLike[str], partial: bool) -> None:
    checkpoint = Checkpoint(prefix)
    with state.at_rest():
        values = _values_in(state, checkpoint)
        iterators = {
            name: _resumption(state, checkpoint, name)
            for name in iterator_names(state.graph)
        }
        others = [UNSTORED_KEY, *(IteratorKeys.of(name).start for name in iterators)]
        if checkpoint and not values and not any(key in checkpoint for key in others):
            problem = "the checkpoint has no value for any variable"
            raise FileError(checkpoint.index.path, problem, _OTHER_MODEL)
        lost = sorted(_unstored(state, checkpoint))
        lost += [f"'{k}' ({x.problem})" for k, x in iterators.items() if x.problem]
        if lost and not partial:
            more = f" and {len(lost) - 8} more" if len(lost) > 8 else ""
            problem = f"it cannot restore the state of {', '.join(lost[:8])}{more}"
            raise FileError(checkpoint.index.path, problem, _GO_ON)
        # All of it is checked first, so that a bad file changes nothing.
        for stored in itertools.chain(*values.values()):
            stored.read()
        filled = [*_filled_alike(state, checkpoint, values)]
        state.history.note_writes(values)
        state.start_with({k: x for k, x in values.items() if k not in filled})
        for name, resumption in iterators.items():
            _resume(state, checkpoint, name, resumption, partial)


def _values_in(state: SessionState, checkpoint: Checkpoint) -> dict[str, list[Stored]]:
    """Finds each value, under its node's name or its key in the model's own checkpoint."""
    graph, record = state.graph, state.graph._state
    values, missing = {}, []
    for name in [*_contents.variable_names(graph), *_contents.table_names(graph)]:
        op, dtypes = graph.operation(name), state.transfer.dtypes(name)
        if Resource in dtypes:
            continue
        if dtypes[1:]:
            ours = [*map(Key, table_keys(name))]
            declared = [Declared(dtype, UNKNOWN_RANK) for dtype in dtypes]
            is_needed = op.type not in STATIC_TABLES
        else:
            ours = [Key(name)]
            declared = [Declared(String, ()) if Variant in dtypes else Declared.by(op)]
            is_needed = name in record.weights or name in record.initializers
        for keys in ours, record.keys.get(name):
            if keys and all(key.name in checkpoint for key in keys):
                pairs = zip(keys, declared, strict=True)
                values[name] = [Stored(checkpoint, *pair) for pair in pairs]
                break
        else:
            missing += [name] * is_needed
    if missing:
        problem = f"the checkpoint has no value for {brief(missing)}"
        raise FileError(checkpoint.index.path, problem, _OTHER_MODEL)
    return values


def _unstored(state: SessionState, checkpoint: Checkpoint) -> set[str]:
    """What had advanced before the checkpoint, as far as it says, or has in this session."""
    if UNSTORED_KEY not in checkpoint:
        return {*state.history.finder.unstorable()}
    return {*_texts(checkpoint, UNSTORED_KEY), *state.history.unstorable}


def _filled_alike(
    state: SessionState, checkpoint: Checkpoint, values: Mapping[str, list[Stored]]
) -> Iterator[str]:
    """The static tables that have these entries already. One that has others is refused."""
    static = [x for x in values if state.graph.operation(x).type in STATIC_TABLES]
    for name, held in state.transfer.fetch(state.transfer.filled(static)).items():
        pairs = zip(held, values[name], strict=True)
        if not all(np.array_equal(now.array, then.read()) for now, then in pairs):
            problem = f"the table '{name}' has other entries, and is filled only once"
            raise FileError(checkpoint.index.path, problem, "restore in a new session")
        yield name


def _resumption(state: SessionState, checkpoint: Checkpoint, name: str) -> _Resumption:
    keys, graph = IteratorKeys.of(name), state.graph
    if keys.start not in checkpoint:
        return _Resumption(problem="an iterator that the checkpoint lacks")
    nodes, own = _texts(checkpoint, keys.start), state.history.starts.get(name)
    if not nodes:
        return _Resumption(problem="an iterator that had not started" if own else "")
    op = graph._operations.get(nodes[0])
    # The file names a node, which is run only if all that it does is start this iterator.
    start = state.history.finder.starts_of([op], ()).get(name) if op else None
    if not (start and start.is_repeatable and checkpoint[keys.is_repeatable].all()):
        op = None
        is_started = own and own.node == nodes[0]
        if not is_started and graph.operation(name).type != SELF_STARTING_ITERATOR:
            problem = (
                f"an iterator, for which '{nodes[0]}' must first run as it did then"
            )
            return _Resumption(problem=problem)
    if keys.position not in checkpoint:
        return _Resumption(op, problem="an iterator that TensorFlow cannot store")
    return _Resumption(op, checkpoint[keys.position])


def _resume(
    state: SessionState,
    checkpoint: Checkpoint,
    name: str,
    resumption: _Resumption,
    partial: bool,
) -> None:
    start, position, _ = resumption
    if start:
        state.start_iterator(start)
    if position is None:
        return
    try:
        state.transfer.assign([name], lambda _: [position])
    except tf.errors.OpError as error:
        if not partial:
            problem = f"the iterator '{name}' cannot take its position: {error.message}"
            raise FileError(checkpoint.index.path, problem, _GO_ON) from None
    else:
        state.history.starts.setdefault(name, Start(""))


def _texts(checkpoint: Checkpoint, key: str) -> list[str]:
    stored = Stored(checkpoint, Key(key), Declared(String, (None,)))
    return [item.decode(errors="replace") for item in stored.read()]

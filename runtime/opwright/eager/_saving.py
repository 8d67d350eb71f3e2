"""Takes a session's state out at one moment: as arrays, as a graph, or as a checkpoint."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from os import PathLike
from typing import Any, NamedTuple, TypeVar

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from opwright._formats import local_path, note_as_latest, write_checkpoint
from opwright._ir._op_kinds import ITERATORS, STATIC_TABLES
from opwright._model import _contents
from opwright._model._base import ModelGraph
from opwright._model._stored import Held, table_keys
from opwright._model.passes._restate import Position, set_positions, with_values
from opwright._schema._dtypes import Resource, Variant
from opwright.eager._state import SessionState

_GraphT = TypeVar("_GraphT", bound=ModelGraph)

# The key that lists the nodes which had advanced, and whose state is not in the checkpoint.
UNSTORED_KEY = "_OPWRIGHT_UNSTORED"


class IteratorKeys(NamedTuple):
    """An iterator's keys in a checkpoint.

    Attributes:
        start: For a list with the node that started it, which is empty if none had.
        is_repeatable: For whether that node gives the same dataset again.
        position: For its state, unless TensorFlow could not store that.
    """

    start: str
    is_repeatable: str
    position: str

    @classmethod
    def of(cls, name: str) -> IteratorKeys:
        return cls(*(f"{name}-{field}" for field in cls._fields))


def values(state: SessionState) -> dict[str, NDArray[Any]]:
    with state.at_rest():
        names = _stored_names(state)
        _refuse_opaque(state, names)
        arrays = _by_key(state.transfer.fetch(names))
    state.graph._state.changes.handed_out.update(arrays)
    return arrays


def snapshot(state: SessionState, graph: _GraphT) -> _GraphT:
    with state.at_rest():
        names, history = _stored_names(state), state.history
        _refuse_opaque(state, [name for name in names if name in history.written])
        aliases = _contents.aliases(graph)
        names = [x for x in names if x not in aliases and not _is_opaque(state, x)]
        held = state.transfer.fetch(names)
        starts, positions = dict(history.starts), _positions(state)
    copy = with_values(graph, held)
    copy._stand_for(graph)
    set_positions(
        copy,
        {
            name: (
                Position(start.node, positions[name].item())
                if name in positions and start.is_repeatable
                else None
            )
            for name, start in starts.items()
        },
    )
    return copy


def save(state: SessionState, prefix: str | PathLike[str]) -> None:
    with state.at_rest():
        names, history = _stored_names(state), state.history
        handles = [x for x in names if Resource in state.transfer.dtypes(x)]
        arrays = _by_key(state.transfer.fetch([x for x in names if x not in handles]))
        for name in iterator_names(state.graph):
            keys, start = IteratorKeys.of(name), history.starts.get(name)
            arrays[keys.start] = _strings([start.node] if start else [])
            arrays[keys.is_repeatable] = np.array(bool(start and start.is_repeatable))
        arrays |= {IteratorKeys.of(k).position: x for k, x in _positions(state).items()}
        if handles or history.finder.unstorable():
            lost = [*history.unstorable, *(f"'{x}' (a handle)" for x in handles)]
            arrays[UNSTORED_KEY] = _strings(sorted(lost))
    write_checkpoint(prefix, arrays)
    note_as_latest(local_path(prefix))


def iterator_names(graph: ModelGraph) -> list[str]:
    return [op.name for op in graph.operations if op.type in ITERATORS]


def _stored_names(state: SessionState) -> list[str]:
    """The variables that have values, and the tables that a start would not fill alike."""
    state.start()
    graph, history = state.graph, state.history
    tables = _contents.table_names(graph)
    static = {x for x in tables if graph.operation(x).type in STATIC_TABLES}
    own = history.written | graph._state.tables.keys()
    own |= history.finder.tables_filled_from_state() if static else set()
    names = state.transfer.filled(
        [
            *_contents.variable_names(graph),
            *(x for x in tables if x in static and x in own),
        ]
    )
    for name in state.unreadable.keys() - {*names} - history.written:
        if name not in graph._state.assets:
            raise state.unreadable[name].again()
    return [*names, *(name for name in tables if name not in static)]


def _is_opaque(state: SessionState, name: str) -> bool:
    return not {Resource, Variant}.isdisjoint(state.transfer.dtypes(name))


def _refuse_opaque(state: SessionState, names: Sequence[str]) -> None:
    for name in names:
        if _is_opaque(state, name):
            dtype = state.transfer.dtypes(name)[-1]
            raise TypeError(f"'{name}' holds a {dtype}, which has no NumPy form.")


def _positions(state: SessionState) -> dict[str, NDArray[Any]]:
    """The state of each iterator that has started, if TensorFlow can store it."""
    found = {}
    for name in state.history.starts:
        with suppress(tf.errors.OpError):
            found[name] = state.transfer.fetch([name])[name][0].array
    return found


def _by_key(held: dict[str, tuple[Held, ...]]) -> dict[str, NDArray[Any]]:
    return {
        key: value.array
        for name, each in held.items()
        for key, value in zip(
            table_keys(name) if each[1:] else [name], each, strict=True
        )
    }


def _strings(texts: Sequence[str]) -> NDArray[Any]:
    return np.array(texts, np.str_)

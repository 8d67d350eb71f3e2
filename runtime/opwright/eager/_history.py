"""What a session's runs have done to its state."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Sequence

import tensorflow as tf

from opwright._ir._operation import Operation
from opwright._model._base import ModelGraph
from opwright._model._effects import EffectFinder, Effects, Start
from opwright._model._stored import Held
from opwright._schema._dtypes import Resource
from opwright.eager._transfer import Transfer


class History:
    """Tells the graph of each change, so that it never takes its stored state for the present.

    Attributes:
        written: The variables and tables that have been or may have been changed.
        unstorable: The nodes that have advanced, and whose state no checkpoint holds.
        starts: How each iterator was last started.
    """

    def __init__(self, graph: ModelGraph, transfer: Transfer) -> None:
        self.finder = EffectFinder(graph)
        self.written: set[str] = set()
        self.unstorable: set[str] = set()
        self.starts: dict[str, Start] = {}
        self._changes, self._transfer = graph._state.changes, transfer
        self._effects: dict[object, Effects] = {}
        # What a run may have changed, and a digest of each from before it.
        self._doubtful: set[str] = set()
        self._digests: dict[str, bytes] = {}

    def before_run(
        self, wanted: Sequence[Operation], fed: Collection[Operation]
    ) -> Effects:
        """Notes a run's changes in advance, since one that fails may have made some."""
        key = *wanted, None, *fed
        if (effects := self._effects.get(key)) is None:
            effects = self.finder.of_run(wanted, fed)
            self.note_writes(effects.written)
            self._doubt(effects.doubtful - self.written)
            self.unstorable |= effects.unstorable
            self._effects[key] = effects
        if self.starts:
            self._note_touched(effects.touched)
        return effects

    def note_writes(self, names: Collection[str]) -> None:
        self.written.update(names)
        self._changes.written.update(names)
        self._doubtful.difference_update(names)
        self._note_touched(names)

    def close(self, is_local: bool) -> None:
        """Settles the doubts. A server may have died, and would keep us waiting."""
        if is_local and self._doubtful:
            self.differing()
        else:
            self._changes.written |= self._doubtful
        self._doubtful.clear()

    def differing(self) -> set[str]:
        """The doubtful state that is no longer as it was."""
        names = {*self._doubtful}
        try:
            now = self._digests_of(names)
            names = {x for x in names if now.get(x) != self._digests.get(x)}
        except tf.errors.OpError:
            pass  # What cannot be read counts as changed.
        self.note_writes(names)
        return names

    def _note_touched(self, names: Collection[str]) -> None:
        for name, start in [*self.starts.items()]:
            if start.reads and not start.reads.isdisjoint(names):
                self.starts[name] = Start(start.node, is_repeatable=False)

    def _doubt(self, names: Collection[str]) -> None:
        if not names:
            return
        self.note_writes([x for x in names if Resource in self._transfer.dtypes(x)])
        new = {*names} - self.written
        if not self._doubtful:
            self._changes.doubt(self._doubtful, self.differing)
        self._digests |= self._digests_of(new)
        self._doubtful |= new
        self.written |= new

    def _digests_of(self, names: Collection[str]) -> dict[str, bytes]:
        values = self._transfer.fetch(self._transfer.filled(sorted(names)))
        return {name: b"".join(map(_digest, each)) for name, each in values.items()}


def _digest(value: Held) -> bytes:
    flat = value.array.ravel()
    is_text = flat.dtype.hasobject
    data = repr(flat.tolist()).encode() if is_text else flat.view("uint8").data
    return str(value.array.shape).encode() + hashlib.blake2b(data).digest()

"""Remembers which of a graph's variables and tables its sessions have changed."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from weakref import WeakMethod


class Changes:
    """Names of nodes. A copy of a graph also sees those of its original, early or late.

    Attributes:
        written: What a session has changed.
        handed_out: The keys that `session.values()` has had.
    """

    def __init__(self, original: Changes | None = None) -> None:
        self.written: set[str] = set()
        self.handed_out: set[str] = set()
        self._original = original
        self._doubts: list[tuple[WeakMethod[Callable[[], set[str]]], set[str]]] = []

    def doubt(self, names: set[str], differing: Callable[[], set[str]]) -> None:
        """Notes what a session may have changed, as in a branch of a run.

        Args:
            names: The session keeps this up to date. Once it is gone, they all count.
            differing: Its method that tells which of them have changed.
        """
        self._doubts.append((WeakMethod(differing), names))

    def names(self) -> set[str]:
        found: set[str] = set()
        for each in self._line():
            for method, names in [*each._doubts]:
                found |= differing() if names and (differing := method()) else names
            found |= each.written
        return found

    def was_handed_out(self, key: str) -> bool:
        return any(key in each.handed_out for each in self._line())

    def _line(self) -> Iterator[Changes]:
        each: Changes | None = self
        while each:
            yield each
            each = each._original

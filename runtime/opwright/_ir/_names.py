"""Keeps names apart where no graph does: those of eager variables, and of new functions."""

import itertools
import threading
from collections.abc import Container

_LOCK = threading.Lock()


class UniqueNames:
    """Adds `_1`, `_2`, ... to a name in use. It keeps a count, and not each name."""

    def __init__(self) -> None:
        self._counts: dict[str, int] = {}

    def take(self, wanted: str) -> str:
        stem, _, suffix = wanted.rpartition("_")
        with _LOCK:
            is_taken = suffix.isdecimal() and 0 < int(suffix) < self._counts.get(
                stem, 0
            )
            number = self._counts.get(wanted, int(is_taken))
            while number and f"{wanted}_{number}" in self._counts:
                number += 1
            self._counts[wanted] = number + 1
        return f"{wanted}_{number}" if number else wanted


def free_name(wanted: str, *taken: Container[str]) -> str:
    """The name itself, or else with the first of `_1`, `_2`, ... that is not taken."""
    names = itertools.chain([wanted], (f"{wanted}_{n}" for n in itertools.count(1)))
    return next(name for name in names if not any(name in each for each in taken))

"""Keeps the names of variables apart where no graph does."""

import threading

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

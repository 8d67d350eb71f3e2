"""Keeps the runs that change a session's state apart from those who save or restore it."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

# A run that takes from a queue may be waiting for the very thread that saves.
_SECONDS_FOR_A_BLOCKED_RUN = 10


class Gate:
    """Any number of runs pass at once. Closing it waits for them, and holds back new ones."""

    def __init__(self) -> None:
        self._condition = threading.Condition()
        self._is_closed = False
        self._held_back = 0
        # The runs that have passed, by whether they may block.
        self._running: Counter[bool] = Counter()

    @contextmanager
    def passing(self, may_block: bool) -> Iterator[None]:
        with self._condition:
            if self._is_closed:
                self._wait_until_open()
            self._running[may_block] += 1
        try:
            yield
        finally:
            with self._condition:
                self._running[may_block] -= 1
                self._condition.notify_all()

    @contextmanager
    def closed(self) -> Iterator[None]:
        condition, running = self._condition, self._running
        with condition:
            condition.wait_for(lambda: not (self._is_closed or self._held_back))
            self._is_closed = True
        try:
            with condition:
                condition.wait_for(lambda: not running[False])
                condition.wait_for(
                    lambda: not running[True], _SECONDS_FOR_A_BLOCKED_RUN
                )
            yield
        finally:
            with condition:
                self._is_closed = False
                condition.notify_all()

    def _wait_until_open(self) -> None:
        self._held_back += 1
        try:
            self._condition.wait_for(lambda: not self._is_closed)
        finally:
            self._held_back -= 1
            self._condition.notify_all()

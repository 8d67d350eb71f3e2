"""Takes back what a build that failed has done to graphs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

# A step is a function that reverses a change, and its arguments.
Journal: TypeAlias = list[tuple[Callable[..., object], tuple[object, ...]]]

# Each thread has its own, so the nodes that others add meanwhile stay.
_JOURNAL: ContextVar[Journal | None] = ContextVar("journal", default=None)


def on_undo(action: Callable[..., object], *arguments: object) -> None:
    """Notes how to reverse a step, if one is inside `all_or_nothing`."""
    if (journal := _JOURNAL.get()) is not None:
        journal.append((action, arguments))


@contextmanager
def all_or_nothing() -> Iterator[Journal]:
    """On an error, the nodes, functions and changes made meanwhile are taken back."""
    outer, journal = _JOURNAL.get(), Journal()
    token = _JOURNAL.set(journal)
    try:
        yield journal
    except BaseException:
        for action, arguments in reversed(journal):
            action(*arguments)
        raise
    finally:
        _JOURNAL.reset(token)
    if outer is not None:
        outer += journal

"""Takes back what a build that failed has done to graphs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial

# Each thread has its own, so the nodes that others add meanwhile stay.
_JOURNAL: ContextVar[list[Callable[[], object]] | None] = ContextVar(
    "journal", default=None
)


def on_undo(action: Callable[..., object], *arguments: object) -> None:
    """Notes how to reverse a step, if one is inside `all_or_nothing`."""
    if (journal := _JOURNAL.get()) is not None:
        journal.append(partial(action, *arguments))


@contextmanager
def all_or_nothing() -> Iterator[None]:
    """On an error, the nodes, functions and changes made meanwhile are taken back."""
    outer = _JOURNAL.get()
    journal = [] if outer is None else outer
    start, token = len(journal), _JOURNAL.set(journal)
    try:
        yield
    except BaseException:
        while len(journal) > start:
            journal.pop()()
        raise
    finally:
        _JOURNAL.reset(token)

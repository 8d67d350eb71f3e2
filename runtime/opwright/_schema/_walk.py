"""The one walk, for nodes, functions and whatever else depends on its like."""

from collections.abc import Callable, Iterable
from typing import TypeVar

_T = TypeVar("_T")


def walk(roots: Iterable[_T], sources: Callable[[_T], Iterable[_T]]) -> list[_T]:
    """The roots and all that they need, each once and, but in a cycle, after its needs."""
    order: list[_T] = []
    seen: set[_T] = set()
    path: list[_T] = []
    pending = [iter(roots)]
    while pending:
        for item in pending[-1]:
            if item not in seen:
                seen.add(item)
                path.append(item)
                pending.append(iter(sources(item)))
                break
        else:
            pending.pop()
            if path:
                order.append(path.pop())
    return order

"""Spreads work over all cores."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# In a worker: the function that it applies, and all the items.
_function: Callable[[Any], Any]
_items: Sequence[Any]


def parallel_map(
    function: Callable[[_Item], _Result], items: Sequence[_Item]
) -> Iterator[_Result]:
    """Like `map`. A worker gets the function and the items once, and by a fork if it can."""
    pool = ProcessPoolExecutor(initializer=_start, initargs=(function, items))
    try:
        yield from pool.map(_apply, range(len(items)))
    finally:
        pool.shutdown(cancel_futures=True)


def _apply(index: int) -> Any:
    return _function(_items[index])


def _start(function: Callable[[Any], Any], items: Sequence[Any]) -> None:
    global _function, _items
    _function, _items = function, items
    gc.freeze()  # Searching the parent's objects for cycles would copy their pages.
    # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A worker whose parent was killed would wait for ever, and hold the folder's lock."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)

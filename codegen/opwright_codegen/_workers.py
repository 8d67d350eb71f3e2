"""Spreads work over all cores."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# In a worker: the function that it applies.
_function: Callable[[Any], Any]


def parallel_map(
    function: Callable[[_Item], _Result], items: Iterable[_Item], per_task: int = 1
) -> Iterator[_Result]:
    """Like `map`. The function, with all that it holds, goes to each worker only once."""
    pool = ProcessPoolExecutor(initializer=_start, initargs=(function,))
    try:
        yield from pool.map(_apply, items, chunksize=per_task)
    finally:
        pool.shutdown(cancel_futures=True)


def _apply(item: object) -> Any:
    return _function(item)


def _start(function: Callable[[Any], Any]) -> None:
    global _function
    _function = function
    gc.freeze()  # Searching the parent's objects for cycles would copy their pages.
    # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A worker whose parent was killed would wait for ever, and hold the folder's lock."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)

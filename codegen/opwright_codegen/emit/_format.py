"""Runs black over the parts of a package, on all cores."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from importlib.metadata import version

_CLASS_HEAD = "class _:\n"
# Less text than this is done before a pool of processes has started.
_LEAST_FOR_A_POOL = 100_000
_PARTS_PER_TASK = 8


def formatter_name() -> str:
    return f"black {version('black')}"


def format_parts(parts: Sequence[str]) -> Iterator[str]:
    """Formats modules, and lone methods, which start with their indent."""
    if sum(map(len, parts)) < _LEAST_FOR_A_POOL:
        yield from map(_format, parts)
        return
    pool = ProcessPoolExecutor(initializer=_follow_parent)
    try:
        yield from pool.map(_format, parts, chunksize=_PARTS_PER_TASK)
    finally:
        pool.shutdown(cancel_futures=True)


def _format(part: str) -> str:
    import black  # Slow to import, and a run that changes nothing has no use for it.

    mode = black.Mode(target_versions={black.mode.TargetVersion.PY311})
    if not part.startswith(" "):
        return black.format_str(part, mode=mode)
    return black.format_str(_CLASS_HEAD + part, mode=mode).removeprefix(_CLASS_HEAD)


def _follow_parent() -> None:
    """Leaves Ctrl-C to the parent, and ends this worker if the parent is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()

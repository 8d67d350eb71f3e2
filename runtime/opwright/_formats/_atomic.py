"""Writes files and folders whole or not at all, even if the process is killed.

Drafts are made in a scratch folder, which its process keeps locked. One that is not locked
was left by a killed run. The next write beside it completes its change or clears it away.
Until then a reader finds the new files in it, since a reader never writes.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

_SCRATCH_NAME = re.compile(r"\.opwright-[a-z0-9_]{8}")
_DRAFT = "draft"
# Hard links to the files of a draft, which stay together while those move one by one.
_WHOLE = "whole"
_PLAN = "plan.json"


class Interim(NamedTuple):
    """How to replace files that can be made again, and that a reader may find mixed.

    They are not synced to the disk, and the change is not completed after a kill.

    Attributes:
        content: What the last file holds while the others move.
        order: The names of the others, in the order in which they are to move.
    """

    content: bytes
    order: Sequence[str]


def write_file(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)


def update_file(path: Path, content: Callable[[], bytes | None]) -> None:
    """Writes what `content` gives, unless None. No other update comes between the two."""
    with scratch_folder(path.parent) as scratch, locked(path.parent):
        if (data := content()) is not None:
            (scratch / _DRAFT).write_bytes(data)
            _finish(scratch / _DRAFT, path, syncs=True)
            (scratch / _DRAFT).replace(path)
            _sync(path.parent)


@contextmanager
def replacing(path: Path, *, syncs: bool = True) -> Iterator[Path]:
    """Gives a free path, for a file or a new folder, and then moves that to `path`.

    A link is followed, and a file keeps its mode. After an exception nothing has moved.
    """
    if path.exists() and not path.is_file():
        yield path  # A pipe or a device is not ours to replace.
        return
    path = Path(os.path.realpath(path))
    with scratch_folder(path.parent) as scratch:
        draft = scratch / _DRAFT
        yield draft
        _finish(draft, path, syncs)
        draft.replace(path)
        _sync(path.parent)


@contextmanager
def replacing_files(
    folder: Path,
    last: str,
    obsolete: Iterable[str] = (),
    *,
    interim: Interim | None = None,
) -> Iterator[Path]:
    """Gives an empty folder, and then moves its files into `folder` as one change.

    Args:
        last: The file that readers start from. It is absent while the others move, so
            a reader finds the old files, the new ones or an error, and never a mixture.
        obsolete: Files to remove, unless they are written again. All others stay.
        interim: For a folder that is of use even with a mixture of files.
    """
    is_new, folder = not folder.exists(), Path(os.path.realpath(folder))
    complete_change(folder, last)
    with ExitStack() as stack:
        scratch = stack.enter_context(
            scratch_folder(folder.parent if is_new else folder)
        )
        (draft := scratch / _DRAFT).mkdir()
        yield draft
        _finish(draft, folder, syncs=not interim)
        if is_new:
            if _becomes(draft, folder):
                return
            scratch = stack.enter_context(scratch_folder(folder))
            draft = draft.rename(scratch / _DRAFT)
        gone = [name for name in obsolete if not (draft / name).exists()]
        with locked(folder), _uninterrupted():
            if interim:
                (scratch / "interim").write_bytes(interim.content)
                (scratch / "interim").replace(folder / last)
            elif gone or _files_in(draft) != [draft / last]:
                _commit(scratch, last, gone)
            _move_in(draft, folder, last, gone, interim.order if interim else ())
            shutil.rmtree(scratch, ignore_errors=True)


def _becomes(draft: Path, folder: Path) -> bool:
    """Moves a draft to a free path. Returns False if another writer has made that folder."""
    try:
        draft.replace(folder)
    except OSError:
        if folder.is_dir():
            return False
        raise
    _sync(folder.parent)
    return True


def complete_change(folder: Path, last: str = "") -> None:
    """Completes what a killed writer had begun in a folder.

    Args:
        last: The file that the caller is about to replace. Where nothing can be locked,
            a change of another file may be that of a live writer, and is left to it.
    """
    if not any(map(_unfinished, _scratch_folders(folder))):
        return
    with locked(folder) as is_locked:  # A live writer holds it until it has finished.
        for scratch in _scratch_folders(folder):
            if (plan := _unfinished(scratch)) and (is_locked or plan[0] == last):
                _move_in(scratch / _DRAFT, folder, *plan)
                shutil.rmtree(scratch, ignore_errors=True)


def readable(file: Path) -> Path:
    """Where to read the `last` file of a change, and the files that lie with it.

    That is its own path, unless a writer was killed while it was absent.
    """
    if file.exists() or not file.parent.is_dir():
        return file
    with locked(file.parent):  # This waits for a writer that is still at work.
        for scratch in _scratch_folders(file.parent):
            if (plan := _unfinished(scratch)) and plan[0] == file.name:
                whole = scratch / _WHOLE / file.name
                return whole if whole.is_file() else file
    return file


def _commit(scratch: Path, last: str, obsolete: Sequence[str]) -> None:
    """Records a change, so that another process can complete it, and then takes `last` away."""
    with suppress(OSError):
        # Without hard links, a reader must wait for the next write.
        shutil.copytree(scratch / _DRAFT, scratch / _WHOLE, copy_function=os.link)
    write_file(
        scratch / _PLAN, json.dumps({"last": last, "obsolete": obsolete}).encode()
    )
    (scratch.parent / last).unlink(missing_ok=True)
    _sync(scratch.parent)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """An empty folder in `parent`, from where a rename is atomic."""
    parent.mkdir(parents=True, exist_ok=True)
    complete_change(parent)
    for scratch in _abandoned(parent):
        if not _unfinished(scratch):
            shutil.rmtree(scratch, ignore_errors=True)
    while True:
        scratch = parent / f".opwright-{os.urandom(4).hex()}"
        scratch.mkdir()
        with locked(scratch):
            if not scratch.exists():
                continue  # Before it was locked, another run took it for abandoned.
            try:
                yield scratch
            finally:
                if not _unfinished(scratch):
                    shutil.rmtree(scratch, ignore_errors=True)
            return


@contextmanager
def locked(folder: Path, *, wait: bool = True) -> Iterator[bool]:
    """Locks a folder against other threads and processes, and leaves no file for it.

    Gives whether it is locked, which on Windows and some network drives it never is.
    """
    is_locked = False
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            with suppress(OSError):
                handle = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, handle)
                fcntl.flock(handle, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
                is_locked = True
        yield is_locked


def _scratch_folders(parent: Path) -> list[Path]:
    found = sorted(parent.glob(".opwright-*"))
    return [x for x in found if _SCRATCH_NAME.fullmatch(x.name) and not x.is_symlink()]


def _abandoned(parent: Path) -> Iterator[Path]:
    """Each scratch folder whose process is gone, locked while the caller has it."""
    for scratch in _scratch_folders(parent):
        with locked(scratch, wait=False) as is_free:
            if is_free and scratch.is_dir():
                yield scratch


def _unfinished(scratch: Path) -> tuple[str, list[str]] | None:
    """The plan of a change that has begun and has not ended."""
    if not (scratch / _PLAN).is_file():
        return None
    plan = json.loads((scratch / _PLAN).read_bytes())
    last, obsolete = plan["last"], plan["obsolete"]
    # With the last file in place, the change never began, or another has followed it.
    if (scratch.parent / last).exists() or not (scratch / _DRAFT / last).exists():
        return None
    # The folder may have come from anywhere, plan and all.
    inside = scratch.parent.resolve()
    drafts = [
        file.relative_to(scratch / _DRAFT) for file in _files_in(scratch / _DRAFT)
    ]
    parents = [(inside / name).parent.resolve() for name in (last, *obsolete, *drafts)]
    return (last, obsolete) if all(x.is_relative_to(inside) for x in parents) else None


def _move_in(
    draft: Path,
    folder: Path,
    last: str,
    obsolete: Iterable[str],
    order: Sequence[str] = (),
) -> None:
    changed = {folder}
    for file in dict.fromkeys([*(draft / name for name in order), *_files_in(draft)]):
        if file != draft / last:
            target = folder / file.relative_to(draft)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(file, target)  # A subfolder may be on another file system.
            changed.add(target.parent)
    for name in obsolete:
        (folder / name).unlink(missing_ok=True)
    for each in changed:
        _sync(each)
    (draft / last).replace(folder / last)
    _sync(folder)


def _finish(draft: Path, target: Path, syncs: bool) -> None:
    """Puts the draft on the disk, with the modes of the files that it replaces."""
    for file in _files_in(draft) if draft.is_dir() else [draft]:
        if syncs:
            _sync(file)
        if (old := target / file.relative_to(draft)).is_dir():
            raise IsADirectoryError(f"{old} is a folder, where a file belongs.")
        if old.exists():
            shutil.copymode(old, file)


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if not path.is_dir())


def _sync(path: Path) -> None:
    if sys.platform == "win32" and path.is_dir():
        return
    handle = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Holds Ctrl-C, and a request to terminate, until the block has ended."""
    held: list[int] = []
    handlers = {
        number: signal.signal(number, lambda received, frame: held.append(received))
        for number in (signal.SIGINT, signal.SIGTERM)
        # Only the main thread gets signals, and a handler from C could not be put back.
        if threading.current_thread() is threading.main_thread()
        and signal.getsignal(number) is not None
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held:
            signal.raise_signal(held[0])

"""Writes files and folders whole or not at all, even if the process is killed.

Drafts are made in a scratch folder, which its process keeps locked. One that is not
locked was left by a killed run, and the next write beside it clears it away.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_SCRATCH_NAME = re.compile(r"\.opwright-[a-z0-9_]{8}")
_DRAFT = "draft"
_PLAN = "plan.json"


def write_file(path: Path, data: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(data)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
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
        _finish(draft, path)
        draft.replace(path)
        _sync(path.parent)


@contextmanager
def replacing_files(
    folder: Path, last: str, obsolete: Iterable[str] = ()
) -> Iterator[Path]:
    """Gives an empty folder, and then moves its files into `folder` as one change.

    Args:
        last: The file that readers start from. It is absent while the others move, so
            a reader finds the old files, the new ones or an error. If the process is
            killed then, `recover` completes the change.
        obsolete: Files to remove, unless they are written again. All others stay.
    """
    if not folder.exists():
        with replacing(folder) as draft:
            draft.mkdir()
            yield draft
        return
    with scratch_folder(folder) as scratch:
        draft = scratch / _DRAFT
        draft.mkdir()
        yield draft
        _finish(draft, folder)
        gone = [name for name in obsolete if not (draft / name).exists()]
        with locked(folder):
            if gone or _files_in(draft) != [draft / last]:
                plan = {"last": last, "obsolete": gone}
                write_file(scratch / _PLAN, json.dumps(plan).encode())
                (folder / last).unlink(missing_ok=True)
                _sync(folder)
            _move_in(draft, folder, last, gone)


def recover(folder: Path) -> None:
    """Waits for a change in the folder to end, and completes any that was cut off."""
    with locked(folder):
        for scratch in _abandoned(folder):
            if plan := _unfinished(scratch):
                _move_in(scratch / _DRAFT, folder, *plan)
            shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """An empty folder in `parent`, from where a rename is atomic."""
    parent.mkdir(parents=True, exist_ok=True)
    for abandoned in _abandoned(parent):
        if not _unfinished(abandoned):
            shutil.rmtree(abandoned, ignore_errors=True)
    if any(map(_unfinished, _abandoned(parent))):
        recover(parent)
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


def _abandoned(parent: Path) -> Iterator[Path]:
    """Each scratch folder whose process is gone, locked while the caller has it."""
    for scratch in sorted(parent.glob(".opwright-*")):
        if _SCRATCH_NAME.fullmatch(scratch.name) and not scratch.is_symlink():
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


def _move_in(draft: Path, folder: Path, last: str, obsolete: Iterable[str]) -> None:
    changed = {folder}
    for file in _files_in(draft):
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


def _finish(draft: Path, target: Path) -> None:
    """Puts the draft on the disk, with the modes of the files that it replaces."""
    for file in _files_in(draft) if draft.is_dir() else [draft]:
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

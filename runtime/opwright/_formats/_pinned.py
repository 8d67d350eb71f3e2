"""Files that are read long after they were opened, and must still be the same."""

from __future__ import annotations

import gc
import os
import stat
import sys
import weakref
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from opwright._formats._errors import LFS_POINTER, FileError, MissingFileError

_MOST_HELD = 128  # Well below any system's limit on open files.
_CHUNK_BYTES = 2**24
_held: weakref.WeakSet[PinnedFile] = weakref.WeakSet()


class PinnedFile:
    """A file as it is now. Reading it later gives those bytes, or an error.

    It is held open, so that removing or replacing it does no harm. Windows would forbid
    both, so there, and past a number of files, a change is only detected.
    """

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._handle: int | None = None
        self._version = _version_of(self.path)
        if (
            self._version
            and sys.platform != "win32"
            and os.access(self.path, os.R_OK)
            and len(_held) < _MOST_HELD
        ):
            try:
                self._handle = os.open(self.path, os.O_RDONLY)
            except FileNotFoundError:
                self._version = None
                return
            weakref.finalize(self, os.close, self._handle)
            self._version = _version_of(self._handle)
            _held.add(self)

    @property
    def is_missing(self) -> bool:
        return self._version is None

    @property
    def size(self) -> int:
        """The size in bytes. Raises `FileError` if the file was missing."""
        if self._version is None:
            raise MissingFileError(self.path, "the file is missing", "copy it again")
        return self._version.size

    def read(self, offset: int, size: int) -> bytearray:
        self.require(offset + size)
        self.read_into(data := bytearray(size), offset)
        return data

    def read_into(self, buffer: bytearray | memoryview, offset: int) -> None:
        rest = memoryview(buffer)
        self.require(offset + len(rest))
        if self._handle is None:
            with suppress(FileNotFoundError), self.path.open("rb") as file:
                file.seek(offset)
                file.readinto(rest)
        else:
            while rest and (count := os.preadv(self._handle, [rest[: 2**30]], offset)):
                rest, offset = rest[count:], offset + count
        self.require_unchanged(self._handle)

    def require_unchanged(self, handle: int | None = None) -> None:
        """Raises `FileError` unless the path, or else an open handle, gives the same bytes."""
        self.require(0)
        if _version_of(self.path if handle is None else handle) != self._version:
            problem = "the file has changed or gone since it was opened"
            raise FileError(self.path, problem, "load it again")

    def copy_to(self, target: Path) -> None:
        self.require(0)
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as file:
            for start in range(0, self.size, _CHUNK_BYTES):
                file.write(self.read(start, min(_CHUNK_BYTES, self.size - start)))

    def is_in_place(self) -> bool:
        """Whether the path still leads to the same bytes."""
        return _version_of(self.path) == self._version

    def require(self, size: int) -> None:
        """Raises `FileError` unless the file has at least so many bytes."""
        if self.size < size:
            self.refuse_pointer()
            problem = f"the file is truncated: it has {self.size} bytes of {size}"
            raise FileError(self.path, problem, "copy it again")

    def refuse_pointer(self) -> None:
        if (
            self.size >= len(LFS_POINTER)
            and self.read(0, len(LFS_POINTER)) == LFS_POINTER
        ):
            problem = "the file is a Git LFS pointer, and not its content"
            raise FileError(self.path, problem, "fetch it with `git lfs pull`")


class _Version(NamedTuple):
    """Differs once a file has been replaced or written to."""

    size: int
    identity: tuple[int, int, int]


def _version_of(file: Path | int) -> _Version | None:
    """None for anything but a regular file."""
    try:
        status = os.stat(file)
    except (OSError, ValueError):
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return _Version(status.st_size, (status.st_dev, status.st_ino, status.st_mtime_ns))


def make_room() -> None:
    """Graphs have cycles, so ones that are out of use may still hold their files."""
    if len(_held) > _MOST_HELD // 2:
        gc.collect()

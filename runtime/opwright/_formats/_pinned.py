"""Files that are read long after they were opened, and must still be the same."""

from __future__ import annotations

import gc
import os
import shutil
import stat
import sys
import weakref
from collections.abc import Iterator
from pathlib import Path
from tempfile import mkdtemp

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
        self._status = self.path.stat() if self.path.exists() else None
        if self._status and not stat.S_ISREG(self._status.st_mode):
            self._status = None
        can_hold = sys.platform != "win32" and os.access(self.path, os.R_OK)
        if self._status and can_hold and len(_held) < _MOST_HELD:
            self._handle = os.open(self.path, os.O_RDONLY)
            weakref.finalize(self, os.close, self._handle)
            self._status = os.fstat(self._handle)
            _held.add(self)

    @property
    def size(self) -> int:
        """Raises `FileError` if the file was missing."""
        if self._status is None:
            raise MissingFileError(self.path, "the file is missing", "copy it again")
        return self._status.st_size

    def read(self, offset: int, size: int) -> bytearray:
        self.require(offset + size)
        self.read_into(data := bytearray(size), offset)
        return data

    def read_into(self, buffer: bytearray | memoryview, offset: int) -> None:
        rest = memoryview(buffer)
        self.require(offset + len(rest))
        if self._handle is None:
            self._require_same(self._present_status())
            with self.path.open("rb") as file:
                file.seek(offset)
                file.readinto(rest)
            self._require_same(self._present_status())
            return
        while rest and (count := os.preadv(self._handle, [rest[: 2**30]], offset)):
            rest, offset = rest[count:], offset + count
        self._require_same(os.fstat(self._handle))

    def chunks(self) -> Iterator[bytearray]:
        for start in range(0, self.size, _CHUNK_BYTES):
            yield self.read(start, min(_CHUNK_BYTES, self.size - start))

    def copy_to(self, target: Path) -> None:
        self.require(0)
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("wb") as file:
            file.writelines(self.chunks())

    def is_in_place(self) -> bool:
        """Whether its path still leads to the same bytes."""
        return self._is_same(self._present_status())

    def require_in_place(self) -> None:
        self.require(0)
        self._require_same(self._present_status())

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

    def _present_status(self) -> os.stat_result | None:
        return self.path.stat() if self.path.exists() else None

    def _is_same(self, now: os.stat_result | None) -> bool:
        then = self._status
        return (
            now is not None
            and then is not None
            and os.path.samestat(now, then)
            and (now.st_size, now.st_mtime_ns) == (then.st_size, then.st_mtime_ns)
        )

    def _require_same(self, now: os.stat_result | None) -> None:
        if not self._is_same(now):
            problem = "the file has changed or gone since it was opened"
            raise FileError(self.path, problem, "load it again")


def make_room() -> None:
    """Graphs have cycles, so ones that are out of use may still hold their files."""
    if len(_held) > _MOST_HELD // 2:
        gc.collect()


class Asset:
    """A file or a folder that a model reads by its path, as it was at loading."""

    def __init__(self, folder: Path, name: str) -> None:
        self.name = name
        self._path = folder.absolute() / name
        self._spare: Path | None = None
        self._is_inside = not Path(name).anchor and ".." not in Path(name).parts
        found = [self._path] if self._is_inside else []
        if self._is_inside and name and self._path.is_dir():
            found = sorted(file for file in self._path.rglob("*") if file.is_file())
        self._files = {file.relative_to(self._path): PinnedFile(file) for file in found}

    def check(self) -> int:
        """Its size in bytes. Raises `FileError` if it is missing, or no real content."""
        if not self._is_inside:
            problem = "the asset lies outside the model's folder"
            raise FileError(self._path, problem, "export the model again")
        for file in self._files.values():
            file.refuse_pointer()
        return sum(file.size for file in self._files.values())

    def copy_to(self, target: Path) -> None:
        if not self.check() and not self._files:
            target.mkdir(parents=True)
        for name, file in self._files.items():
            file.copy_to(target / name)

    def readable_path(self) -> Path:
        """Its own path or, once that has changed, the path of a copy."""
        self.check()
        if self._spare is None:
            if all(file.is_in_place() for file in self._files.values()):
                return self._path
            folder = mkdtemp(prefix="opwright-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            self.copy_to(spare := Path(folder, self._path.name))
            self._spare = spare
        return self._spare

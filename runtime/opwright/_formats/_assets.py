"""The files that a model reads by their paths."""

from __future__ import annotations

import shutil
import weakref
from pathlib import Path
from tempfile import mkdtemp

from opwright._formats._errors import FileError
from opwright._formats._pinned import PinnedFile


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
        """Returns the size in bytes. Raises `FileError` if the content is missing."""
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
        """The asset's own path or, once the file there has changed, the path of a copy."""
        self.check()
        if self._spare is None:
            if all(file.is_in_place() for file in self._files.values()):
                return self._path
            folder = mkdtemp(prefix="opwright-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            self.copy_to(spare := Path(folder, self._path.name))
            self._spare = spare
        return self._spare

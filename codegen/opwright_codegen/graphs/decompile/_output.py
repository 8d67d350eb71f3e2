"""Writes the module and its arrays."""

import filecmp
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opwright._models._files import draft_beside
from opwright_codegen.graphs.decompile._decompile import Decompiled
from opwright_codegen.registry._documents import file_error


def write_module(module: Decompiled, path: Path, *, replace: bool) -> list[Path]:
    """Writes `path` and any `.npz`, and names them. Both are whole before either moves.

    Raises:
        InputError: If a file with other content is in the way, and not to be replaced.
    """
    with draft_beside(path) as scratch:
        drafts = {path: Path(scratch, "module")}
        drafts[path].write_bytes(module.source.encode())
        if module.arrays:
            draft = drafts[path.with_suffix(".npz")] = Path(scratch, "arrays")
            _write_arrays(module.arrays, draft)
        for target, draft in drafts.items():
            if target.exists() and not target.is_file():
                raise file_error(target, "it is not a regular file", "name another")
            if replace or not target.exists() or filecmp.cmp(draft, target, False):
                continue
            fix = "name another file, or pass --force to replace it"
            raise file_error(target, "the file exists, with other content", fix)
        for target, draft in reversed(drafts.items()):
            draft.replace(target)
    return [*drafts]


def _write_arrays(arrays: Mapping[str, NDArray[Any]], path: Path) -> None:
    # `np.savez` takes the names as keywords, where some mean something else.
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            member = zipfile.ZipInfo(f"{name}.npy")
            with archive.open(member, "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)

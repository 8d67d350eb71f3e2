"""Writes the module and its arrays."""

import filecmp
import zipfile
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opwright._formats import replacing
from opwright_codegen.model_tools.decompile._decompile import Decompiled
from opwright_codegen.registry import file_error


def write_module(module: Decompiled, path: Path, *, replace: bool) -> list[Path]:
    """Writes `path` and any `.npz`, and names them. Both are whole before either moves.

    Raises:
        InputError: If a file with other content is in the way, and not to be replaced.
    """
    targets = [path, path.with_suffix(".npz")] if module.arrays else [path]
    for target in targets:
        if target.exists() and not target.is_file():
            raise file_error(target, "it is not a regular file", "name another")
    with ExitStack() as stack:
        drafts = [stack.enter_context(replacing(target)) for target in targets]
        drafts[0].write_bytes(module.source.encode())
        if module.arrays:
            _write_arrays(module.arrays, drafts[1])
        for target, draft in zip(targets, drafts, strict=True):
            if replace or not target.exists() or filecmp.cmp(draft, target, False):
                continue
            fix = "name another file, or pass --force to replace it"
            raise file_error(target, "the file exists, with other content", fix)
    return targets


def _write_arrays(arrays: Mapping[str, NDArray[Any]], path: Path) -> None:
    # `np.savez` takes the names as keywords, where some mean something else.
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            member = zipfile.ZipInfo(f"{name}.npy")
            with archive.open(member, "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)

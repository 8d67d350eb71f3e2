"""Holds the libraries that a wrapper would load against those of its entry."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from opwright._schema.libraries import Library
from opwright_codegen.op_model import Op, library_places


def library_faults(op: Op, found: Sequence[Library], folder: Path) -> Iterator[str]:
    wanted = op.entry.libraries
    if len(found) != len(wanted) or not all(
        _leads_to(place, library, folder)
        for place, library in zip(found, wanted, strict=True)
    ):
        theirs = ", ".join(x.place for x in found) or "no library"
        ours = ", ".join(map(str, wanted)) or "none"
        yield f"it loads {theirs}, but the settings name {ours}"
    for loader in sorted({x.loader for x in found} - {op.loader}):
        theirs, ours = loader or "no loader", op.loader or "none"
        yield f"it uses {theirs}, but the settings name {ours}"


def _leads_to(found: Library, library: Path, folder: Path) -> bool:
    if found.nearby:
        return os.path.realpath(found.place) == os.path.realpath(library)
    return found.installed == library_places(library, folder)[1]

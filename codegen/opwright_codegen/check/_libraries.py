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
        theirs = ", ".join(_nearby(x) or x.installed for x in found) or "no library"
        ours = ", ".join(map(str, wanted)) or "none"
        yield f"it loads {theirs}, but the settings name {ours}"


def _leads_to(place: Library, library: Path, folder: Path) -> bool:
    if place.nearby:
        return os.path.realpath(_nearby(place)) == os.path.realpath(library)
    return place.installed == library_places(library, folder)[1]


def _nearby(place: Library) -> str:
    if place.nearby is None:
        return ""
    module, path = place.nearby
    return os.path.normpath(Path(module).parent.resolve() / path)

"""From the model to files: render, format what changed, write."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from opwright_codegen._manifest import FileRecord, Manifest, digest, read_unedited
from opwright_codegen.emit import _writer
from opwright_codegen.emit._format import format_parts, formatter_name
from opwright_codegen.emit._render import render
from opwright_codegen.model import Package

# Passes formatted parts through, given how many there will be.
Progress: TypeAlias = Callable[[Iterator[str], int], Iterable[str]]


def emit(
    package: Package,
    folder: Path,
    origin: Manifest,
    *,
    formatted: bool = True,
    progress: Progress = lambda parts, total: parts,
) -> _writer.Changes:
    """Brings `folder` up to date.

    Args:
        origin: The manifest to write, but for its files.
    """
    salt = formatter_name().encode() if formatted else b""
    raw: dict[str, str] = {}
    layout: dict[str, list[str]] = {}
    for source in render(package, folder):
        layout[source.path] = [digest(salt, part.encode()) for part in source.parts]
        raw.update(zip(layout[source.path], source.parts, strict=True))

    with _writer.exclusive(folder) as old:
        _writer.refuse_foreign_files(folder, old, list(layout))
        current = {p: read_unedited(folder, p, old.files.get(p)) for p in layout}
        done = raw
        if formatted:
            done = _parts_in_place(old, current)
            # The longest first, so that no core is left with a long one at the end.
            keys = sorted(raw.keys() - done.keys(), key=lambda key: -len(raw[key]))
            results = progress(format_parts([raw[key] for key in keys]), len(keys))
            done.update(zip(keys, results, strict=True))

        files, texts = {}, {}
        for path, keys in layout.items():
            text = "\n".join(done[key] for key in keys)
            parts = tuple((key, len(done[key])) for key in keys)
            files[path] = FileRecord(digest(text.encode()), parts)
            if text != current[path]:
                texts[path] = text
        return _writer.write(folder, old, replace(origin, files=files), texts)


def _parts_in_place(old: Manifest, current: dict[str, str | None]) -> dict[str, str]:
    """The formatted parts that unedited files already hold, by their digests."""
    parts = {}
    for path, text in current.items():
        if text is not None:
            start = 0
            for key, length in old.files[path].parts:
                parts[key] = text[start : start + length]
                start += length + 1
    return parts

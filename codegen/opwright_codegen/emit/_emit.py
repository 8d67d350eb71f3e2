"""From the model to files: render, format what changed, write."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

from opwright_codegen import _manifest
from opwright_codegen._manifest import FileRecord, Manifest, digest, read_unedited
from opwright_codegen.emit import _writer
from opwright_codegen.emit._format import format_parts, formatter_name
from opwright_codegen.emit._render import Source

# Passes formatted parts through, given how many there will be.
Progress: TypeAlias = Callable[[Iterator[str], int], Iterable[str]]


@dataclass(frozen=True)
class Output:
    """A package's files, on their way to its folder.

    Attributes:
        origin: The manifest to write, but for its files.
        header: Lines for a comment at the top of each module.
    """

    sources: Sequence[Source]
    folder: Path
    origin: Manifest
    header: str = ""
    formatted: bool = True
    progress: Progress = lambda parts, total: parts

    def write(self, *, force: bool = False) -> _writer.Changes:
        """Brings the folder up to date. Only with `force` does it replace a hand edit."""
        with _writer.exclusive(self.folder) as old:
            new, texts = self._since(old)
            if not force:
                _writer.refuse_edited_files(self.folder, old, texts)
            return _writer.write(self.folder, old, new, texts)

    def pending(self) -> list[str]:
        """The paths that `write` would change."""
        old = _writer.last_run(self.folder)
        new, texts = self._since(old)
        removed, _ = _writer.obsolete(self.folder, old, new)
        return sorted([*texts, *removed]) + ([_manifest.NAME] if new != old else [])

    def _since(self, old: Manifest) -> tuple[Manifest, dict[str, str]]:
        """The new manifest, and the text of each file that is not as it should be."""
        salt = formatter_name().encode() if self.formatted else b""
        raw: dict[str, str] = {}
        layout: dict[str, list[str]] = {}
        for source in self.sources:
            parts = _with_header(source, self.header)
            layout[source.path] = [digest(salt, part.encode()) for part in parts]
            raw.update(zip(layout[source.path], parts, strict=True))

        _writer.refuse_foreign_files(self.folder, old, list(layout))
        current = {p: read_unedited(self.folder, p, old.files.get(p)) for p in layout}
        done = raw
        if self.formatted:
            done = _parts_in_place(old, current)
            # The longest first, so that no core is left with a long one at the end.
            keys = sorted(raw.keys() - done.keys(), key=lambda key: -len(raw[key]))
            results = self.progress(format_parts([raw[key] for key in keys]), len(keys))
            done.update(zip(keys, results, strict=True))

        files, texts = {}, {}
        for path, keys in layout.items():
            text = "\n".join(done[key] for key in keys)
            lengths = tuple((key, len(done[key])) for key in keys)
            files[path] = FileRecord(digest(text.encode()), lengths)
            if text != current[path]:
                texts[path] = text
        return replace(self.origin, files=files), texts


def _with_header(source: Source, header: str) -> Sequence[str]:
    if not header.strip() or not source.path.endswith(".py"):
        return source.parts
    lines = header.strip().splitlines()
    comments = (line if line.startswith("#") else f"# {line}" for line in lines)
    first, *rest = source.parts
    return ["".join(f"{comment.rstrip()}\n" for comment in comments) + first, *rest]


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

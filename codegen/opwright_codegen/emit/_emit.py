"""From the model to files: lay out and format those that are out of date, and write."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from opwright_codegen import _manifest
from opwright_codegen._freshness import generator_digest
from opwright_codegen._manifest import FileRecord, Manifest, digest, read_unedited
from opwright_codegen._workers import parallel_map
from opwright_codegen.emit import _writer
from opwright_codegen.emit._format import format_module, format_with_black
from opwright_codegen.emit._render import Source

# Fewer files than this are done before a pool of processes has started.
_LEAST_FILES_FOR_A_POOL = 100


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
        generator = generator_digest(formatted=self.formatted)
        shared = ascii([generator, self.origin.target, self.header]).encode()
        inputs = {x.path: digest(shared, x.inputs.encode()) for x in self.sources}
        _writer.refuse_foreign_files(self.folder, old, list(inputs))
        current = {p: read_unedited(self.folder, p, old.files.get(p)) for p in inputs}
        laid_out = self._lay_out(
            [
                source
                for source in self.sources
                if current[source.path] is None
                or old.files[source.path].inputs != inputs[source.path]
            ]
        )
        files, texts = {}, {}
        for path in inputs:
            if (text := laid_out.get(path)) is None:
                files[path] = old.files[path]
                continue
            files[path] = FileRecord(digest(text.encode()), inputs[path])
            if text != current[path]:
                texts[path] = text
        return replace(self.origin, files=files), texts

    def _lay_out(self, sources: Sequence[Source]) -> dict[str, str]:
        """The text of each source, by its path."""
        by_group = defaultdict(list)
        for source in sources:
            by_group[source.group].append(source)
        # The longest first, so that no core is left with a long one at the end.
        batches = sorted(by_group.values(), key=len, reverse=True)
        each = parallel_map if len(sources) >= _LEAST_FILES_FOR_A_POOL else map
        results = each(self._texts, batches)
        return {path: text for texts in results for path, text in texts.items()}

    def _texts(self, sources: Sequence[Source]) -> dict[str, str]:
        header = _comment(self.header)
        if header and self.formatted:
            header = format_with_black(header)
        texts = {}
        for source in sources:
            text = source.lay_out()
            if self.formatted:
                text = format_module(text, is_from_template=source.is_from_template)
            texts[source.path] = header + text if source.path.endswith(".py") else text
        return texts


def _comment(text: str) -> str:
    lines = text.strip().splitlines()
    comments = (line if line.startswith("#") else f"# {line}" for line in lines)
    return "".join(f"{comment.rstrip()}\n" for comment in comments)

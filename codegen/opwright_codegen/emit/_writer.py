"""Puts a package's files in place without ever losing the earlier package."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from opwright._formats import Interim, locked, replacing_files
from opwright_codegen import _manifest
from opwright_codegen._diagnostics import Diagnostic, InputError, Location
from opwright_codegen._manifest import (
    FileRecord,
    Manifest,
    read_source,
    read_unedited,
)


@dataclass(frozen=True)
class Changes:
    written: int = 0
    removed: int = 0
    warnings: tuple[Diagnostic, ...] = ()
    is_none: bool = False


@contextmanager
def exclusive(folder: Path) -> Iterator[Manifest]:
    """Waits for other runs to leave the folder, and gives what the last one wrote."""
    parent = folder.resolve().parent
    parent.mkdir(parents=True, exist_ok=True)
    with locked(parent):
        yield last_run(folder)


def last_run(folder: Path) -> Manifest:
    """What the last run wrote to a folder that is ours, empty or not there."""
    manifest = _manifest.read_manifest(folder)
    if manifest is None and set(folder.glob("*")) - set(folder.glob(".opwright-*")):
        raise not_ours(folder, "choose another --out or --package, or move it away")
    return _after_interruption(folder, manifest) if manifest else Manifest()


def _after_interruption(folder: Path, manifest: Manifest) -> Manifest:
    """The manifest, with records of the files that a killed run had put in place."""
    arrived = {
        path: record
        for path in manifest.incoming.keys() & manifest.files.keys()
        for record in [FileRecord(manifest.incoming[path])]
        if not manifest.files[path].digest
        or read_unedited(folder, path, record) is not None
    }
    return replace(manifest, files=manifest.files | arrived, incoming={})


def refuse_foreign_files(folder: Path, old: Manifest, paths: list[str]) -> None:
    for path in paths:
        if path not in old.files and os.path.lexists(folder / path):
            raise not_ours(folder / path, "move it away, since a module belongs there")


def refuse_edited_files(folder: Path, old: Manifest, texts: Mapping[str, str]) -> None:
    """Raises an `InputError` that names each hand edit which `texts` would replace."""
    message = "this was edited after opwright wrote it, and a run would lose the edit"
    fix = "move your change out of the package, and run `opwright generate --force`"
    edited = [
        Diagnostic(message, Location(str(folder / path)), fix)
        for path, text in sorted(texts.items())
        if _is_edited(folder, path, old) and read_source(folder / path) != text
    ]
    if edited:
        raise InputError(*edited)


def _is_edited(folder: Path, path: str, old: Manifest) -> bool:
    record = old.files.get(path, FileRecord())
    is_present = bool(record.digest) and (folder / path).exists()
    return is_present and read_unedited(folder, path, record) is None


def write(
    folder: Path, old: Manifest, new: Manifest, texts: Mapping[str, str]
) -> Changes:
    """Writes the changed `texts` in their order, and removes the files of gone ops."""
    removed, edited = obsolete(folder, old, new)
    if texts or new != old:
        # Claiming the new paths first lets a later run mend one that was killed.
        claimed = {**dict.fromkeys(new.files, FileRecord()), **old.files}
        incoming = {path: new.files[path].digest for path in texts}
        under_way = replace(old, inputs="", files=claimed, incoming=incoming)
        interim = Interim(under_way.to_bytes(), [*texts])
        with replacing_files(
            folder.resolve(), _manifest.NAME, removed, interim=interim
        ) as draft:
            for path, text in texts.items():
                (draft / path).parent.mkdir(parents=True, exist_ok=True)
                (draft / path).write_bytes(text.encode())
            (draft / _manifest.NAME).write_bytes(new.to_bytes())
            _drop_bytecode(folder, [*texts, *removed])
        for path in removed:
            _drop_empty_folders(folder, path)
    message = "its op is gone, but it was edited, so it stays"
    warnings = tuple(
        Diagnostic(message, Location(str(folder / path)), "delete it", "warning")
        for path in edited
    )
    return Changes(len(texts), len(removed), warnings, not texts and new == old)


def obsolete(folder: Path, old: Manifest, new: Manifest) -> tuple[list[str], list[str]]:
    """The files of gone ops: those to remove, and those that stay as they were edited."""
    gone = [p for p in old.files if p not in new.files and (folder / p).exists()]
    edited = [path for path in gone if _is_edited(folder, path, old)]
    return [path for path in gone if path not in edited], edited


def _drop_bytecode(folder: Path, paths: list[str]) -> None:
    # Python misses a change that keeps a file's size and falls within the same second.
    files = {folder / path for path in paths}
    for parent in {file.parent for file in files}:
        for cached in parent.glob("__pycache__/*.pyc"):
            if parent / f"{cached.name.partition('.')[0]}.py" in files:
                cached.unlink(missing_ok=True)


def _drop_empty_folders(folder: Path, removed: str) -> None:
    # An empty folder would still import, as a namespace package.
    for parent in Path(removed).parents[:-1]:
        for empty in (folder / parent / "__pycache__", folder / parent):
            with suppress(OSError):
                empty.rmdir()


def not_ours(path: Path, fix: str) -> InputError:
    message = "opwright did not generate this, and will not write over it"
    return InputError(Diagnostic(message, Location(str(path)), fix))

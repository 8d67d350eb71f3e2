"""The ops that can be looked up.

Describing a registry takes much longer than a look-up should, so the result is cached.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path

from opwright_codegen import _bundled
from opwright_codegen._freshness import inputs_digest
from opwright_codegen._settings import Settings, project_settings
from opwright_codegen.reference._listing import Listing
from opwright_codegen.registry import source_files


def catalog() -> list[Listing]:
    """The ops of the project around the current folder, if there is one, then ours."""
    project = project_settings()
    if project is None:
        return listings(_bundled.SETTINGS)
    if not (project.only or project.exclude) and _files(_bundled.SETTINGS) <= _files(
        project
    ):
        return listings(project)
    return listings(project) + listings(_bundled.SETTINGS)


def listings(settings: Settings) -> list[Listing]:
    """The ops that `opwright generate` would wrap with these settings."""
    inputs = inputs_digest(settings, formatted=False)
    file = _cache_file(settings)
    with suppress(OSError, ValueError, LookupError, TypeError):
        cached = json.loads(file.read_bytes())
        if cached["inputs"] == inputs:
            return [Listing(**fields) for fields in cached["ops"]]

    # Imported late, since an answer from the cache needs none of the generator.
    from opwright_codegen.reference._describing import described_ops

    ops = described_ops(settings)
    if inputs:
        _store(file, json.dumps({"inputs": inputs, "ops": list(map(vars, ops))}))
    return ops


def _files(settings: Settings) -> set[Path]:
    return {file.resolve() for file in source_files([*settings.ops, *settings.api])}


def _cache_file(settings: Settings) -> Path:
    """One for each project, so that editing a registry leaves no old files behind."""
    owner = ascii([settings.package, *map(os.path.abspath, settings.ops)])
    folder = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    name = hashlib.sha256(owner.encode()).hexdigest()[:16]
    return Path(folder, "opwright", f"ops-{name}.json")


def _store(file: Path, text: str) -> None:
    from opwright._formats import write_file

    # Where nothing can be written, look-ups are only slower.
    with suppress(OSError):
        write_file(file, text.encode("ascii"))

"""Tells, without parsing anything, that a run would change nothing."""

import hashlib
import os
from functools import cache
from importlib.metadata import version
from pathlib import Path

import opwright
from opwright_codegen import _bundled
from opwright_codegen._manifest import digest, read_manifest, read_unedited
from opwright_codegen._settings import TENSORFLOW_TARGET, Settings
from opwright_codegen.registry import (
    OWN_SHAPES,
    is_cpp,
    is_library,
    shape_files,
    source_files,
)


def inputs_digest(settings: Settings, *, formatted: bool) -> str:
    """The digest of all that decides the package; empty where files do not show that."""
    if "tensorflow" in settings.ops:
        return ""
    ops, api = source_files(settings.ops), source_files(settings.api)
    # An edit to a kernel must not change the manifest, and an included file may gain ops.
    if any(map(is_cpp, ops)):
        return ""
    # Rules of our own reach any project that wraps TensorFlow's ops.
    api += shape_files(settings.ops, (*settings.shapes, str(OWN_SHAPES)))
    # A package finds an op library by its relative path.
    libraries = [
        os.path.relpath(file.resolve(), settings.package_folder.resolve())
        for file in (*ops, *map(Path, settings.library))
        if is_library(file)
    ]
    facts = (
        len(ops),
        len(api),
        libraries,
        settings.only,
        settings.exclude,
        settings.header,
        settings.implementations,
        settings.loader,
        settings.cpp is not None,
        settings.target == TENSORFLOW_TARGET,
        generator_digest(formatted=formatted),
    )
    return digest(ascii(facts).encode(), *map(_file_digest, [*ops, *api]))


def with_cpp(inputs: str, text: str | None) -> str:
    """The digest of inputs, joined with the text of the generated C++ file, if it has one.

    A run is then up to date only while that file is as the last run left it.
    """
    return digest(inputs.encode(), text.encode()) if inputs and text else inputs


@cache
def generator_digest(*, formatted: bool) -> str:
    """The digest of the generator, its templates, the runtime, and black if it is used."""
    formatter = version("black") if formatted else ""
    return digest(formatter.encode(), _code_digest().encode())


@cache
def _code_digest() -> str:
    code = [Path(__file__).parent, Path(opwright.__file__).parent]
    files = [file for folder in code for file in sorted(folder.rglob("*.py"))]
    templates = sorted(
        file for file in _bundled.TEMPLATES.rglob("*") if file.suffix in (".j2", ".py")
    )
    # A wheel has the templates inside the package, and must give a clone's digest.
    files = [file for file in files if file not in templates] + templates
    return digest(*map(_file_digest, files))


def reads_a_library(settings: Settings) -> bool:
    return any(map(is_library, source_files(settings.ops)))


def is_up_to_date(folder: Path, inputs: str) -> bool:
    manifest = read_manifest(folder) if inputs else None
    if manifest is None or manifest.inputs != inputs:
        return False
    records = manifest.files.items()
    return all(
        read_unedited(folder, path, record) is not None for path, record in records
    )


def _file_digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()

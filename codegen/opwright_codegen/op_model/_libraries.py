"""Which libraries an op needs, and how its module finds them wherever both end up."""

import os
from collections.abc import Sequence
from dataclasses import replace
from itertools import dropwhile, takewhile
from pathlib import Path

from opwright_codegen import _bundled
from opwright_codegen._diagnostics import Diagnostic, InputError, Location
from opwright_codegen.op_model._namespace import Namespace
from opwright_codegen.op_model._op import Op, Package
from opwright_codegen.op_model._quoting import python_literal
from opwright_codegen.registry import Entry, Registry, is_library

_INSTALL_FOLDERS = ("site-packages", "dist-packages")


def with_libraries(registry: Registry, libraries: Sequence[str]) -> Registry:
    """Pairs the user's ops with the libraries that implement them, built or not.

    An op that was read from a library keeps that one, unless every op was.
    """
    if not libraries:
        return registry
    for library in libraries:
        if not is_library(Path(library)):
            message = "an op library's name ends in .so, .dylib or .dll"
            fix = "name the compiled library; a registry goes in --ops"
            raise InputError(Diagnostic(message, Location(library), fix))
    paths = tuple(Path(x).parent.resolve() / Path(x).name for x in libraries)
    own = [entry for entry in registry.entries.values() if not is_stock(entry)]
    if not own:
        message = "every op is TensorFlow's own, and needs no library"
        fix = "add the library's ops with --ops"
        raise InputError(Diagnostic(message, Location(libraries[0]), fix))
    chosen = [entry for entry in own if entry.library is None] or own
    paired = {entry.op_def.name: replace(entry, paired=paths) for entry in chosen}
    return replace(registry, entries={**registry.entries, **paired})


def with_loader(package: Package, loader: str) -> Package:
    """Gives the project's loader to each op that has a library."""
    if not loader:
        return package
    if not any(op.entry.libraries for op in package.ops):
        message = f"the loader {loader} has no library to load"
        fix = "name the library too, with `library` or --library"
        raise InputError(Diagnostic(message, fix=fix))
    ops = (
        replace(op, loader=loader) if op.entry.libraries else op for op in package.ops
    )
    return replace(package, ops=tuple(ops))


def is_stock(entry: Entry) -> bool:
    """Whether the op is one of TensorFlow's own."""
    source = Path(entry.location.path)
    return source.name in ("tensorflow", _bundled.TENSORFLOW_OPS.name)


def library_calls(op: Op, module_folder: Path, ns: Namespace) -> list[str]:
    """A call of `Library` for each of the op's libraries, for a module in this folder."""
    calls = []
    for library in op.entry.libraries:
        nearby, installed = library_places(library, module_folder)
        keywords = [f"nearby=(__file__, {python_literal(nearby)})"] if nearby else []
        if installed:
            keywords.append(f"installed={python_literal(installed)}")
        if op.loader:
            keywords.append(f"loader={python_literal(op.loader)}")
        calls.append(f"{ns['Library']}({', '.join(keywords)})")
    return calls


def library_places(library: Path, module_folder: Path) -> tuple[str, str]:
    """Its path from the folder, and its path in another Python package. One may be "".

    The way to an installed package holds only on this machine, so it is left out.
    """
    folder = module_folder.resolve()
    nearby = Path(os.path.relpath(library, folder)).as_posix()
    installed = _installed_package(library)
    package = installed or _source_package(library)
    if package is None or folder.is_relative_to(package):
        return nearby, ""
    return "" if installed else nearby, library.relative_to(package.parent).as_posix()


def _installed_package(library: Path) -> Path | None:
    for folder in library.parents:
        # `pip install --target` takes any folder, and leaves its records there.
        if folder.parent.name in _INSTALL_FOLDERS or any(
            f"\n{folder.name}/" in f"\n{record.read_text('utf-8', 'replace')}"
            for record in folder.parent.glob("*.dist-info/RECORD")
        ):
            return folder if folder.name.isidentifier() else None
    return None


def _source_package(library: Path) -> Path | None:
    def is_package(folder: Path) -> bool:
        return folder.name.isidentifier() and (folder / "__init__.py").is_file()

    inside = dropwhile(lambda folder: not is_package(folder), library.parents)
    packages = list(takewhile(is_package, inside))
    return packages[-1] if packages else None

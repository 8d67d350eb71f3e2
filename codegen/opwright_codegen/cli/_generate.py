"""`opwright generate`."""

import sys
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from opwright_codegen import _bundled
from opwright_codegen._diagnostics import Diagnostic, InputError, Location
from opwright_codegen._freshness import inputs_digest, is_up_to_date
from opwright_codegen._manifest import Manifest, message_digest
from opwright_codegen.cli._project import (
    count_of_ops,
    project_options,
    report,
    settings_from,
)
from opwright_codegen.registry import Registry, load_registry, with_tensorflow_docs

_LEAST_PARTS_FOR_PROGRESS = 50


@click.command()
@project_options
@click.option(
    "--only-used-by",
    "models",
    metavar="MODEL",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Keep only the ops that this graph or SavedModel uses.",
)
@click.option(
    "--docs",
    type=click.Choice(["tensorflow"]),
    help="Add the installed TensorFlow's longer prose to the docstrings.",
)
@click.option(
    "--no-format", is_flag=True, help="Skip black, which takes most of the time."
)
def command(
    models: tuple[Path, ...], docs: str | None, no_format: bool, **flags: Any
) -> None:
    """Write a typed package of op wrappers to DIR/NAME."""
    # These flags pick from, or add to, TensorFlow's ops, which need no project.
    needs_no_project = models or docs or flags["only"]
    settings = settings_from(flags, _bundled.SETTINGS if needs_no_project else None)
    folder = settings.package_folder
    inputs = "" if docs or models else inputs_digest(settings, formatted=not no_format)
    if is_up_to_date(folder, inputs):
        click.echo(f"{folder} is up to date.")
        return

    from opwright_codegen.emit import emit
    from opwright_codegen.model import resolve, select

    registry = load_registry(settings.ops, settings.api)
    if models:
        settings = replace(settings, only=(*settings.only, *_used_by(models, registry)))
    documented = with_tensorflow_docs(registry) if docs else registry
    package = select(resolve(documented), settings.only)
    warnings = (*registry.warnings, *package.warnings)
    report(warnings)
    entries = (registry.entries[op.graph_name] for op in package.ops)
    origin = Manifest(
        inputs="" if warnings else inputs,  # So that the next run warns again.
        only=settings.only,
        entries={e.op_def.name: message_digest(e.op_def, e.api_def) for e in entries},
    )
    changes = emit(package, folder, origin, formatted=not no_format, progress=_progress)
    report(changes.warnings)
    click.echo(
        f"Generated {count_of_ops(len(package.ops))} in {folder}: "
        f"{changes.written} files written, {changes.removed} removed."
    )


def _used_by(models: Iterable[Path], registry: Registry) -> list[str]:
    from opwright_codegen.graphs import read_model, used_ops

    names: set[str] = set()
    for path in models:
        used = used_ops(read_model(path))
        if unknown := sorted(used - registry.entries.keys()):
            message = f"the registry lacks these ops of the model: {', '.join(unknown)}"
            fix = "add their OpDefs, or their op library, with --ops"
            raise InputError(Diagnostic(message, Location(str(path)), fix))
        if not used:
            raise InputError(Diagnostic("the model uses no op", Location(str(path))))
        names |= used
    return sorted(names)


def _progress(parts: Iterator[str], total: int) -> Iterable[str]:
    if total < _LEAST_PARTS_FOR_PROGRESS or not sys.stderr.isatty():
        return parts
    from rich.console import Console
    from rich.progress import track

    # With no thread to refresh it, since the formatter's workers fork.
    return track(
        parts,
        "Formatting",
        total,
        auto_refresh=False,
        console=Console(stderr=True),
        transient=True,
    )

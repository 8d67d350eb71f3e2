"""`opwright validate`."""

from dataclasses import replace

import click

from opwright_codegen._diagnostics import InputError
from opwright_codegen._settings import resolve_settings
from opwright_codegen.cli._project import python_option, report, shapes_option
from opwright_codegen.op_model import resolve
from opwright_codegen.registry import registry_of


@click.command()
@click.argument("sources", metavar="[SOURCE]...", nargs=-1)
@click.option("--api", metavar="SOURCE", multiple=True, help="ApiDefs. Later ones win.")
@shapes_option
@click.option("--strict", is_flag=True, help="Count warnings as errors.")
@python_option
def command(
    sources: tuple[str, ...],
    api: tuple[str, ...],
    shapes: tuple[str, ...],
    strict: bool,
    python: str | None,
) -> None:
    """Report every fault in OpDefs, ApiDefs and shape rules.

    A SOURCE is a file, a folder, a C++ file, an op library, or the word `tensorflow`.
    Without one, the sources come from [tool.opwright] in pyproject.toml.
    """
    settings = resolve_settings(sources, api=api, shapes=shapes, python=python)
    if settings is None:
        raise click.UsageError(
            "Name a SOURCE, or add [tool.opwright] to pyproject.toml."
        )
    registry = registry_of(settings, itemize=True)
    warnings = (*registry.warnings, *resolve(registry, settings.target).warnings)
    if strict and warnings:
        raise InputError(*(replace(warning, severity="error") for warning in warnings))
    report(warnings)
    count = len(registry.entries)
    click.echo("1 op is valid." if count == 1 else f"{count} ops are valid.")

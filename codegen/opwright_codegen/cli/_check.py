"""`opwright check`."""

from typing import Any

import click

from opwright_codegen import _bundled
from opwright_codegen._diagnostics import Diagnostic, InputError, Location
from opwright_codegen._manifest import read_manifest
from opwright_codegen.check import check_against_tensorflow, check_package
from opwright_codegen.cli._project import count_of_ops, project_options, settings_from
from opwright_codegen.model import resolve, select
from opwright_codegen.registry import load_registry


@click.command()
@project_options
@click.option(
    "--against",
    type=click.Choice(["tensorflow"]),
    help="Hold the package against the installed TensorFlow instead.",
)
def command(against: str | None, **flags: Any) -> None:
    """Hold the package in DIR/NAME against its registry.

    It imports every module and builds a node with every op, so it runs the package's
    code. Without --only, it takes the selection that the package was generated with.
    """
    settings = settings_from(flags, _bundled.SETTINGS)
    folder = settings.package_folder
    manifest = read_manifest(folder)
    if manifest is None:
        message, fix = "no generated package is here", "run `opwright generate`"
        raise InputError(Diagnostic(message, Location(str(folder)), fix))
    only = settings.only or manifest.only
    package = select(resolve(load_registry(settings.ops, settings.api)), only)
    if against:
        count, faults = check_against_tensorflow(
            package, folder, settings.api, is_partial=bool(only)
        )
    else:
        count, faults = len(package.ops), check_package(package, folder, manifest)
    if faults:
        total = Diagnostic(
            f"the check of {count_of_ops(count)} found faults: {len(faults)}"
        )
        raise InputError(*faults, total)
    source = "the installed TensorFlow" if against else "the registry"
    click.echo(f"Checked {count_of_ops(count)} in {folder}: all agree with {source}.")

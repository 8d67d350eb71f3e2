"""`opwright check`."""

from dataclasses import replace
from typing import Any

import click

from opwright_codegen import _bundled
from opwright_codegen._diagnostics import Diagnostic, InputError, Location
from opwright_codegen._manifest import read_manifest
from opwright_codegen.check import check_against_tensorflow, check_package
from opwright_codegen.cli._project import count_of_ops, project_options, settings_from
from opwright_codegen.op_model import package_of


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
    code. Without --only, --exclude and --target, it takes those that the package was
    made with.
    """
    settings = settings_from(flags, _bundled.SETTINGS)
    folder = settings.package_folder
    manifest = read_manifest(folder)
    if manifest is None:
        message, fix = "no generated package is here", "run `opwright generate`"
        raise InputError(Diagnostic(message, Location(str(folder)), fix))
    if settings.target not in (None, manifest.target):
        message = f"stale: the package is of the target {manifest.target}"
        raise InputError(
            Diagnostic(message, Location(str(folder)), "run `opwright generate`")
        )
    settings = replace(
        settings,
        only=settings.only or manifest.only,
        exclude=settings.exclude or manifest.exclude,
        target=manifest.target,
    )
    package = package_of(settings)
    if against:
        count, faults = check_against_tensorflow(
            package, settings, is_partial=bool(settings.only or settings.exclude)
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

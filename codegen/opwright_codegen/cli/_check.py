"""`opwright check`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from opwright_codegen import _bundled
from opwright_codegen._diagnostics import Diagnostic, InputError, Location
from opwright_codegen._manifest import Manifest, read_manifest
from opwright_codegen._settings import Settings
from opwright_codegen.check import (
    CheckHistory,
    check_against_tensorflow,
    check_implementations,
    check_package,
)
from opwright_codegen.cli._project import (
    count_of_ops,
    project_options,
    report,
    settings_from,
)
from opwright_codegen.op_model import Package, package_of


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
    code. --only and --exclude check some of its ops.
    """
    settings, manifest = generated_project(flags)
    folder = settings.package_folder
    package = package_of(settings)
    if against:
        count, faults = check_against_tensorflow(
            package, settings, is_partial=bool(settings.only or settings.exclude)
        )
        _refuse(count, faults)
        checked = f"Checked {count_of_ops(count)} in {folder}"
        click.echo(f"{checked}: all agree with the installed TensorFlow.")
        return
    # A selection in pyproject.toml says what the package must hold, and a flag what to check.
    is_partial = any(
        flags[key] and flags[key] != getattr(manifest, key)
        for key in ("only", "exclude")
    )
    history = CheckHistory(folder, manifest)
    _check(package, folder, manifest, history, is_partial=is_partial)
    _check_functions(package, settings)
    checked = f"Checked {count_of_ops(len(package.ops))} in {folder}"
    click.echo(f"{checked}: all agree with the registry.")


def generated_project(flags: dict[str, Any]) -> tuple[Settings, Manifest]:
    """The settings, with the target and selection of their package, and its manifest."""
    settings = settings_from(flags, _bundled.SETTINGS)
    folder = settings.package_folder
    manifest = _manifest_of(folder)
    if settings.target not in (None, manifest.target):
        message = f"stale: the package is of the target {manifest.target}"
        raise InputError(
            Diagnostic(message, Location(str(folder)), "run `opwright generate`")
        )
    exclude = (
        manifest.exclude if flags["exclude"] else settings.exclude or manifest.exclude
    )
    settings = replace(
        settings,
        only=settings.only or manifest.only,
        exclude=(*exclude, *flags["exclude"]),
        target=manifest.target,
    )
    return settings, manifest


def check_what_changed(package: Package, settings: Settings) -> None:
    """Checks the wrappers of an up-to-date package that have not passed as they are."""
    folder = settings.package_folder
    manifest = _manifest_of(folder)
    history = CheckHistory(folder, manifest)
    ops = tuple(op for op in package.ops if not history.has_passed(op))
    _check(Package(ops), folder, manifest, history, is_partial=True)
    _check_functions(package, settings)
    summary = f"Checked {len(ops)} of {count_of_ops(len(package.ops))} in {folder}: "
    if len(ops) == len(package.ops):
        summary += "all agree with the registry."
    elif ops:
        summary += "no faults. The others have not changed since they passed."
    else:
        summary += "none has changed since it passed."
    click.echo(summary)


def _manifest_of(folder: Path) -> Manifest:
    manifest = read_manifest(folder)
    if manifest is None:
        message, fix = "no generated package is here", "run `opwright generate`"
        raise InputError(Diagnostic(message, Location(str(folder)), fix))
    return manifest


def _check(
    package: Package,
    folder: Path,
    manifest: Manifest,
    history: CheckHistory,
    *,
    is_partial: bool,
) -> None:
    faults = check_package(package, folder, manifest, is_partial=is_partial)
    history.record(package.ops, have_passed=not faults)
    _refuse(len(package.ops), faults)


def _check_functions(package: Package, settings: Settings) -> None:
    found = check_implementations(package, settings)
    report(each for each in found if each.severity == "warning")
    _refuse(len(package.ops), [each for each in found if each.severity == "error"])


def _refuse(count: int, faults: list[Diagnostic]) -> None:
    if faults:
        total = f"the check of {count_of_ops(count)} found faults: {len(faults)}"
        raise InputError(*faults, Diagnostic(total))

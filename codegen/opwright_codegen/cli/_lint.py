"""`opwright lint`."""

from pathlib import Path

import click

from opwright_codegen import _bundled
from opwright_codegen.cli._output import local_output
from opwright_codegen.cli._project import python_option, settings_from, shapes_option
from opwright_codegen.model_tools import read_model, write_model
from opwright_codegen.model_tools.lint import (
    file_findings,
    json_report,
    kernel_findings,
    lint,
    mend,
    shape_findings,
    strictly,
    text_report,
)
from opwright_codegen.registry import DEVICES, registry_of


@click.command()
@click.argument("path", metavar="MODEL", type=click.Path(path_type=Path))
@click.option(
    "--ops",
    metavar="SOURCE",
    multiple=True,
    help="The runtime's ops; may be repeated. Default: the project's, else our own.",
)
@click.option(
    "--api",
    metavar="SOURCE",
    multiple=True,
    help="ApiDefs that give the kinds of your own ops' handles.",
)
@click.option(
    "--fix",
    "out",
    metavar="OUT",
    type=click.Path(path_type=Path),
    callback=local_output,
    help="Write the model without its mendable attrs to this new path.",
)
@click.option(
    "--device",
    type=click.Choice(DEVICES, case_sensitive=False),
    help="Count the nodes that have no kernel there as faults.",
)
@click.option("--strict", is_flag=True, help="Count a missing CPU kernel as a fault.")
@click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
@shapes_option
@python_option
def command(
    path: Path,
    ops: tuple[str, ...],
    api: tuple[str, ...],
    out: Path | None,
    device: str | None,
    strict: bool,
    as_json: bool,
    shapes: tuple[str, ...],
    python: str | None,
) -> None:
    """Report all that would stop a model from loading on a runtime.

    MODEL is a GraphDef or a MetaGraphDef, binary or text, or a SavedModel folder.
    A SOURCE is a file, a folder, an op library, or the word `tensorflow`.

    Exits with 1 if there is a fault, or a mendable attr and no --fix.
    """
    model = read_model(path)
    settings = settings_from(
        {"ops": ops, "api": api, "shapes": shapes, "python": python}, _bundled.SETTINGS
    )
    registry = registry_of(settings)
    findings = lint(model, registry)
    findings += shape_findings(model, registry, findings)
    findings += kernel_findings(model, registry, device)
    findings += file_findings(model)
    if strict:
        findings = [*map(strictly, findings)]
    if out:
        mend(model, findings)
        write_model(model, out)
    click.echo((json_report if as_json else text_report)(model, findings, out))
    blocking = {"fault"} if out else {"fault", "mendable"}
    if any(finding.problem.severity in blocking for finding in findings):
        raise SystemExit(1)

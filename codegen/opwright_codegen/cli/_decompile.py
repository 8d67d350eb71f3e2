"""`opwright decompile`."""

from pathlib import Path

import click

from opwright_codegen import _bundled
from opwright_codegen._settings import (
    TENSORFLOW_TARGET,
    package_name_fault,
    resolve_settings,
)
from opwright_codegen.cli._output import local_output
from opwright_codegen.cli._project import refusing
from opwright_codegen.model_tools import read_model
from opwright_codegen.model_tools.decompile import (
    decompile,
    what_stays_behind,
    write_module,
)
from opwright_codegen.op_model import package_of


@click.command()
@click.argument("path", metavar="MODEL", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    callback=local_output,
    help="The module to write. Large constants go to an .npz beside it.",
)
@click.option("--force", is_flag=True, help="Replace files that have other content.")
@click.option(
    "--tag",
    "tags",
    metavar="TAG",
    multiple=True,
    help="Which graph of a SavedModel that has several.  [default: serve]",
)
@click.option(
    "--ops",
    metavar="SOURCE",
    multiple=True,
    help="Custom ops, as given to `generate`. Default: those of [tool.opwright].",
)
@click.option("--api", metavar="SOURCE", multiple=True, help="Their ApiDefs.")
@click.option(
    "--package",
    metavar="NAME",
    callback=refusing(package_name_fault),
    help="Their package.",
)
def command(
    path: Path,
    output: Path,
    force: bool,
    tags: tuple[str, ...],
    ops: tuple[str, ...],
    api: tuple[str, ...],
    package: str | None,
) -> None:
    """Write a typed Python module whose build(ops) makes a model's graph.

    MODEL is a GraphDef or a MetaGraphDef, binary or text, or a SavedModel folder.
    """
    if output.suffix != ".py":
        raise click.BadParameter("it must end in .py", param_hint="--output")
    if ops and not package:
        raise click.UsageError("--ops needs --package: the name of their wrappers.")
    model = read_model(path)
    own = resolve_settings(ops, api=api, package=package) or _bundled.SETTINGS
    if own.target == TENSORFLOW_TARGET:  # Its functions build on no `Ops`.
        own = _bundled.SETTINGS
    sources = {each.package: each for each in (_bundled.SETTINGS, own)}
    packages = {name: package_of(settings) for name, settings in sources.items()}
    written = write_module(
        decompile(model, packages, tags or None), output, replace=force
    )
    click.echo(f"Wrote {' and '.join(map(str, written))}.")
    click.echo(what_stays_behind(model, tags or None), nl=False)

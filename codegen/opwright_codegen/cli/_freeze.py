"""`opwright freeze`."""

from pathlib import Path

import click

from opwright_codegen.cli._output import local_output
from opwright_codegen.model_tools.freezing import Request, freeze


@click.command()
@click.argument("path", metavar="MODEL", type=click.Path(path_type=Path))
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    callback=local_output,
    help="The GraphDef to write: text for a .pbtxt, and otherwise binary.",
)
@click.option(
    "--signature",
    metavar="NAME",
    help="The one to keep.  [default: serving_default, or the only one]",
)
@click.option(
    "--node",
    "nodes",
    metavar="NAME",
    multiple=True,
    help="An output to keep, in place of a signature; may be repeated.",
)
@click.option(
    "--tag",
    "tags",
    metavar="TAG",
    multiple=True,
    help="Which graph of a SavedModel that has several.  [default: serve]",
)
@click.option(
    "--set",
    "values",
    metavar="NAME=VALUE",
    multiple=True,
    help="Fix an input, as in training=false, and drop the branches that it no longer takes; may be repeated.",
)
@click.option("--inline", is_flag=True, help="Put each call's nodes in its place.")
def command(
    path: Path,
    output: Path,
    signature: str | None,
    nodes: tuple[str, ...],
    tags: tuple[str, ...],
    values: tuple[str, ...],
    inline: bool,
) -> None:
    """Write one GraphDef with a model's weights as constants, and no unused node.

    MODEL is a SavedModel folder, or a .meta file beside its checkpoint.
    """
    if signature and nodes:
        raise click.UsageError("Give --signature or --node, not both.")
    pairs = [each.partition("=") for each in values]
    if not all(name and sign for name, sign, _ in pairs):
        raise click.BadParameter("it must be NAME=VALUE", param_hint="--set")
    fixed = {name: value for name, _, value in pairs}
    if len(fixed) < len(pairs):
        raise click.BadParameter("it gives one name two values", param_hint="--set")
    request = Request(signature, nodes, tags or None, fixed, inline)
    click.echo("\n".join(freeze(path, output, request)))

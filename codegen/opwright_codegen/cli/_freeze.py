"""`opwright freeze`."""

from pathlib import Path

import click

from opwright_codegen.cli._output import local_output
from opwright_codegen.graphs.freezing import freeze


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
def command(
    path: Path,
    output: Path,
    signature: str | None,
    nodes: tuple[str, ...],
    tags: tuple[str, ...],
) -> None:
    """Write one GraphDef with a model's weights as constants, and no unused node.

    MODEL is a SavedModel folder, or a .meta file beside its checkpoint.
    """
    if signature and nodes:
        raise click.UsageError("Give --signature or --node, not both.")
    click.echo("\n".join(freeze(path, output, signature, nodes, tags or None)))

"""`opwright show`."""

import click

from opwright_codegen.reference import catalog, describe, find


@click.command()
@click.argument("name")
def command(name: str) -> None:
    """Print an op's import line, signature and docstring.

    NAME is a graph op (TopKV2), a method (nn.top_k) or a class (nn.TopK).
    """
    listing, *others = find(catalog(), name)
    click.echo(describe(listing, others))

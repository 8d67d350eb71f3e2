"""`opwright search`."""

import click

from opwright_codegen.reference import catalog, overview, search


@click.command()
@click.argument("words", nargs=-1, required=True)
@click.option(
    "--limit",
    metavar="N",
    type=click.IntRange(min=0),
    default=20,
    show_default=True,
    help="List at most this many ops; 0 lists all.",
)
def command(words: tuple[str, ...], limit: int) -> None:
    """List the ops with these words in their name or summary.

    The best match is first. Exits with 1 if there is none.
    """
    query = " ".join(words)
    matches = search(catalog(), query)
    if not matches:
        click.echo(f"No op matches {query!r}.", err=True)
        raise SystemExit(1)
    click.echo(overview(matches[: limit or None]))
    if 0 < limit < len(matches):
        click.echo(f"{len(matches) - limit} more; --limit 0 lists all.", err=True)

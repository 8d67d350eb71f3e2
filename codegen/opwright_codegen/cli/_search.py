"""`opwright search`."""

import click

from opwright_codegen.reference import catalog, overview, pointer_to, recipe_for, search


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
    """List the ops whose names and docs best match these words.

    The best match is first. For what is no single op, it points to a recipe. Exits with
    1 if it finds neither.
    """
    query = " ".join(words)
    ops = catalog()
    matches, recipe = search(ops, query), recipe_for(ops, query)
    if recipe:
        click.echo(pointer_to(recipe) + "\n" * bool(matches))
    elif not matches:
        click.echo(f"No op matches {query!r}.", err=True)
        raise SystemExit(1)
    if matches:
        click.echo(overview(matches[: limit or None]))
    if 0 < limit < len(matches):
        click.echo(f"{len(matches) - limit} more; --limit 0 lists all.", err=True)

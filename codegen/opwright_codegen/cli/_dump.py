"""`opwright dump`."""

from functools import partial
from pathlib import Path

import click

from opwright_codegen.cli._project import python_option
from opwright_codegen.registry import (
    excluded_names,
    format_ops,
    installed_graph_version,
    load_registry,
    retire_ops,
    save_ops,
    without_prose,
)

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option(
    "-o", "--output", type=_FILE, help="Replace this file instead of printing."
)
@click.option("--no-prose", is_flag=True, help="Leave out summaries and descriptions.")
@click.option("--exclude", type=_FILE, help="Leave out the ops that this file names.")
@click.option(
    "--retired",
    type=_FILE,
    help="Move the ops that the output file would lose to this one, as deprecated.",
)
@python_option
def command(
    sources: tuple[str, ...],
    output: Path | None,
    no_prose: bool,
    exclude: Path | None,
    retired: Path | None,
    python: str | None,
) -> None:
    """Write the ops of sources as compact text, sorted by name.

    A SOURCE is a file, a folder, an op library, or the word `tensorflow`.
    """
    if retired and (not output or output.resolve() == retired.resolve()):
        raise click.UsageError("--retired needs --output, and a file of its own.")
    excluded = excluded_names(exclude) if exclude else frozenset()
    entries = load_registry(sources, python=python).entries
    ops = [entry.op_def for name, entry in entries.items() if name not in excluded]
    if no_prose:
        ops = list(map(without_prose, ops))
    if not output:
        click.echo(format_ops(ops).encode(), nl=False)
        return
    if retired:
        # First, so that an interruption leaves an op in both files and not in neither.
        version = partial(installed_graph_version, python)
        for name in retire_ops(output, retired, entries, version):
            click.echo(f"Retired {name}.", err=True)
    save_ops(output, ops)
    click.echo(f"Wrote {len(ops)} op{'s' * (len(ops) != 1)} to {output}.", err=True)

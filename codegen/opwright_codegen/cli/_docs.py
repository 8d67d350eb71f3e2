"""`opwright docs`."""

from pathlib import Path
from typing import Any

import click

from opwright_codegen import _bundled
from opwright_codegen.cli._output import local_output
from opwright_codegen.cli._project import count_of_ops, settings_from, source_options
from opwright_codegen.reference import listings, reference_pages, write_pages


@click.command()
@source_options
@click.option(
    "--out",
    "folder",
    metavar="DIR",
    required=True,
    type=click.Path(file_okay=False, path_type=Path),
    callback=local_output,
    help="The folder for the pages.",
)
def command(folder: Path, **flags: Any) -> None:
    """Write the project's op reference to DIR, as Markdown.

    It is an index.md, and a page for each group. Other files in DIR stay as they are.
    """
    settings = settings_from(flags, _bundled.SETTINGS)
    ops = listings(settings)
    pages = reference_pages(ops, settings.target)
    write_pages(folder, {name: text for name, (_, text) in pages.items()})
    click.echo(f"Described {count_of_ops(len(ops))} in {folder}: {len(pages)} pages.")

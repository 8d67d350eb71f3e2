"""The check of every option that names a file or a folder to write."""

from pathlib import Path

import click

from opwright._formats import FileError, local_path


def local_output(ctx: object, param: object, path: Path | None) -> Path | None:
    try:
        return path and local_path(path)
    except FileError as error:
        raise click.BadParameter(f"{error.problem}; {error.fix}") from None

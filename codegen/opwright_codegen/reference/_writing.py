"""Puts the reference's pages in a folder that may hold the user's own."""

from collections.abc import Mapping
from pathlib import Path

from opwright._formats import write_file
from opwright_codegen._diagnostics import Diagnostic, InputError, Location

_MARK = b"<!-- Written by `opwright docs`. Edits are lost when it runs again. -->"


def write_pages(folder: Path, pages: Mapping[str, str]) -> None:
    """Writes each page by its file name, and removes those of groups that are gone."""
    present = {file.name: file.read_bytes() for file in folder.glob("*.md")}
    ours = {name for name, text in present.items() if text.rstrip().endswith(_MARK)}
    if foreign := sorted(pages.keys() & present.keys() - ours):
        message = "opwright did not write this, and will not write over it"
        fix = "give --out a folder of its own, such as docs/reference"
        raise InputError(
            *(Diagnostic(message, Location(str(folder / x)), fix) for x in foreign)
        )
    for name, page in pages.items():
        # At the end, since site builders take a page's title from its first line.
        text = b"%s\n\n%s\n" % (page.encode(), _MARK)
        if present.get(name) != text:
            write_file(folder / name, text)
    for name in ours - pages.keys():
        if name.startswith("ops."):
            (folder / name).unlink()

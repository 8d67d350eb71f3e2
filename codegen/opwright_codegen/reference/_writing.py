"""Puts the reference's pages in a folder that may hold the user's own."""

import re
from collections.abc import Mapping
from pathlib import Path

from opwright._formats import write_file
from opwright_codegen._diagnostics import Diagnostic, InputError, Location
from opwright_codegen._manifest import digest, read_source

_MARK = "<!-- Written by `opwright docs`. Digest: {}. -->"
_ANY_MARK = re.compile(r"<!-- Written by `opwright docs`\.( Digest: \w+\.)?.* -->\s*\Z")


def write_pages(folder: Path, pages: Mapping[str, str]) -> None:
    """Writes each page by its file name, and removes those of groups that are gone."""
    present = {file.name: read_source(file) or "" for file in folder.glob("*.md")}
    ours = {name for name, text in present.items() if _is_as_written(text)}
    if foreign := sorted(pages.keys() & present.keys() - ours):
        message = "opwright did not write this as it is, and will not write over it"
        fix = "move it away, or give --out a folder of its own, such as docs/reference"
        raise InputError(
            *(Diagnostic(message, Location(str(folder / x)), fix) for x in foreign)
        )
    for name, page in pages.items():
        if present.get(name) != (text := _marked(f"{page}\n\n")):
            write_file(folder / name, text.encode())
    for name in ours - pages.keys():
        if name.startswith("ops."):
            (folder / name).unlink()


def _marked(body: str) -> str:
    # At the end, since site builders take a page's title from its first line.
    return f"{body}{_MARK.format(digest(body.encode()))}\n"


def _is_as_written(text: str) -> bool:
    """Whether a page has our mark, and the digest in it, if any, still fits."""
    if (mark := _ANY_MARK.search(text)) is None:
        return False
    return not mark[1] or _marked(text[: mark.start()]).rstrip() == text.rstrip()

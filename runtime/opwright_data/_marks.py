"""The byte order mark that may start a text file, which TensorFlow's readers take for text.

Files are looked at when the dataset is made. Looking from within the pipeline would make it
several times slower, and would hide its files from an export.
"""

from __future__ import annotations

import os

from opwright import Operand, String
from opwright._schema._errors import Misfit, blaming
from opwright_tf import Ops

MARK = "\ufeff"


def first_starting_with(files: object, text: str) -> str | None:
    """The first of the paths that names a local file which starts with the text."""
    start = text.encode()
    for path in files if isinstance(files, list) else [files]:
        if (
            isinstance(path, bytes)
            and os.path.isfile(path)
            and os.access(path, os.R_OK)
        ):
            with open(path, "rb") as file:
                if file.read(len(start)) == start:
                    return os.fsdecode(path)
    return None


def strip(ops: Ops, line: Operand[String]) -> Operand[String]:
    return ops.strings.static_regex_replace(line, f"^{MARK}", "", replace_global=False)


def refuse_in_csv(files: object, has_header: bool, has_quotes: bool) -> None:
    """Raises for a file that the CSV kernel would misread, since it cannot skip the mark.

    A mark does no harm in a header, unless it hides the quote that opens a field.
    """
    if has_header is True and has_quotes is False:
        return
    with blaming("Dataset.csv", "filenames"):
        if path := first_starting_with(files, MARK + '"' * (has_header is True)):
            raise Misfit(
                f"{path!r} starts with a byte order mark, which would spoil its first "
                "field. Save it as UTF-8 without one"
            )

"""What can be told of C++ files without the lexer, which is slow to import."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from opwright_codegen._diagnostics import Location
from opwright_codegen.registry._documents import file_bytes

REGISTER_MACROS = frozenset(["REGISTER_OP", "REGISTER_SYSTEM_OP"])
# TensorFlow's other means to define an op, all of which take running code.
OTHER_WAYS = frozenset(
    [
        "OpDefBuilder",
        "OpDefBuilderWrapper",
        "REGISTER_OP_IMPL",
        "REGISTER_TF_OP_SHIM",
        "TF_NewOpDefinitionBuilder",
    ]
)
DUMP = (
    "only a compiler can read this: dump the compiled library with "
    "`opwright dump LIBRARY.so -o ops.pbtxt`, and make that file the source"
)

CPP_SUFFIXES = (
    ".cc",
    ".cpp",
    ".cxx",
    ".cu",
    ".h",
    ".hh",
    ".hpp",
    ".hxx",
    ".cuh",
    ".inc",
)
_MENTION = re.compile("|".join(sorted(REGISTER_MACROS | OTHER_WAYS)))
# TensorFlow's own headers define the macros, and no op.
_INCLUDE = re.compile(
    r'^\ufeff?[ \t]*+#[ \t]*+include[ \t]*+"(?!tensorflow/)([^"\n\0]{1,255})"',
    re.MULTILINE,
)


class Header(NamedTuple):
    path: Path
    text: str
    included_at: Location


def is_cpp(path: Path) -> bool:
    return path.suffix.lower() in CPP_SUFFIXES


def suspect_headers(source: Path) -> Iterator[Header]:
    """The files that `source` includes, at any depth, and that mention REGISTER_OP or its like.

    An `#include "..."` is looked for beside its file, and in each folder above that.
    """
    seen = {source.resolve()}
    pending = [(source, _text_of(source))] if source.is_file() else []
    for file, text in pending:
        folders = file.resolve().parents
        line, counted = 1, 0
        for match in _INCLUDE.finditer(text):
            line += text.count("\n", counted, match.start())
            counted = match.start()
            candidates = (folder / match[1] for folder in folders)
            header = next((x.resolve() for x in candidates if x.is_file()), None)
            if header and header not in seen:
                seen.add(header)
                included = _text_of(header)
                pending.append((header, included))
                if _MENTION.search(included):
                    yield Header(header, included, Location(str(file), line))


def _text_of(path: Path) -> str:
    # No text of a header reaches an op, so its encoding does not matter.
    return file_bytes(path).decode(errors="replace").replace("\r\n", "\n")

"""What is wrong with a user's input, where it is, and what to do about it."""

from dataclasses import dataclass
from typing import Literal


def spelt_out(text: str) -> str:
    """Escapes what a terminal would obey or hide, such as ESC and U+202E, but for `\\n`."""
    return "\n".join(
        line if line.isprintable() else "".join(map(_spelt_out, line))
        for line in text.split("\n")
    )


def _spelt_out(character: str) -> str:
    is_plain = character.isprintable() or character == "\t"
    return character if is_plain else character.encode("unicode_escape").decode()


@dataclass(frozen=True)
class Location:
    """A place in a source. Line and column count from 1; 0 means it has none."""

    path: str
    line: int = 0
    column: int = 0
    source_line: str = ""

    def __str__(self) -> str:
        numbers = [str(number) for number in (self.line, self.column) if number]
        return ":".join([self.path, *numbers])


@dataclass(frozen=True)
class Diagnostic:
    message: str
    location: Location | None = None
    fix: str = ""
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        place = f"{self.location}: " if self.location else ""
        lines = [f"{place}{self.severity}: {self.message}"]
        if self.location and self.location.source_line:
            lines.append(f"    {self.location.source_line}")
            if self.location.column:
                lines.append("    " + "^".rjust(self.location.column))
        if self.fix:
            lines.append(f"  fix: {self.fix}")
        return spelt_out("\n".join(lines))


class InputError(Exception):
    """Bad input. The command prints each diagnostic and exits with 1."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))

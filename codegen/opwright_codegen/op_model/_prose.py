"""Lays out a registry's prose for a docstring. It changes no word."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from functools import cache

INDENT = "    "
WIDTH = 80  # Black's 88 columns, less a method body's indent.

_EXAMPLE = re.compile(r"^>>> ", re.MULTILINE)
_SENTENCE_GAP = re.compile(r"(?<=[.?!])\s+(?=[A-Z`])|\n\n")
_SENTENCE_END = re.compile(r"""(?:[.?!:]["')\]*]*|[。？！]|\$\$)\Z""")  # noqa: RUF001
_FIRST_SENTENCE = re.compile(r"(?s).+?(?:[.?!:](?=\s+[^a-z\s]|\s*\Z)|(?=\n\n)|\Z)")
# A break inside a short string would change what it says. A default stays with its label.
_UNBROKEN = re.compile(r'(?<!\w)"(?:\\.|[^"\\]){0,60}"|Default: ')
_CODE = (" ", ">>> ", "... ", "```")
# A blank line, code, an item of a list, a table, a heading or a formula.
_STARTS_A_BLOCK = re.compile(r"$|\s|>>> |```|[-*+#]+ |\d+[.)] |[|=]|---|\$\$|\w+: ")
# A summary that is this long and has no full stop was cut at the end of its line.
_FULL_LINE = 60


def whole_summary(summary: str, description: str) -> tuple[str, str]:
    """Moves the rest of the first sentence from the description back to the summary.

    `REGISTER_OP` takes a doc's first line for its summary, wherever that line ends.
    """
    summary, description = summary.strip(), description.strip("\n")
    if description.startswith(" ") and not summary.endswith(":"):
        description = textwrap.dedent(description)  # As a raw string in C++ often is.
    if not summary or _SENTENCE_END.search(summary):
        return summary, description
    is_cut = len(summary) >= _FULL_LINE or not description[:1].isupper()
    rest = _FIRST_SENTENCE.match(description)
    if not (is_cut and rest) or _STARTS_A_BLOCK.match(description):
        return summary, description
    leftover, _, below = description[rest.end() :].lstrip(" ").partition("\n")
    gap = "\n" if _STARTS_A_BLOCK.match(below) else " "
    after = f"{leftover}{gap}{below}".strip("\n") if leftover else below.lstrip("\n")
    return " ".join([summary, *rest[0].split("\n")]), after


def split_example(description: str) -> tuple[str, str]:
    """The description without a doctest that ends it, and that doctest with its lead-in."""
    prose, _, last = f"\n\n{description}".rpartition("\n\n")
    match = _EXAMPLE.search(last)
    if match is None or "```" in last:
        return description, ""
    prose = f"{prose}\n\n{last[: match.start()]}".strip("\n")
    example = last[match.start() :]
    if not prose.endswith(":"):
        return prose, example
    start = max((gap.end() for gap in _SENTENCE_GAP.finditer(prose)), default=0)
    lead_in = wrap(" ".join(prose[start:].split()), WIDTH - len(INDENT))
    return prose[:start].rstrip(), f"{lead_in}\n\n{example}"


def sentences(*texts: str) -> str:
    """The texts in a row, with a full stop after any but the last that lacks one."""
    joined = ""
    for text in filter(None, map(str.strip, texts)):
        last_line = joined.rpartition("\n")[2]
        if last_line.startswith(("```", "|", "$$")):
            joined += "\n\n"
        elif joined:
            joined += " " if _SENTENCE_END.search(last_line[-8:]) else ". "
        joined += text
    return joined


def listed(items: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return f"{', '.join(items[:-1])} and {items[-1]}" if items[1:] else items[0]


def paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))


def section(title: str, items: list[str]) -> str:
    return "\n".join([f"{title}:", *items]) if items else ""


@cache
def item(name: str, text: str) -> str:
    """An entry of a section, with its indent."""
    first, *rest = wrap(f"{name}: {text}", WIDTH - 8, first=-4).split("\n")
    return "\n".join([INDENT + first, *(line and 2 * INDENT + line for line in rest)])


def wrap(text: str, width: int = WIDTH, first: int = 0) -> str:
    """Breaks long lines at spaces. The first line starts `first` columns further in.

    What is left of a broken line runs on into the next, if that continues its paragraph.
    """
    if len(text) <= width - first and "\n" not in text:
        return text.rstrip(" ")
    lines: list[str] = []
    is_code = runs_on = False
    for line in text.split("\n"):
        line = line.rstrip(" ")
        is_code ^= line.startswith("```")
        if is_code or line.startswith(_CODE):
            lines.append(line)
            runs_on = False
            continue
        runs_on = runs_on and not _STARTS_A_BLOCK.match(line)
        if runs_on:
            line = f"{lines.pop()} {line}"
        pieces = list(_pieces(line, width - (0 if lines else first), width))
        runs_on = runs_on or len(pieces) > 1
        lines += pieces
    return "\n".join(lines)


def _pieces(line: str, room: int, width: int) -> Iterator[str]:
    """A line in pieces: the first has `room` columns, and the others have `width`."""
    solid = _UNBROKEN.sub(lambda match: match[0].replace(" ", "_"), line)
    start = 0
    while len(line) - start > room:
        cut = solid.rfind(" ", start + 1, start + room + 1)
        if cut < 0 and (cut := solid.find(" ", start + room)) < 0:
            break
        if line.count("`", start, cut) % 2:  # Code moves down whole, where it can.
            before = line.rfind(" ", start + 1, line.rfind("`", start, cut))
            if before > 0 and line.count("`", start, before) % 2 == 0:
                cut = before
        yield line[start:cut].rstrip(" ")
        start, room = cut, width
        while line[start] == " ":
            start += 1
    yield line[start:]

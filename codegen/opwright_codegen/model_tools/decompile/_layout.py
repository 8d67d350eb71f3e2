"""Lays statements out so that black leaves them alone.

Black would take most of the time on a large graph. Nearly every statement is one call,
which either fits, or is split with trailing commas that black respects. It gets the rest.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from opwright_codegen.emit import format_with_black

_WIDTH = 88
INDENT = "    "


class Group(NamedTuple):
    """Items in brackets. `head` ends with the opening one, and `tail` is the closing one."""

    head: str
    items: Sequence["Source"]
    tail: str
    is_call: bool = False


Source: TypeAlias = str | Group


def call(callee: str, *arguments: Source) -> Group:
    return Group(f"{callee}(", arguments, ")", is_call=True)


def list_of(items: Sequence[Source]) -> Group:
    return Group("[", items, "]")


def tuple_of(items: Sequence[Source]) -> Group:
    return Group("(", items, ")")


def after(prefix: str, source: Source) -> Source:
    """Puts text such as `name=` in front."""
    if isinstance(source, str):
        return prefix + source
    return Group(prefix + source.head, *source[1:])


def flat(source: Source) -> str:
    if isinstance(source, str):
        return source
    is_one_tuple = len(source.items) == 1 and source.tail == ")" and not source.is_call
    items = ", ".join(map(flat, source.items))
    return f"{source.head}{items}{',' * is_one_tuple}{source.tail}"


def statement(source: Source, indent: str = INDENT) -> str:
    """A statement or a decorator, with its final newline."""
    line = indent + flat(source)
    # Black has its own ideas of which quotes to escape, and of how wide text is.
    is_plain = line.isascii() and "\\'" not in line and '\\"' not in line
    if is_plain and len(line) <= _WIDTH:
        return line + "\n"
    if is_plain and isinstance(source, Group) and len(indent + source.head) <= _WIDTH:
        return "\n".join(_lines(source, indent, "")) + "\n"
    return format_with_black(line + "\n")


def _lines(source: Source, indent: str, end: str) -> Iterator[str]:
    line = indent + flat(source) + end
    if len(line) <= _WIDTH or isinstance(source, str) or not source.items:
        yield line
        return
    yield indent + source.head
    inner = indent + INDENT
    together = inner + ", ".join(map(flat, source.items))
    if source.is_call and len(together) <= _WIDTH:
        yield together
    else:
        for item in source.items:
            yield from _lines(item, inner, ",")
    yield indent + source.tail + end

"""Breaks long lines the way that black would.

Black has the last word, but splitting lines is most of its work, and it formats a
second time whatever it changed. This also keeps `--no-format` output readable.
"""

from collections.abc import Iterable, Mapping

_WIDTH = 88
_STEP = "    "


def call(items: Iterable[str], head: str, tail: str, indent: int) -> str:
    """Arguments or parameters: on the line, on a line of their own, or one to a line."""
    items = list(items)
    joined = ", ".join(items)
    if _fits(head + joined + tail, indent):
        return head + joined + tail
    margin = " " * indent
    if len(items) > 1 and _fits(joined, indent + len(_STEP)):
        return f"{head}\n{margin}{_STEP}{joined}\n{margin}{tail}"
    return _one_to_a_line(items, head, tail, margin)


def dictionary(pairs: Mapping[str, str], head: str, indent: int) -> str:
    """A dict display as an argument, whose comma takes a column too."""
    items = [f"{key}: {value}" for key, value in pairs.items()]
    flat = f"{head}{{{', '.join(items)}}}"
    if _fits(flat, indent + 1):
        return flat
    return _one_to_a_line(items, head + "{", "}", " " * indent)


def display(items: list[str], head: str, tail: str) -> str:
    """A list in a statement at the margin."""
    flat = head + ", ".join(items) + tail
    return flat if _fits(flat, 0) else _one_to_a_line(items, head, tail, "")


def import_line(names: list[str], module: str) -> str:
    flat = f"from {module} import {', '.join(names)}"
    if _fits(flat, 0):
        return flat
    return _one_to_a_line(names, f"from {module} import (", ")", "")


def _fits(text: str, indent: int) -> bool:
    return indent + len(text) <= _WIDTH and "\n" not in text


def _one_to_a_line(items: list[str], head: str, tail: str, margin: str) -> str:
    lines = "".join(f"{margin}{_STEP}{item},\n" for item in items)
    return f"{head}\n{lines}{margin}{tail}"

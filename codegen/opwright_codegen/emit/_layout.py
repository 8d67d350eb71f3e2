"""Breaks a template's long lines in the ways that black leaves alone.

A trailing comma makes black keep items one to a line. A line that is still too long
goes to black.
"""

import re
from collections.abc import Iterable, Mapping

from opwright_codegen.op_model import python_literal

WIDTH = 88
STEP = "    "


def call(items: Iterable[str], head: str, tail: str, indent: int) -> str:
    """Arguments or parameters: on the line, on a line of their own, or one to a line."""
    items = list(items)
    joined = ", ".join(items)
    if _fits(head + joined + tail, indent):
        return head + joined + tail
    margin = " " * indent
    if len(items) > 1 and _fits(joined, indent + len(STEP)):
        return f"{head}\n{margin}{STEP}{joined}\n{margin}{tail}"
    return _one_to_a_line(items, head, tail, margin)


def dictionary(pairs: Mapping[str, str], head: str, indent: int) -> str:
    """A dict display as an argument."""
    items = [f"{key}: {value}" for key, value in pairs.items()]
    return display(items, head + "{", "}", indent)


def display(items: list[str], head: str, tail: str, indent: int) -> str:
    """A list or a dict. If it is indented it is an argument, whose comma takes a column."""
    flat = head + ", ".join(items) + tail
    if _fits(flat, indent and indent + 1):
        return flat
    return _one_to_a_line(items, head, tail, " " * indent)


def import_line(names: list[str], module: str, indent: int = 0) -> str:
    flat = f"from {module} import {', '.join(names)}"
    if _fits(flat, indent):
        return flat
    return _one_to_a_line(names, f"from {module} import (", ")", " " * indent)


def string(text: str, head: str, indent: int) -> str:
    """A string as an argument. A long one is broken at spaces, into adjacent literals."""
    flat = head + python_literal(text)
    if _fits(flat, indent + 1):
        return flat
    room = WIDTH - indent - len(f'{head}"",')
    pieces = re.findall(rf"(?s).{{1,{room}}}(?:(?<= )|\Z)|[^ ]+ ?", text)
    return head + f"\n{' ' * indent}".join(map(python_literal, pieces))


def _fits(text: str, indent: int) -> bool:
    return indent + len(text) <= WIDTH and "\n" not in text


def _one_to_a_line(items: list[str], head: str, tail: str, margin: str) -> str:
    lines = "".join(f"{margin}{STEP}{item},\n" for item in items)
    return f"{head}\n{lines}{margin}{tail}"

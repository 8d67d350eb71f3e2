"""Faults in a message, before they have a place in a file."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple

# The way from a message to one of its parts: ("attr", 2, "default_value").
FieldPath = tuple[str | int, ...]


class Fault(NamedTuple):
    path: FieldPath
    message: str
    fix: str


def quoted(text: str) -> str:
    """Text of any length or content, made fit for a message."""
    return repr(text if len(text) <= 80 else text[:77] + "...")


def nearest(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str:
    """The choice that is most like the word, whatever their case. Empty if none is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    near = get_close_matches(word[:100].lower(), by_lower_case, 1, cutoff)
    return by_lower_case[near[0]] if near else ""


def did_you_mean(word: str, choices: Iterable[str], otherwise: str) -> str:
    """A fix that offers the nearest choice, if one is near."""
    meant = nearest(word, choices)
    return f"did you mean {quoted(meant)}?" if meant else otherwise

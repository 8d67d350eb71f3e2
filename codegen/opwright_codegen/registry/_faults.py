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


def did_you_mean(word: str, choices: Iterable[str], otherwise: str) -> str:
    """A fix that offers the nearest choice, if one is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(word[:100].lower(), by_lower_case, n=1)
    return (
        f"did you mean {quoted(by_lower_case[nearest[0]])}?" if nearest else otherwise
    )

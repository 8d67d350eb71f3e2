"""What a comparison of two registries finds."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

# The parts of an op that a change can be about, beside each of its attrs.
DEPRECATION = "deprecation"
INPUTS = "inputs"
KINDS = "kinds"
OUTPUTS = "outputs"
WRAPPER = "wrapper"


def attr_subject(name: str) -> str:
    return f"attr {name}"


class Break(NamedTuple):
    subject: str
    reason: str


@dataclass(frozen=True)
class Change:
    """One part of an op before and after, and why that breaks what it does.

    Attributes:
        old: The part as text, or None where it did not exist.
    """

    subject: str
    old: str | None
    new: str | None
    breaks_graphs: tuple[str, ...] = ()
    breaks_python: tuple[str, ...] = ()


@dataclass(frozen=True)
class OpDiff:
    name: str
    status: Literal["added", "removed", "changed"]
    breaks_graphs: bool = False
    breaks_python: bool = False
    changes: tuple[Change, ...] = ()

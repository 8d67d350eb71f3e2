"""Device names, whole or partial.

TensorFlow has two parsers, and neither takes all that the other does. Python's reads
for `tf.device` and `tf.import_graph_def`; the C++ one for a served model, and for the
nodes of a function. We read what either reads, and write what both do.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Any, NamedTuple

_NUMBER = r"(?:[0-9]{1,9}|\*)"
_TYPE = r"(?:[A-Za-z]\w*|\*)"
_JOB = r"job:(?:[A-Za-z][\w-]*|\*)"
_SHORT_TYPE = r"(?i:[cgte]pu|custom)"
# Patterns, which `re` compiles on first use: most programs name no device.
_TASK_PART = rf"{_JOB}|(?:replica|task):{_NUMBER}"
_UNIT_PART = (
    rf"(?:device:{_TYPE}|{_SHORT_TYPE})(?::{_NUMBER})?|(?:[A-Z]\w*|\*):{_NUMBER}"
)
_PYTHON_TASK_PART = rf"{_JOB}|(?:replica|task):[0-9]+"
_PYTHON_UNIT_PART = rf"device:{_TYPE}:{_NUMBER}|{_SHORT_TYPE}(?::{_NUMBER})?"
_CPP_NAME = rf"/|(?:/(?:{_TASK_PART}|(?:device:{_TYPE}|[cg]pu|[CG]PU):{_NUMBER}))*"


class DeviceName(NamedTuple):
    """The parts of a device's name. One that is None is left open."""

    job: str | None = None
    replica: int | None = None
    task: int | None = None
    type: str | None = None
    number: int | None = None

    @staticmethod
    def parse(text: str) -> DeviceName:
        """Raises `ValueError` for text that names no device. "" leaves all open."""
        return _parse(text)

    @property
    def host(self) -> DeviceName:
        """Only the job, the replica and the task."""
        return DeviceName(self.job, self.replica, self.task)

    def merged(self, inner: DeviceName) -> DeviceName:
        """With the parts that `inner` gives, as in nested `tf.device` blocks."""
        pairs = zip(self, inner, strict=True)
        parts: list[Any] = [old if new is None else new for old, new in pairs]
        return DeviceName(*parts)

    def matches(self, device: DeviceName) -> bool:
        """Whether `device` has every part that this name gives."""
        return device.merged(self) == device

    def __str__(self) -> str:
        parts = {"job": self.job, "replica": self.replica, "task": self.task}
        text = "".join(f"/{k}:{v}" for k, v in parts.items() if v is not None)
        if self.type is None and self.number is None:
            return text
        number = "*" if self.number is None else self.number
        return f"{text}/device:{self.type or '*'}:{number}"


@lru_cache(maxsize=256)
def portable_device(text: str) -> str:
    """The text itself if all of TensorFlow reads it, or else a spelling that is.

    Raises:
        ValueError: If it names no device.
    """
    if not text or (is_importable_device(text) and _matches(_CPP_NAME, text)):
        return text
    return str(_parse(text))


def is_importable_device(text: str) -> bool:
    """Whether a graph with this spelling passes `tf.import_graph_def`."""
    parts = [x for x in text.split("/") if x and not _matches(_PYTHON_TASK_PART, x)]
    return len(parts) <= 1 and all(_matches(_PYTHON_UNIT_PART, x) for x in parts)


@lru_cache(maxsize=256)
def _parse(text: str) -> DeviceName:
    fields: dict[str, str] = {}
    for part in filter(None, text.split("/")):
        if _matches(_TASK_PART, part):
            key, _, fields[key] = part.partition(":")
        elif _matches(_UNIT_PART, part):
            kind, _, fields["number"] = part.removeprefix("device:").partition(":")
            fields["type"] = kind.upper()
        else:
            raise ValueError(
                f"{text!r} is not a device name, such as '/device:CPU:0' or "
                "'/job:worker/task:1'."
            )
    given = {key: value for key, value in fields.items() if value not in ("", "*")}
    replica, task, number = (
        int(given[key]) if key in given else None
        for key in ("replica", "task", "number")
    )
    return DeviceName(given.get("job"), replica, task, given.get("type"), number)


def _matches(pattern: str, text: str) -> bool:
    return re.fullmatch(pattern, text, re.ASCII) is not None

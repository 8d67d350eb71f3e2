"""A server's devices, and the partial names that choose among them."""

import re
from dataclasses import dataclass

_TASK_PART = re.compile(r"(job|replica|task):(.+)")


@dataclass(frozen=True)
class Device:
    """A device of a server.

    Attributes:
        name: Such as "/job:worker/replica:0/task:0/device:CPU:0".
        type: Such as "CPU" or "GPU".
        memory_limit: In bytes, as the server reports it.
        incarnation: A number that is drawn anew each time that the server starts.
    """

    name: str
    type: str
    memory_limit: int
    incarnation: int


def task_of(device: Device) -> str:
    """The part of its name that names its server."""
    return device.name.rpartition("/")[0]


def complete(wanted: str, device: Device) -> str | None:
    """What to ask of a device's server for a partial name; None if they disagree."""
    parts = _parts(wanted)
    if not parts.items() <= _parts(device.name).items():
        return None
    return device.name if parts.keys() & {"type", "index"} else task_of(device)


def names_a_task(wanted: str) -> bool:
    return bool(_parts(wanted).keys() - {"type", "index"})


def _parts(name: str) -> dict[str, str]:
    parts = {}
    for piece in filter(None, name.split("/")):
        if match := _TASK_PART.fullmatch(piece):
            parts[match[1]] = match[2]
        else:
            kind, _, index = piece.removeprefix("device:").partition(":")
            parts |= {"type": kind.upper(), "index": index or "*"}
    return {key: value for key, value in parts.items() if value != "*"}

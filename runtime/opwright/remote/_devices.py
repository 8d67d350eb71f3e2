"""A server's devices, and the partial names that choose among them."""

from dataclasses import dataclass

from opwright._formats import DeviceName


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
    name = DeviceName.parse(wanted)
    if not name.matches(DeviceName.parse(device.name)):
        return None
    return task_of(device) if name == name.host else device.name

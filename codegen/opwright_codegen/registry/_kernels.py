"""Which devices have a kernel for which dtypes."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

from opwright_codegen.registry._dtypes import DTYPES_BY_NAME, PLAIN_DTYPES, dtype_name
from opwright_codegen.registry._faults import Fault, quoted
from opwright_proto.op_def_pb2 import OpDef, OpKernels

DEVICES = ("cpu", "gpu", "xla")
_ANY = "any"

# The dtypes that a kernel takes for each type attr. It takes any for an attr not named.
Kernel: TypeAlias = Mapping[str, frozenset[int]]


@dataclass(frozen=True)
class Kernels:
    """Where an op runs.

    Attributes:
        by_device: A device is missing if nothing is known of it.
        has_gradient: In TensorFlow's Python; None if that is not known.
    """

    by_device: Mapping[str, tuple[Kernel, ...]]
    has_gradient: bool | None = None

    def lacks(self, device: str, dtypes: Mapping[str, Collection[int]]) -> bool:
        """Whether it is known that no kernel takes these values of type attrs."""
        return device in self.by_device and not any(
            all(kernel[attr].issuperset(dtypes.get(attr, ())) for attr in kernel)
            for kernel in self.by_device[device]
        )

    def dtypes(self, device: str, attr: OpDef.AttrDef) -> frozenset[int]:
        """The values of a type attr that some kernel on the device takes."""
        allowed = allowed_dtypes(attr)
        each = (kernel.get(attr.name, allowed) for kernel in self.by_device[device])
        return allowed & frozenset().union(*each)


def type_attrs(op: OpDef) -> list[OpDef.AttrDef]:
    return [attr for attr in op.attr if attr.type in ("type", "list(type)")]


def allowed_dtypes(attr: OpDef.AttrDef) -> frozenset[int]:
    return frozenset(attr.allowed_values.list.type) or PLAIN_DTYPES


def kernel_faults(message: OpKernels) -> Iterator[Fault]:
    for device in DEVICES:
        for index, text in enumerate(getattr(message, device)):
            if _parsed(text) is None:
                yield Fault(
                    (device, index),
                    f"kernels of {quoted(message.op)}: {quoted(text)} is no kernel",
                    f'write limits such as "T: float half; Tidx: int32", or "{_ANY}"',
                )


def read_kernels(message: OpKernels, earlier: Kernels | None = None) -> Kernels:
    """The kernels of a message that has no faults, added to the earlier ones."""
    by_device = dict(earlier.by_device) if earlier else {}
    for device in DEVICES:
        if device not in message.unknown:
            parsed = map(_parsed, getattr(message, device))
            kernels = (kernel for kernel in parsed if kernel is not None)
            by_device[device] = (*by_device.get(device, ()), *kernels)
    if message.HasField("gradient"):
        return Kernels(by_device, message.gradient)
    return Kernels(by_device, earlier.has_gradient if earlier else None)


def kernels_message(op: str, kernels: Kernels) -> OpKernels:
    message = OpKernels(op=op)
    if kernels.has_gradient is not None:
        message.gradient = kernels.has_gradient
    for device in DEVICES:
        if device in kernels.by_device:
            getattr(message, device).extend(
                sorted(map(_text, kernels.by_device[device]))
            )
        else:
            message.unknown.append(device)
    return message


def _text(kernel: Kernel) -> str:
    limits = (
        f"{attr}: {' '.join(map(dtype_name, sorted(kernel[attr])))}"
        for attr in sorted(kernel)
    )
    return "; ".join(limits) or _ANY


@cache
def _parsed(text: str) -> Kernel | None:
    kernel: dict[str, frozenset[int]] = {}
    for limit in () if text == _ANY else text.split(";"):
        attr, _, listed = limit.partition(":")
        names = listed.split()
        if not names or not DTYPES_BY_NAME.keys() >= set(names):
            return None
        kernel[attr.strip()] = frozenset(DTYPES_BY_NAME[name] for name in names)
    return kernel

"""From the kernels that a TensorFlow has registered to a few lines for each op."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any

from opwright_codegen import _bundled
from opwright_codegen.registry._documents import read_document
from opwright_codegen.registry._kernels import (
    Kernel,
    Kernels,
    allowed_dtypes,
    kernels_message,
    read_kernels,
    type_attrs,
)
from opwright_proto.op_def_pb2 import OpDef, OpKernels, OpList

# A kernel for DEFAULT serves any real device. XLA's stand for what it compiles for a CPU.
_SERVES = {
    "CPU": ("cpu",),
    "GPU": ("gpu",),
    "DEFAULT": ("cpu", "gpu"),
    "XLA_CPU_JIT": ("xla",),
}


def registered_kernels(
    report: bytes, ops: Iterable[OpDef], *, is_library: bool
) -> Iterator[OpKernels]:
    """A message for each op, from the child's answer to the request `kernels`."""
    facts: dict[str, Any] = json.loads(report)
    devices = ["cpu"]
    # A CPU-only build lists a few of its own GPU kernels, but all of a library's.
    devices += ["gpu"] * (is_library or facts["has_gpu"])
    devices += ["xla"] * (not is_library and facts["has_xla"])
    found: defaultdict[tuple[str, str], list[dict[str, list[int]]]] = defaultdict(list)
    for name, device_type, limits in facts["kernels"]:
        for device in _SERVES.get(device_type, ()):
            found[name, device].append(limits)
    differentiable = set(facts["differentiable"])
    for op in ops:
        by_device = {device: _merged(found[op.name, device], op) for device in devices}
        has_gradient = None if is_library else op.name in differentiable
        kernels = Kernels(by_device, has_gradient)
        if not is_library and op.name in _rewritten():
            kernels = read_kernels(_rewritten()[op.name], kernels)
        # A library that has no kernel at all for its op may leave that to another.
        if not is_library or any(by_device.values()):
            yield kernels_message(op.name, kernels)


@cache
def _rewritten() -> dict[str, OpKernels]:
    listed = read_document(_bundled.REWRITTEN_OPS, OpList).message.kernels
    return {each.op: each for each in listed}


def _merged(registered: list[dict[str, list[int]]], op: OpDef) -> tuple[Kernel, ...]:
    """Kernels that take the same calls, joined wherever they differ in one attr."""
    allowed = {attr.name: allowed_dtypes(attr) for attr in type_attrs(op)}
    rows = {
        tuple(
            dtypes.intersection(limits.get(a, dtypes)) for a, dtypes in allowed.items()
        )
        for limits in registered
        if limits.keys() <= allowed.keys()  # Any other never matches a node.
    }
    rows = set(filter(all, rows))
    for column in [*range(len(allowed))] * 2:
        joined: dict[tuple[frozenset[int], ...], frozenset[int]] = defaultdict(
            frozenset
        )
        for row in rows:
            joined[row[:column] + row[column + 1 :]] |= row[column]
        rows = {(*k[:column], v, *k[column:]) for k, v in joined.items()}
    return tuple(
        {
            a: dtypes
            for a, dtypes in zip(allowed, row, strict=True)
            if dtypes != allowed[a]
        }
        for row in rows
        if not any(o != row and all(map(frozenset.issubset, row, o)) for o in rows)
    )

"""Finds the nodes that have no kernel on the device where they would run."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

from opwright._schema import one_of
from opwright_codegen import _bundled
from opwright_codegen._diagnostics import Diagnostic, InputError
from opwright_codegen.model_tools._model import Model
from opwright_codegen.model_tools.lint._findings import Finding, Problem
from opwright_codegen.model_tools.lint._placement import placed_nodes
from opwright_codegen.registry import (
    DEVICES,
    Entry,
    Kernels,
    Registry,
    allowed_dtypes,
    dtype_name,
    load_registry,
    type_attrs,
)
from opwright_proto.node_def_pb2 import NodeDef
from opwright_proto.op_def_pb2 import OpDef


def kernel_findings(
    model: Model, registry: Registry, device: str | None = None
) -> Iterator[Finding]:
    """Checks the device that is named. With none, a node may run on any."""
    entries = registry.entries
    if device and not any(_knows(entry, device) for entry in entries.values()):
        raise InputError(
            Diagnostic(
                f"the runtime's sources say nothing of {device.upper()} kernels",
                fix="add the output of `opwright dump tensorflow --kernels` to --ops, "
                "or leave --ops out; only the wheel `tensorflow` lists the GPU's",
            )
        )
    for index, graph in enumerate(model.graphs):
        meta_graph = model.meta_graphs[index] if model.meta_graphs else None
        functions = {function.signature.name for function in graph.library.function}
        for place, node, runs_on in placed_nodes(graph, meta_graph, device or "cpu"):
            entry = entries.get(node.op)
            if entry is None or node.op in functions:
                continue
            if entry.kernels and _knows(entry, runs_on):
                if _is_removed(entry.op_def, graph.versions.producer):
                    continue
                if lack := _lack(node, entry.op_def, entry.kernels, runs_on):
                    problem = Problem("no-kernel", lack)
                    if not device and runs_on == "cpu":
                        problem = _off_the_cpu(
                            problem, node, entry.op_def, entry.kernels
                        )
                    yield Finding(problem, index, *place)
            elif device:
                message = f"not checked: no source gives its {runs_on.upper()} kernels"
                problem = Problem("unknown-kernel", message, severity="note")
                yield Finding(problem, index, *place)


def _off_the_cpu(
    problem: Problem, node: NodeDef, op: OpDef, kernels: Kernels
) -> Problem:
    """Makes a note of a missing CPU kernel, unless no other device has one either."""
    given = {attr.name: _dtypes(node, attr) for attr in type_attrs(op)}
    if all(kernels.lacks(device, given) for device in DEVICES):
        return problem._replace(message=f"no device runs it: {problem.message}")
    return problem._replace(severity="note")


def _knows(entry: Entry, device: str) -> bool:
    return entry.kernels is not None and device in entry.kernels.by_device


def _is_removed(op: OpDef, producer: int) -> bool:
    """That is a fault already."""
    return op.HasField("deprecation") and producer >= op.deprecation.version


def _lack(node: NodeDef, op: OpDef, kernels: Kernels, device: str) -> str:
    """Why no kernel takes the node; "" if one does."""
    if not kernels.by_device[device]:
        advice = _advice().get(op.name, "") if device == "cpu" else ""
        return ". ".join(
            filter(None, [f"the op has no {device.upper()} kernel", advice])
        )
    if {} in kernels.by_device[device]:  # As most ops have one that takes any dtype.
        return ""
    attrs = type_attrs(op)
    given = {attr.name: _dtypes(node, attr) for attr in attrs}
    if not kernels.lacks(device, given):
        return ""
    lead = f"the op has no {device.upper()} kernel for"
    for attr in attrs:
        taken = kernels.dtypes(device, attr)
        if refused := [x for x in given[attr.name] if x not in taken]:
            choices = one_of(map(dtype_name, sorted(taken)))
            return f"{lead} {attr.name} = {dtype_name(refused[0])}, only for {choices}"
    pairs = (f"{k} = {', '.join(map(dtype_name, v))}" for k, v in given.items() if v)
    return f"{lead} {' with '.join(pairs)}"


def _dtypes(node: NodeDef, attr: OpDef.AttrDef) -> Sequence[int]:
    """Without what is a fault already, or is left to a function's caller."""
    value = node.attr.get(attr.name, attr.default_value)
    allowed = allowed_dtypes(attr)
    return [dtype for dtype in (value.type, *value.list.type) if dtype in allowed]


@cache
def _advice() -> Mapping[str, str]:
    entries = load_registry([str(_bundled.OPS)], [str(_bundled.KERNEL_ADVICE)]).entries
    return {name: entry.api_def.without_kernel for name, entry in entries.items()}

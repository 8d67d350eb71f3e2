"""Pairs up the ops of two registries, and describes what differs."""

from collections.abc import Iterator
from copy import deepcopy

from opwright_codegen.compare._changes import (
    DEPRECATION,
    INPUTS,
    KINDS,
    OUTPUTS,
    WRAPPER,
    Break,
    Change,
    OpDiff,
    attr_subject,
)
from opwright_codegen.compare._graphs import graph_breaks
from opwright_codegen.compare._python import public_names, python_breaks
from opwright_codegen.op_model import Op, resolve
from opwright_codegen.registry import Entry, Registry, arg_spec, attr_spec, handle_kinds


def diff_registries(
    old: Registry, new: Registry, target: str | None = None
) -> list[OpDiff]:
    """The ops that differ, by name. Prose, full types and the order of sets do not count."""
    old_ops, new_ops = (
        {op.graph_name: op for op in resolve(registry, target).ops}
        for registry in (old, new)
    )
    diffs = []
    for name in sorted({*old.entries, *new.entries}):
        if name not in old.entries:
            diffs.append(OpDiff(name, "added"))
        elif name not in new.entries:
            diffs.append(OpDiff(name, "removed", True, name in old_ops))
        elif changes := tuple(
            _changes(
                old.entries[name],
                new.entries[name],
                old_ops.get(name),
                new_ops.get(name),
            )
        ):
            graphs = any(change.breaks_graphs for change in changes)
            python = any(change.breaks_python for change in changes)
            diffs.append(OpDiff(name, "changed", graphs, python, changes))
    return diffs


def _changes(
    old: Entry, new: Entry, old_op: Op | None, new_op: Op | None
) -> Iterator[Change]:
    before, after = _parts(old, old_op), _parts(new, new_op)
    graphs = _by_subject(graph_breaks(old.op_def, new.op_def))
    python = _by_subject(python_breaks(old_op, new_op))
    for subject in before | after:
        was, now = before.get(subject), after.get(subject)
        if was != now or subject in graphs or subject in python:
            yield Change(
                subject, was, now, graphs.get(subject, ()), python.get(subject, ())
            )


def _by_subject(breaks: Iterator[Break]) -> dict[str, tuple[str, ...]]:
    reasons: dict[str, tuple[str, ...]] = {}
    for subject, reason in breaks:
        reasons[subject] = (*reasons.get(subject, ()), reason)
    return reasons


def _parts(entry: Entry, op: Op | None) -> dict[str, str]:
    op_def = deepcopy(entry.op_def)
    parts = {
        WRAPPER: ", ".join(public_names(op)),
        INPUTS: ", ".join(map(arg_spec, op_def.input_arg)),
        OUTPUTS: ", ".join(map(arg_spec, op_def.output_arg)),
    }
    for attr in op_def.attr:
        if attr.HasField("allowed_values"):
            allowed = attr.allowed_values.list
            allowed.type[:] = sorted(set(allowed.type))
            allowed.s[:] = sorted(set(allowed.s))
        parts[attr_subject(attr.name)] = attr_spec(attr)
    parts["flags"] = ", ".join(
        field.name for field, value in op_def.ListFields() if value is True
    )
    parts["control outputs"] = ", ".join(op_def.control_output)
    if op_def.HasField("deprecation"):
        parts[DEPRECATION] = f"from graph version {op_def.deprecation.version}"
    if kinds := handle_kinds(entry):
        parts[KINDS] = ", ".join(f"{arg}: {kind}" for arg, kind in kinds.items())
    if entry.shape_rule:
        parts["shape rule"] = entry.shape_rule
    return parts

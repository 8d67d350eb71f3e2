"""Gives each table, queue or other resource that has no name one of its own.

TensorFlow keeps a resource under its `shared_name`, or else in the kernel that made it.
Ops that run one at a time share that kernel if their attrs are equal.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opwright._ir import _builtin_ops
from opwright._ir._environment import ANONYMOUS
from opwright._ir._op_kinds import ANONYMOUS_TABLES
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._schema._binding import Binding
from opwright._schema._dtypes import Resource, Variant
from opwright._schema._spec import OpSpec


def is_unnamed(attrs: Mapping[str, Any]) -> bool:
    """Whether the caller of an op that makes a resource has asked for no sharing."""
    return not attrs["shared_name"] and not attrs.get("use_node_name_sharing")


def needs_name(spec: OpSpec) -> bool:
    """Whether the op may only spell a handle, so that even its nodes share one name.

    Such an op has no attrs to make the resource from.
    """
    others = spec.attrs.keys() - {"container", "shared_name"}
    return spec.name == "VarHandleOp" or not others


def with_unique_name(binding: Binding) -> Binding:
    return binding.changed(shared_name=b"opwright-%s" % os.urandom(16).hex().encode())


def for_running(op: Operation) -> tuple[Binding, bool]:
    """The binding to run in place of a resource op's, and whether we must free it."""
    binding = op._binding
    if binding.attrs["shared_name"]:
        return binding, False
    if not is_unnamed(binding.attrs):
        # An op that runs by itself has no node whose name TensorFlow could take.
        return binding.changed(shared_name=op.name.encode()), False
    if op.type == "VarHandleOp":
        return binding.changed(shared_name=ANONYMOUS.encode()), False
    if op.type in ANONYMOUS_TABLES:
        spec = _builtin_ops.get(ANONYMOUS_TABLES[op.type])._spec
        return Binding(spec, {name: binding.attrs[name] for name in spec.attrs}), False
    return with_unique_name(binding), True


def is_counted(op: Operation) -> bool:
    """Whether TensorFlow frees an op's resource with its last handle, and only then."""
    if op.type not in ("VarHandleOp", *ANONYMOUS_TABLES):
        return False
    attrs = op._binding.attrs
    has_no_name = is_unnamed(attrs) or attrs["shared_name"] == ANONYMOUS.encode()
    return has_no_name and not op._scope._environment._keeps_operands


def passes_handles(binding: Binding) -> bool:
    """Whether an op may leave a copy of a handle in an output or in another resource."""
    taken = {dtype for arg in binding.spec.inputs for dtype in binding.dtypes(arg)}
    handles = taken & {Resource, Variant}
    return bool(binding.gives_handles and handles) or handles == {Resource, Variant}


def _hold(holder: Any, owners: set[Any]) -> None:
    holder.owners = {*owners, *getattr(holder, "owners", ())}


def share_owners(
    binding: Binding,
    inputs: Sequence[Operand[Any]],
    values: Sequence[Any],
    hold: Callable[[Any, set[Any]], None] = _hold,
) -> None:
    """Makes whatever may now hold a handle keep the object that frees its resource.

    That is each handle or variant that the op gives. It is also each resource that it
    takes beside a variant, as an iterator does beside its dataset.
    """
    dtypes = binding.output_dtypes
    given = [x for x, d in zip(values, dtypes, strict=True) if d._kind == "opaque"]
    taken = [x._value for x in inputs if x._dtype._kind == "opaque"]
    resources = [x._value for x in inputs if x.dtype is Resource]
    variants = [x._value for x in inputs if x.dtype is Variant]
    for holders, sources in (given, taken), (resources, variants):
        if owners := {x for source in sources for x in getattr(source, "owners", ())}:
            for holder in holders:
                hold(holder, owners)

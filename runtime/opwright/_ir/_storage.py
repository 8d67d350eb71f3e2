"""Which nodes stand for the same variable, table or queue."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING, Any

from opwright._formats import DeviceName
from opwright._ir._environment import ANONYMOUS
from opwright._ir._op_kinds import ENTERS, VARIABLES
from opwright._schema._dtypes import Resource

if TYPE_CHECKING:
    from opwright._ir._operation import Operation

# A `shared_name` that the graph replaces with the node's name, so that calls which make
# different variables can share one binding.
AFTER_ITS_NODE = b"opwright: after its node"
_ANONYMOUS = ANONYMOUS.encode()
_DEFAULT_DEVICE = DeviceName("localhost", 0, 0, "CPU", 0)


def storage_name(op: Operation) -> bytes | None:
    """The name under which TensorFlow keeps the node's state, or None if it has none."""
    name: bytes | None = op._attr("shared_name", "string")
    if name:
        return None if name == _ANONYMOUS else name
    if op.type == "VarHandleOp":
        # In a graph the empty name is a name too. Elsewhere we make such a handle anonymous.
        return b"" if op._scope._environment._keeps_operands else None
    if op.type in VARIABLES or op._attr("use_node_name_sharing", "bool"):
        return op.name.encode()
    return None


def storage(op: Operation) -> Hashable:
    """A key that is equal for the nodes that stand for the same state."""
    if (name := storage_name(op)) is None:
        return op
    # A resource variable, a reference variable and a table of one name stay apart.
    kind = op.type == "VarHandleOp", op.type in VARIABLES
    return kind, op._attr("container", "string", b""), name, _device(op.device)


def shared_name(op: Operation) -> tuple[str, bytes] | None:
    """The attr by which a node shares its state or its loop's frame, and that name."""
    if op.type in ENTERS:
        return "frame_name", op._attr("frame_name", "string", b"")
    name = storage_name(op)
    return None if name is None else ("shared_name", name)


def shared_names(operations: Iterable[Operation]) -> set[bytes]:
    """The names of all the states and frames that these nodes share."""
    return {name for _, name in filter(None, map(shared_name, operations))}


def is_handle(operand: Any) -> bool:
    """Whether state is read and written through an operand: a resource, or a reference."""
    return operand.dtype is Resource or bool(operand._is_ref)


def makes_state(op: Operation) -> bool:
    """Whether the node makes a variable, a table or the like. An unknown op may."""
    try:
        binding = op._binding
    except ValueError:
        return not op._input_edges()
    takes, gives = (
        any(arg.is_ref or Resource in binding.dtypes(arg) for arg in args)
        for args in (binding.spec.inputs, binding.spec.outputs)
    )
    return gives and not takes and op.type not in ENTERS


def _device(text: str) -> Hashable:
    try:
        return _DEFAULT_DEVICE.merged(DeviceName.parse(text))
    except ValueError:
        return text


def may_write(op: Operation, position: int) -> bool:
    """Whether the node takes its input at this position as a reference. An unknown op may."""
    if op._find_spec() is None:
        return True
    binding = op._binding
    for arg, size in zip(binding.spec.inputs, binding.input_sizes, strict=True):
        if (position := position - (1 if size is None else size)) < 0:
            return arg.is_ref
    return False

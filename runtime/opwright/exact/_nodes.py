"""What a node may hold besides its op's inputs and attrs."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

from google.protobuf import text_format

from opwright import _attr_values, _dtypes
from opwright._binding import Binding
from opwright._dtypes import DTypeOf
from opwright._errors import ArgumentError, Misfit, blaming, brief
from opwright._operand import Operand
from opwright._operation import Operation
from opwright._scope import ControlDependency
from opwright._shapes import Shape, UnknownRank
from opwright.graph._graph import Graph
from opwright.graph._loaded import LoadedOperation
from opwright_proto.node_def_pb2 import NodeDef
from opwright_proto.tensor_pb2 import TensorProto

if TYPE_CHECKING:
    from numpy.typing import NDArray

_Item: TypeAlias = float | str | bytes | DTypeOf[Any] | Shape
# No OpDef gives these attrs a kind, so the value does: a tuple is a shape, not a list.
Value: TypeAlias = _Item | list[_Item]

_KINDS: tuple[tuple[Any, str], ...] = (
    (bool, "bool"),
    (int, "int"),
    (float, "float"),
    (str | bytes, "string"),
    (tuple | UnknownRank, "shape"),
)


class AnnotatedBinding(Binding):
    """A binding for one node, with more fields to write."""

    def __init__(self, plain: Binding, extra: NodeDef) -> None:
        super().__init__(plain.spec, plain.attrs)
        self._plain = plain
        self.extra = extra.SerializeToString()

    def write_node(self, node: NodeDef) -> None:
        self._plain.write_node(node)
        node.MergeFromString(self.extra)

    @cached_property
    def size(self) -> int:
        return self._plain.size + len(self.extra)


def annotate(node: ControlDependency, rest: str = "", /, **attrs: Value) -> None:
    """Gives a node, or a function's parameter, attrs that its op does not declare.

    Args:
        node: An operation or an op's result, in a graph.
        rest: More of the `NodeDef`.
        attrs: Such as `_class=["loc:@x"]`. A tuple is a shape.
    """
    op = _built_node("annotate", node)
    extra = text_format.Parse(rest, NodeDef()) if rest else NodeDef()
    write_attrs("annotate", attrs, extra.attr)
    declared = [name for name in extra.attr if name in op._binding.spec.attrs]
    if declared or extra.name or extra.op or extra.input or extra.device:
        raise ArgumentError(
            f"annotate: the call that builds '{op.name}' sets its name, inputs, device "
            "and declared attrs."
        )
    op._binding = AnnotatedBinding(op._binding, extra)


def close_loop(merge: ControlDependency, index: int, value: Operand[Any]) -> None:
    """Replaces an input of a node with a later value: the back edge of an old loop.

    Args:
        merge: The node, built with a stand-in of the same dtype.
        index: Which input tensor.
        value: The output of the loop's NextIteration.
    """
    op = _built_node("close_loop", merge)
    inputs = list(op._inputs or ())
    if not 0 <= index < len(inputs):
        raise ArgumentError(f"close_loop: '{op.name}' has no input {index}.")
    stand_in = inputs[index]
    if (value._environment, value.dtype) != (stand_in._environment, stand_in.dtype):
        raise ArgumentError(
            f"close_loop: {value!r} must have the graph and dtype of {stand_in!r}."
        )
    inputs[index] = value
    op._inputs = inputs


def tensor(source: str | NDArray[Any]) -> TensorProto:
    """A `TensorProto` from its text, or from its bytes in a uint8 array."""
    if isinstance(source, str):
        return text_format.Parse(source, TensorProto())
    return TensorProto.FromString(source.tobytes())


def write_attrs(callee: str, attrs: Mapping[str, object], protos: Any) -> None:
    for name, value in attrs.items():
        with blaming(callee, name):
            items = value if isinstance(value, list) else [value]
            kind = _kind_of(items[0]) if items else "int"
            checked = [_attr_values.CHECKS[kind](item) for item in items]
        is_list = items is value
        _attr_values.write(
            kind, is_list, checked if is_list else checked[0], protos[name]
        )


def _kind_of(item: object) -> str:
    if _dtypes.is_dtype(item):
        return "type"
    for classes, kind in _KINDS:
        if isinstance(item, classes):
            return kind
    raise Misfit(
        "it must be a number, a string, a dtype, a shape as a tuple, or a list of "
        f"those, but got {brief(item)}"
    )


def _built_node(callee: str, node: object) -> Operation:
    op = getattr(node, "op", node)
    is_built = isinstance(op, Operation) and not isinstance(op, LoadedOperation)
    if (
        isinstance(op, Operation)
        and is_built
        and isinstance(op._scope._environment, Graph)
    ):
        return op
    raise ArgumentError(
        f"{callee} takes a node built in a Graph, but got {brief(node)}."
    )

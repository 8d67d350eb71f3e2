"""What a node may hold besides its op's inputs and attrs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

from google.protobuf import text_format

from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._scope import ControlDependency
from opwright._schema._attr_values import write_undeclared
from opwright._schema._dtypes import DTypeOf
from opwright._schema._errors import ArgumentError, brief
from opwright._schema._shapes import Shape
from opwright_proto.node_def_pb2 import NodeDef
from opwright_proto.tensor_pb2 import TensorProto

if TYPE_CHECKING:
    from numpy.typing import NDArray

_Item: TypeAlias = float | str | bytes | DTypeOf[Any] | Shape
# No OpDef gives these attrs a kind, so the value does: a tuple is a shape, not a list.
Value: TypeAlias = _Item | list[_Item]


def annotate(node: ControlDependency, rest: str = "", /, **attrs: Value) -> None:
    """Gives a node, or a function's parameter, attrs that its op does not declare.

    Args:
        node: An operation or an op's result, in a graph.
        rest: More of the `NodeDef`.
        attrs: Such as `_class=["loc:@x"]`. A tuple is a shape.
    """
    op = _graph_node("annotate", node)
    extra = text_format.Parse(rest, NodeDef()) if rest else NodeDef()
    write_undeclared("annotate", attrs, extra.attr)
    spec = op._find_spec()
    declared = [name for name in extra.attr if spec and name in spec.attrs]
    if declared or extra.name or extra.op or extra.input or extra.device:
        raise ArgumentError(
            f"annotate: the call that builds '{op.name}' sets its name, inputs, device "
            "and declared attrs."
        )
    if "_class" in extra.attr:
        start = b"loc:@" + op._scope._model_prefix.encode()
        places = extra.attr["_class"].list.s
        places[:] = [place.replace(b"loc:@", start, 1) for place in places]
    op._graph._annotate(op, extra)


def close_loop(merge: ControlDependency, index: int, value: Operand[Any]) -> None:
    """Replaces an input of a node with a later value: the back edge of an old loop.

    Args:
        merge: The node, built with a stand-in of the same dtype.
        index: Which input tensor.
        value: The output of the loop's NextIteration.
    """
    op = _graph_node("close_loop", merge)
    inputs = list(op._inputs or ())
    if not 0 <= index < len(inputs):
        raise ArgumentError(f"close_loop: '{op.name}' has no input {index}.")
    stand_in = inputs[index]
    if (value._environment, value.dtype) != (stand_in._environment, stand_in.dtype):
        raise ArgumentError(
            f"close_loop: {value!r} must have the graph and dtype of {stand_in!r}."
        )
    inputs[index] = value
    op._graph._close_loop(op, inputs)


def tensor(source: str | NDArray[Any]) -> TensorProto:
    """Returns a `TensorProto`, from its text or from its bytes in a uint8 array."""
    if isinstance(source, str):
        return text_format.Parse(source, TensorProto())
    return TensorProto.FromString(source.tobytes())


def _graph_node(callee: str, node: object) -> Operation:
    op = getattr(node, "op", node)
    if isinstance(op, Operation) and op._scope._environment._keeps_operands:
        return op
    raise ArgumentError(f"{callee} takes a node of a Graph, but got {brief(node)}.")

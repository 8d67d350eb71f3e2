"""The gradients that `tf.custom_gradient` left in a SavedModel.

TensorFlow marks an `IdentityN` with the name of its gradient, which is a function of the
library. Only the model's Python objects say which tensors that function captures. Binding
makes those tensors further inputs of the node, so that edits carry them like any edge.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import NamedTuple

from opwright._ir import _serde
from opwright._ir._body import FunctionBody
from opwright._ir._calling import arguments_of, flow_of
from opwright._ir._edge import Edge
from opwright._ir._function import Function
from opwright._ir._op_kinds import WHILE
from opwright._ir._operation import Operation
from opwright._ir._walks import upstream
from opwright._schema._errors import Misfit
from opwright._schema._walk import walk
from opwright_proto.attr_value_pb2 import NameAttrList

# The attrs of a bound node: the function, for each of its results the input that it is for,
# and how many of the inputs are captures.
GRADIENT_FUNCTION = "_opwright_gradient"
_POSITIONS = "_opwright_gradient_of"
_CAPTURES = "_opwright_gradient_captures"


class Capture(NamedTuple):
    """A tensor of a function: its name in that body, or the position of an input."""

    function: str
    tensor: str | int


class StoredGradient(NamedTuple):
    """A gradient as the model describes it.

    Attributes:
        function: Takes a gradient for each output of the node, and then its captures.
        captures: For each capture, the places where forward functions have that tensor.
        positions: For each result, the input of the node that it is the gradient of.
    """

    function: str
    captures: Sequence[Sequence[Capture]]
    positions: Sequence[int]


def gradient_type(op: Operation) -> str | None:
    """The name of the gradient that TensorFlow's Python gave a node, if there is one."""
    name = op._attr("_gradient_op_type", "string")
    return None if name is None else name.decode(errors="replace")


def bound_gradient(op: Operation) -> tuple[Function, Sequence[int]] | None:
    """A node's stored gradient, and the input that each of its results is for."""
    function = op._attr(GRADIENT_FUNCTION, "func")
    if not isinstance(function, Function):
        return None
    positions, count = op._attr(_POSITIONS, "list(int)", ()), len(op._input_edges())
    if (
        len(function._body.inputs) != count
        or len(function._body.outputs) != len(positions)
        or not all(0 <= position < count for position in positions)
    ):
        raise op._error(f"its stored gradient {function.name} does not fit it")
    return function, positions


def capture_count(op: Operation) -> int:
    """How many of a bound node's last inputs are there only for its gradient to read."""
    count: int = op._attr(_CAPTURES, "int", 0)
    return count


def unbind(op: Operation) -> None:
    """Makes a bound node a plain `IdentityN`, whose gradient is the usual one."""
    names = "_gradient_op_type", GRADIENT_FUNCTION, _POSITIONS, _CAPTURES
    op._graph._change_attrs(op, dict.fromkeys(names))


def was_bound_on_reading(body: FunctionBody) -> bool:
    """Whether a body has bound gradients that its function's definition lacks."""
    return bool(body._library.stored_gradients and body._change_count)


class StoredGradients:
    """Binds the gradients of one model, as its functions are read.

    Args:
        gradients: By the name that nodes are marked with.
        read_body: Gives a function's body as it is stored, by the function's name.
    """

    def __init__(
        self,
        gradients: Mapping[str, StoredGradient],
        read_body: Callable[[str], FunctionBody | None],
    ) -> None:
        self._gradients, self._read_body = gradients, cache(read_body)

    def bind(self, name: str, body: FunctionBody) -> None:
        """Binds the nodes of a function. One whose captures it lacks stays unbound."""
        for op in [op for op in body.operations if op.type == "IdentityN"]:
            stored = self._gradients.get(gradient_type(op) or "")
            function = stored and body._library.function(stored.function)
            if (
                not stored
                or not function
                or function._is_generic
                or op._attr(GRADIENT_FUNCTION, "func")
            ):
                continue
            found = [self._find(places, name) for places in stored.captures]
            captures = [x._replace(op=body.operation(x.op.name)) for x in found if x]
            inputs = [*op._input_edges(), *captures]
            others = {x.op for x in captures} - {*op._sources()}
            if len(inputs) != len(function.input_dtypes) or (
                others and op in upstream(others, {*op._sources()})
            ):
                continue
            body._rewire(op, inputs)
            dtypes = [
                *op._binding.attrs["T"],
                *function.input_dtypes[len(inputs) - len(captures) :],
            ]
            attrs = {
                "T": dtypes,
                # By name, since the library has it, and adding it would read its body.
                GRADIENT_FUNCTION: NameAttrList(name=function.name),
                _POSITIONS: [*stored.positions],
                _CAPTURES: len(captures),
                "_output_shapes": None,
            }
            body._change_attrs(op, attrs)

    def _find(self, places: Sequence[Capture], target: str) -> Edge | None:
        """The tensor in the stored body of `target` that has a capture's value."""
        pending: list[tuple[str, Edge]] = []
        for name, tensor in sorted(places, key=lambda x: x.function != target):
            if body := self._read_body(name):
                with suppress(IndexError, Misfit):
                    (edge,) = (
                        [Edge(body.inputs[tensor])]
                        if isinstance(tensor, int)
                        else _serde.read_reference(body, tensor)
                    )
                    if name == target:
                        return edge
                    pending.append((name, edge))
        # The body of a branch or a loop gets the tensor as an argument.
        found = walk(pending, lambda place: self._handed_on(place[1]))
        return next((edge for name, edge in found if name == target), None)

    def _handed_on(self, edge: Edge) -> Iterator[tuple[str, Edge]]:
        for reader in edge.op._graph._readers_of_edge(edge):
            if (arguments := arguments_of(reader)) and edge in arguments:
                for function in reader._functions():
                    body = self._read_body(function.name)
                    position = arguments.index(edge)
                    if flow_of(reader) is WHILE:
                        # A loop's captures come last, after any value that starts as one.
                        position = len(arguments) - 1 - arguments[::-1].index(edge)
                    if body and position < len(body.inputs):
                        yield function.name, Edge(body.inputs[position])

"""The environment that records ops as the nodes of a graph."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from opwright import _origin
from opwright._environment import Environment
from opwright._errors import ArgumentError
from opwright._operand import Operand
from opwright._operation import Operation
from opwright.graph._nodes import write_node
from opwright_proto.function_pb2 import FunctionDef
from opwright_proto.graph_pb2 import GraphDef

# TensorFlow 2.22's GraphDef version. It decides how some old attrs are read.
PRODUCER = 2474


class Graph(Environment):
    """Records ops as nodes. It needs no TensorFlow, and so infers no shapes.

    Args:
        producer: The GraphDef version to claim. TensorFlow refuses an op that was
            removed at or before it.
    """

    _keeps_operands = True

    def __init__(self, *, producer: int = PRODUCER) -> None:
        self._producer = producer
        self._operations: dict[str, Operation] = {}
        self._suffixes: dict[str, Iterator[int]] = {}
        self._functions: dict[str, FunctionDef] = {}
        # The operations that give variables their initial values, in order.
        self._initializers: list[Operation] = []

    @property
    def operations(self) -> tuple[Operation, ...]:
        """The nodes, in the order in which they were built."""
        return tuple(self._operations.values())

    def operation(self, name: str) -> Operation:
        """The node with this name. Its `expect` gives a typed view."""
        if name not in self._operations:
            raise KeyError(f"The graph has no node named {name!r}.")
        return self._operations[name]

    def to_graph_def(self) -> GraphDef:
        """A new `GraphDef` with the nodes and functions built so far."""
        graph_def = GraphDef()
        graph_def.versions.producer = self._producer
        add_node = graph_def.node.add
        for op in self.operations:
            write_node(op, add_node())
        if self._functions:
            graph_def.library.function.extend(self._functions.values())
        return graph_def

    def _run(self, op: Operation, inputs: Sequence[Operand[Any]]) -> Sequence[Any]:
        for dependency in op._scope._control_inputs:
            if dependency._scope._environment is not self:
                raise ArgumentError(
                    f"{op._binding.spec}: the control dependency {dependency!r} "
                    "is not in this graph."
                )
        for function in op._binding.functions:
            self._functions.update(function._definitions)
        op._origin = _origin.capture(3)
        op._name = self._claim_name(op)
        op._inputs = inputs
        return (None,) * len(op._binding.output_dtypes)

    def _claim_name(self, op: Operation) -> str:
        name = wanted = op._wanted_name()
        # Both steps are atomic, so threads that share a graph get distinct names.
        while self._operations.setdefault(name, op) is not op:
            if wanted not in self._suffixes:
                self._suffixes[wanted] = itertools.count(1)
            name = f"{wanted}_{next(self._suffixes[wanted])}"
        return name

    def _numpy(self, operand: Operand[Any]) -> NoReturn:
        raise RuntimeError(
            f"{operand!r} is in a graph, and has no value until the graph runs. "
            "Fetch it with opwright.Session, or build on opwright.Eager()."
        )

    def _shape(self, operand: Operand[Any]) -> NoReturn:
        raise RuntimeError(
            f"{operand!r} is in a graph, which infers no shapes. "
            "`ops.shape` gives its shape as an operand."
        )

    def _truth(self, operand: Operand[Any]) -> NoReturn:
        raise TypeError(
            f"{operand!r} is in a graph, so Python cannot tell whether it is true. "
            "Use `ops.cond` or `ops.select` for `if`, and & | ~ for `and`, `or`, `not`."
        )

    def __repr__(self) -> str:
        return f"<Graph of {len(self._operations)} nodes>"

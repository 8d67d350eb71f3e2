"""The nodes of a function, whether traced or loaded."""

from __future__ import annotations

from collections.abc import Hashable
from functools import cached_property
from typing import Any

from opwright._ir._edge import Edge
from opwright._ir._graph import BaseGraph
from opwright._ir._library import Library
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._walks import upstream


class FunctionBody(BaseGraph):
    """The graph of one function.

    Attributes:
        inputs: A placeholder for each of the function's inputs.
        outputs: The tensors that the function returns.
        effects: The nodes that run whether or not an output needs them.
    """

    def __init__(self, library: Library) -> None:
        super().__init__(library)
        self.inputs: list[Operation] = []
        self.outputs: list[Edge] = []
        self.effects: list[Operation] = []
        # The shapes that calls gave, by the shapes of their arguments.
        self._outcomes: dict[Hashable, Any] = {}

    def operands(self) -> tuple[list[Operand[Any]], list[Operand[Any]]]:
        """The inputs and the outputs as typed operands."""
        return [x.outputs[0] for x in self.inputs], [x.operand for x in self.outputs]

    @cached_property
    def steps(self) -> list[Operation]:
        """The nodes that a call of a finished body runs, in an order that it may take."""
        stateful = [op for op in self.operations if op._is_stateful()]
        roots = [*stateful, *self.effects, *(edge.op for edge in self.outputs)]
        inputs = {*self.inputs}
        return [op for op in upstream(roots) if op not in inputs]

    def __repr__(self) -> str:
        return f"<FunctionBody of {len(self._operations)} nodes>"

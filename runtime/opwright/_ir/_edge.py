"""What a node reads."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from opwright._ir._operand import Operand
    from opwright._ir._operation import Operation

UNKNOWN_POSITION = -1


class Edge(NamedTuple):
    """An output of a node. Unlike an `Operand`, it needs no package that has the op.

    Attributes:
        position: The index among the node's output tensors.
        spelling: What a function wrote after the node's name, such as "values:0". It
            is kept only where no `OpDef` can give it again.
    """

    op: Operation
    position: int = 0
    spelling: str = ""

    @staticmethod
    def of(operand: Operand[Any]) -> Edge:
        return Edge(operand.op, operand._index)

    @property
    def name(self) -> str:
        """The tensor's name in a graph, such as "x:0"."""
        return f"{self.op.name}:{self.position}"

    @property
    def operand(self) -> Operand[Any]:
        """The typed operand. Raises `ValueError` for an unknown op or a missing output."""
        outputs = self.op.outputs
        if not 0 <= self.position < len(outputs):
            raise self.op._error(
                f"its output {self.position} is read, but it has only {len(outputs)}"
            )
        return outputs[self.position]

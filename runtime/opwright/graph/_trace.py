"""Records Python code as a function."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

from opwright._calls import _builtin_ops
from opwright._calls._build import build
from opwright._core import _nesting
from opwright._core._function import Function
from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright._core._scope import Scope
from opwright._schema._dtypes import DType
from opwright._schema._errors import ArgumentError
from opwright.graph import _size
from opwright.graph._body import FunctionBody, is_stateful
from opwright.graph._undo import on_undo


class Trace(FunctionBody):
    """A body in which stateful ops run in the order in which they are built.

    Attributes:
        nesting: How its results are arranged.
        invariants: Parameters that a loop's body hands on as they are.
    """

    def __init__(
        self, outer: Scope, name: str, dtypes: Iterable[type[DType]] = ()
    ) -> None:
        super().__init__(outer)
        self.nesting: object = None
        self.invariants: set[Operand[Any]] = set()
        self._stem = "_".join(re.findall("[A-Za-z][A-Za-z0-9]*", name)) or "function"
        for index, dtype in enumerate(dtypes):
            self.add_parameter(dtype, f"arg_{index}")

    def returns(self, result: object) -> None:
        """Takes its results: an operand, nested tuples of them, an operation or None."""
        self.nesting, results = _nesting.take_apart(result)
        self.results = [self.own(operand) for operand in results]
        if isinstance(result, Operation) and result._scope._environment is not self:
            raise ArgumentError(
                f"A function returned {result!r}, which was built outside it. "
                f"{self._advice_for_escapes}."
            )

    def to_function(
        self, captures: Iterable[Operand[Any]], *, returns_captures: bool = False
    ) -> Function:
        """Closes the body.

        Args:
            captures: Its last inputs: what it captured, and what its siblings did.
            returns_captures: Whether they are its last outputs too, as in a loop.
        """
        import hashlib

        captures = tuple(captures)
        stand_ins = [self._capture(operand) for operand in captures]
        results = self.results
        if self.effects:
            # Once TensorFlow inlines a call, it prunes what no used result waits for.
            after = self.scope.with_control_dependencies(self.effects)
            identity = _builtin_ops.get("Identity")
            results = [
                x if x in self.invariants else build(identity, after, (x,))
                for x in results
            ]
        if returns_captures:
            results = results + stand_ins
        self.parameters = self.parameters + stand_ins
        definition = self.write({f"output_{n}": x for n, x in enumerate(results)})
        for effect in self.effects:
            definition.signature.is_stateful = True
            definition.signature.control_output.append("effects")
            definition.control_ret["effects"] = effect.name
        # Named by content, since all eager code in a process shares one library.
        digest = hashlib.sha256(_size.serialize(definition))
        definition.signature.name = f"{self._stem}_{digest.hexdigest()[:20]}"
        return Function(definition, self, captures, self.nesting)

    def _run(self, op: Operation, inputs: Sequence[Operand[Any]]) -> Sequence[Any]:
        if not is_stateful(op):
            return super()._run(op, inputs)
        op._scope = op._scope.with_control_dependencies(self.effects)
        values = super()._run(op, inputs)
        on_undo(setattr, self, "effects", self.effects)
        self.effects = [op]  # It waits for all before it.
        return values


def captures_of(*traces: Trace) -> tuple[Operand[Any], ...]:
    """What any of these bodies captured. An op gives all its functions the same."""
    return tuple({operand: None for trace in traces for operand in trace.stand_ins})

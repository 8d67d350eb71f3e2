"""Records Python code as a function."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from opwright._ir import _nesting, _serde, _size
from opwright._ir._body import FunctionBody
from opwright._ir._edge import Edge
from opwright._ir._environment import TRACING, Environment
from opwright._ir._function import Function
from opwright._ir._graph import BaseGraph
from opwright._ir._library import Library
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._scope import Scope
from opwright._ir._undo import on_undo
from opwright._schema import _origin
from opwright._schema._dtypes import DType
from opwright._schema._errors import ArgumentError

# Python's own limit on recursion allows little more.
MOST_NESTED_FUNCTIONS = 100


class OpenBody(FunctionBody):
    """A body that is being built, and that may use the operands around it.

    Args:
        outer: Where the function is defined.

    Attributes:
        parameters: Its inputs so far.
        stand_ins: For each outer operand that it uses, the placeholder in its place.
    """

    _advice_for_escapes = (
        "Inside a function, build with the `ops` that it receives, and return the "
        "values that are needed outside"
    )

    def __init__(self, outer: Scope) -> None:
        graph = outer._environment
        super().__init__(
            Library(graph._library if isinstance(graph, BaseGraph) else None)
        )
        self.scope = Scope(self)._replace(_is_exact=outer._is_exact)
        self.parameters: list[Operand[Any]] = []
        self.stand_ins: dict[Operand[Any], Operand[Any]] = {}
        self._outer = outer
        self._is_open = True
        if isinstance(graph, BaseGraph):
            self._is_strict, self._check = graph._is_strict, graph._check
            self._checks_shapes = graph._checks_shapes
        self._depth: int = getattr(graph, "_depth", 0) + 1
        if self._depth > MOST_NESTED_FUNCTIONS:
            raise ArgumentError(
                "Functions, branches and loops can nest at most "
                f"{MOST_NESTED_FUNCTIONS} deep. For a long chain of choices, use "
                "`ops.stateful_case`."
            )

    def add_parameter(self, dtype: type[DType], name: str) -> Operand[Any]:
        self.parameters.append(self._placeholder(dtype, name))
        return self.parameters[-1]

    def skip_checks(self) -> None:
        """Accepts nodes that cannot run, as in a branch that is never taken."""
        self._check, self._checks_shapes = None, False

    def skip_shape_checks(self) -> None:
        """Accepts nodes whose shapes cannot fit, but no mistake with a handle."""
        from opwright._ir._handles import check_handles

        self._check, self._checks_shapes = check_handles, False

    @contextmanager
    def tracing(self) -> Iterator[None]:
        """Meanwhile operators, and the methods of variables, build in this body."""
        token = TRACING.set(self)
        try:
            yield
        finally:
            TRACING.reset(token)

    def own(self, operand: Operand[Any]) -> Operand[Any]:
        """The operand itself if it is in this body, or else the stand-in for it."""
        return operand if operand._environment is self else self._capture(operand)

    def finish(self, results: Iterable[Operand[Any]]) -> None:
        """Closes the body, with its parameters as its inputs."""
        self._is_open = False
        self.inputs = [operand.op for operand in self.parameters]
        self.outputs = [*map(Edge.of, results)]

    def _placeholder(self, dtype: type[DType], name: str) -> Operand[Any]:
        self._require_open("Placeholder")
        op = self._add_node("Placeholder", name, dtype=dtype)
        op._origin = _origin.capture()
        return op.outputs[0]

    def _run(self, op: Operation, inputs: Sequence[Operand[Any]]) -> Sequence[Any]:
        if not self._is_open:
            self._require_open(op._binding.spec)
        return super()._run(op, inputs)

    def _require_open(self, subject: object) -> None:
        if not self._is_open:
            raise ArgumentError(
                f"{subject}: its function has already returned. "
                f"{self._advice_for_escapes}."
            )

    def _capture(self, operand: Operand[Any]) -> Operand[Any]:
        from opwright._ir._facts import hand_on_fact

        outer = self._outer._environment
        if operand._environment is not outer:
            operand = outer._capture(operand)
        if operand not in self.stand_ins:
            name = f"captured_{len(self.stand_ins)}"
            self.stand_ins[operand] = self._placeholder(operand._dtype, name)
            hand_on_fact(operand, self.stand_ins[operand])
            on_undo(self.stand_ins.pop, operand)
        return self.stand_ins[operand]

    def _adopt(self, value: object, scope: Scope) -> Operand[Any] | None:
        return self._outer._environment._adopt(value, self._outer._for_operators)

    def _is_inside(self, environment: Environment) -> bool:
        outer = self._outer._environment
        is_nested = isinstance(outer, OpenBody) and outer._is_inside(environment)
        return is_nested or outer is environment


class Trace(OpenBody):
    """An open body in which stateful ops run in the order in which they are added.

    Attributes:
        results: Its outputs so far.
        nesting: How its results are arranged.
        invariants: Parameters that a loop's body hands on as they are.
    """

    def __init__(
        self, outer: Scope, name: str, dtypes: Iterable[type[DType]] = ()
    ) -> None:
        super().__init__(outer)
        self.results: list[Operand[Any]] = []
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
            results = [
                x if x in self.invariants else self._after_effects(x) for x in results
            ]
        if returns_captures:
            results = results + stand_ins
        self.parameters = self.parameters + stand_ins
        self.finish(results)
        definition = _serde.write_function(self, _serde.new_outline(self))
        # Named by content, since all eager code in a process shares one library.
        digest = hashlib.sha256(_size.serialize(definition))
        definition.signature.name = f"{self._stem}_{digest.hexdigest()[:20]}"
        return Function(definition, self, captures, self.nesting)

    def _after_effects(self, x: Operand[Any]) -> Operand[Any]:
        inputs = [Edge.of(x)]
        op = self._add_node("Identity", "Identity", inputs, self.effects, T=x.dtype)
        return op.outputs[0]

    def _run(self, op: Operation, inputs: Sequence[Operand[Any]]) -> Sequence[Any]:
        if not op._is_stateful():
            return super()._run(op, inputs)
        op._scope = op._scope.with_control_dependencies(self.effects)
        values = super()._run(op, inputs)
        self._follow(op)
        return values

    def _adopt_copies(self, copies: Collection[Operation]) -> None:
        super()._adopt_copies(copies)
        for op in filter(Operation._is_stateful, copies):
            self._rewire(op, controls=[*op.control_inputs, *self.effects])
            self._follow(op)

    def _follow(self, op: Operation) -> None:
        """Makes a node that waits for all earlier effects the one that later ones wait for."""
        on_undo(setattr, self, "effects", self.effects)
        self.effects = [op]


def outside_functions(scope: Scope) -> Scope:
    """The scope itself, or the one around all the functions that it is in."""
    while isinstance(scope._environment, OpenBody):
        scope = scope._environment._outer
    return scope


def captures_of(*traces: Trace) -> tuple[Operand[Any], ...]:
    """The operands that any of these bodies captured. An op gives all its functions the same."""
    return tuple({operand: None for trace in traces for operand in trace.stand_ins})

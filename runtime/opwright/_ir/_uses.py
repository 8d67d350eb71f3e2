"""Finds what nodes do to variables, tables and other state, through any depth of calls.

It goes by the names of ops where it can, so it also reads a graph whose ops no package has.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from opwright._ir import _op_kinds as kinds
from opwright._ir._calling import flow_of
from opwright._ir._edge import Edge
from opwright._ir._function import Function, functions_called_by
from opwright._ir._operation import Operation
from opwright._ir._storage import may_write
from opwright._ir._walks import topological_order, upstream
from opwright._schema._dtypes import Resource
from opwright._schema._walk import walk


class Action(Enum):
    READ = auto()
    # Gives the state its content, so that it can be read.
    FILL = auto()
    WRITE = auto()
    # Takes random numbers from it.
    DRAW = auto()


class Use(NamedTuple):
    """What a node does to one state.

    Attributes:
        state: The node that makes the state, which may be in a function. A random op is
            its own state.
        is_certain: False in a branch or a loop, and for an op that may only be reading.
    """

    state: Operation
    action: Action
    is_certain: bool = True


# The states that a tensor may be a handle of. In a function, a parameter stands for one.
_Origins: TypeAlias = frozenset[Operation]
_NONE: _Origins = frozenset()


class _Summary(NamedTuple):
    parameters: Sequence[Operation]
    uses: frozenset[Use]
    results: Sequence[_Origins]


class Uses:
    """Reads each node and each function once.

    Args:
        makers: The names of further nodes that stand for a state, such as a call that
            makes a table.
    """

    def __init__(self, makers: Container[str] = ()) -> None:
        self._makers = makers
        self._uses: dict[Operation, frozenset[Use]] = {}
        self._origins: dict[tuple[Operation, int], _Origins] = {}
        self._summaries: dict[Function, _Summary | None] = {}
        # The nodes that an old-style branch or loop may keep from running.
        self._guarded: set[Operation] = set()

    def by(self, operations: Sequence[Operation]) -> dict[Operation, frozenset[Use]]:
        """The uses of those among these nodes that have any. Their functions count."""
        if new := upstream(operations, self._uses):
            for function in walk(functions_called_by(new), self._unread_callees):
                if function not in self._summaries:
                    self._summaries[function] = self._summary(function)
            self._read(new, self._makers)
        return {op: uses for op in operations if (uses := self._uses[op])}

    def all_of(self, operations: Sequence[Operation]) -> set[Use]:
        return {use for uses in self.by(operations).values() for use in uses}

    def origins(self, edge: Edge) -> _Origins:
        """The states that a tensor may be a handle of, once `by` has had its node."""
        return self._origins.get(edge[:2], _NONE)

    def _unread_callees(self, function: Function) -> Sequence[Function]:
        if function not in self._summaries:
            with suppress(ValueError):
                return function._callees()
        return ()

    def _summary(self, function: Function) -> _Summary | None:
        """None if its body cannot be read, as for a generic function."""
        try:
            body, args = function._body, function._definition.signature.input_arg
            for op, arg in zip(body.inputs, args, strict=True):
                self._uses[op] = frozenset()
                if arg.type == Resource.enum:
                    self._origins[op, 0] = frozenset([op])
            self._read(body.operations, ())
        except ValueError:
            return None
        uses = frozenset().union(*(self._uses[op] for op in body.operations))
        return _Summary(body.inputs, uses, [*map(self.origins, body.outputs)])

    def _read(self, operations: Sequence[Operation], makers: Container[str]) -> None:
        for op in topological_order(operations, self._uses):
            if op.type in kinds.SWITCHES or (
                self._guarded and not self._guarded.isdisjoint(op._sources())
            ):
                self._guarded.add(op)
            uses = frozenset(self._of_node(op, makers))
            self._uses[op] = (
                frozenset(_uncertain(uses)) if op in self._guarded else uses
            )

    def _of_node(self, op: Operation, makers: Container[str]) -> Iterator[Use]:
        if op.type in kinds.STATE_MAKERS or op.name in makers:
            self._origins[op, 0] = frozenset([op])
            return
        given = [*map(self.origins, op._input_edges())]
        summaries = [self._summaries.get(f) for f in op._functions()]
        if summaries and all(summaries):
            yield from self._of_caller(op, given, [*filter(None, summaries)])
            return
        spec = op._find_spec()
        if spec and spec.op_def.is_stateful and "seed" in spec.attrs:
            yield Use(op, Action.DRAW)
        for position, states in enumerate(given):
            for state in states:
                if outputs := _outputs_with_handle(op, position, state):
                    self._hand_on(op, outputs, frozenset([state]))
                else:
                    yield _use(op, position, state)

    def _of_caller(
        self, op: Operation, given: Sequence[_Origins], summaries: Sequence[_Summary]
    ) -> Iterator[Use]:
        flow, everything = flow_of(op), _NONE.union(*given)
        arguments = given[flow.first_argument :] if flow else []
        if flow is kinds.WHILE:
            body = summaries[-1]
            turns = zip(body.parameters, body.results, strict=False)
            if any(after - {before} for before, after in turns):
                arguments = [everything if each else each for each in arguments]
        for summary in summaries:
            # Any other op, such as a dataset's, has its own way to pass its inputs on.
            outer = dict.fromkeys(summary.parameters, everything)
            outer.update(zip(summary.parameters, arguments, strict=False))
            uses = (
                use._replace(state=state)
                for use in summary.uses
                for state in outer.get(use.state, [use.state])
            )
            yield from uses if flow and flow.kind == "call" else _uncertain(uses)
            for position, states in enumerate(summary.results if flow else ()):
                for state in states:
                    self._hand_on(op, [position], outer.get(state, frozenset([state])))

    def _hand_on(self, op: Operation, outputs: Iterable[int], states: _Origins) -> None:
        for position in outputs:
            self._origins[op, position] = self.origins(Edge(op, position)) | states


def _uncertain(uses: Iterable[Use]) -> Iterator[Use]:
    return (use._replace(is_certain=False) for use in uses)


def _outputs_with_handle(
    op: Operation, position: int, state: Operation
) -> Sequence[int]:
    """The outputs in which a node hands a state's handle on, if that is what it does."""
    if state.type in kinds.REFERENCE_VARIABLES and not op.type.startswith("Ref"):
        return ()
    if op.type == "IdentityN":
        return [position]
    if op.type in kinds.FORWARDERS or op.type in kinds.MERGES:
        return [0, 1] if op.type in kinds.SWITCHES else [0]
    spec = op._find_spec()
    if spec is None or spec.op_def.is_stateful:
        return ()
    return [n for n, dtype in enumerate(op._binding.output_dtypes) if dtype is Resource]


def _use(op: Operation, position: int, state: Operation) -> Use:
    if op.type in kinds.STATE_READS or op.type in kinds.STATE_QUERIES:
        return Use(state, Action.READ)
    if op.type in kinds.GENERATOR_DRAWS:
        return Use(state, Action.DRAW)
    if kinds.FILLS.get(op.type) == position:
        return Use(state, Action.FILL)
    if (spec := op._find_spec()) is None:
        return Use(state, Action.WRITE, is_certain=False)
    if may_write(op, position):
        return Use(state, Action.WRITE)
    if state.type in kinds.REFERENCE_VARIABLES or not spec.op_def.is_stateful:
        return Use(state, Action.READ)
    return Use(state, Action.WRITE, is_certain=not spec.outputs)

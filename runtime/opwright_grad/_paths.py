"""Which ops lie between some inputs and some results."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from typing import TypeAlias

from opwright import Function, Operation
from opwright._ir._calling import callees
from opwright._ir._op_kinds import CONTROL_FLOW, WHILE
from opwright._ir._stored_gradients import bound_gradient
from opwright._schema import walk
from opwright_grad import _nodes
from opwright_grad._registry import USERS
from opwright_grad._tensors import Tensor, has_gradient
from opwright_grad._without_rule import FLAT

# For each result of a function or an op, the positions of the inputs that it needs.
Needs: TypeAlias = Sequence[frozenset[int]]


@dataclass(frozen=True)
class Path:
    """The part of a graph that a gradient flows through.

    Attributes:
        tensors: Those that depend on an input, and that a result depends on.
        operations: Each comes before those that it reads.
    """

    tensors: Set[Tensor]
    operations: Sequence[Operation]


class Dependencies:
    """Which inputs an output varies with smoothly. It looks inside functions."""

    def __init__(self) -> None:
        self._of_functions: dict[Function, Needs] = {}
        self._of_operations: dict[Operation, Needs | None] = {}

    def sources(self, y: Tensor) -> Sequence[Tensor]:
        op = y.op
        kind, inputs = op.type, _nodes.inputs_of(op)
        if kind == "IdentityN" and kind not in USERS and (stored := bound_gradient(op)):
            inputs = [inputs[position] for position in stored[1]]
        elif (
            kind in _PARTIAL
            and kind not in USERS
            and not _nodes.has_custom_gradient(op)
        ):
            if kind in FLAT:
                return ()
            if (needs := self.of_operation(op)) is not None:
                inputs = [inputs[index] for index in sorted(needs[_nodes.position(y)])]
        return [x for x in inputs if has_gradient(x)]

    def of_operation(self, op: Operation) -> Needs | None:
        if op not in self._of_operations:
            self._of_operations[op] = self._through(op)
        return self._of_operations[op]

    def _through(self, op: Operation) -> Needs | None:
        if op.type == "IdentityN":
            return [frozenset([index]) for index in range(len(op.outputs))]
        if (functions := callees(op)) is None:
            return None
        if CONTROL_FLOW[op.type] is WHILE:
            step = self._of_function(functions[1])
            return [frozenset(walk([i], step.__getitem__)) for i in range(len(step))]
        first = CONTROL_FLOW[op.type].first_argument
        return [
            frozenset(first + index for needs in column for index in needs)
            for column in zip(*map(self._of_function, functions), strict=True)
        ]

    def _of_function(self, function: Function) -> Needs:
        if function not in self._of_functions:
            parameters, results = _nodes.ends(function)
            # This stands meanwhile, for a function that calls itself.
            everything = frozenset(range(len(parameters)))
            self._of_functions[function] = [everything] * len(results)
            self._of_functions[function] = self._in_body(parameters, results)
        return self._of_functions[function]

    def _in_body(
        self, parameters: Sequence[Tensor], results: Sequence[Tensor]
    ) -> Needs:
        order = walk(filter(has_gradient, results), self.sources)
        steps = [(y, self.sources(y)) for y in order]
        bits = {x: 1 << index for index, x in enumerate(parameters)}
        is_settled = False
        # More than one pass finds something only in an old-style loop, which is a cycle.
        while not is_settled:
            is_settled = True
            for y, sources in steps:
                before = after = bits.get(y, 0)
                for x in sources:
                    after |= bits.get(x, 0)
                bits[y], is_settled = after, is_settled and after == before
        positions = range(len(parameters))
        masks = [bits[y] if has_gradient(y) else 0 for y in results]
        return [frozenset(i for i in positions if mask >> i & 1) for mask in masks]


# The ops in which an output may not depend on each input.
_PARTIAL = frozenset([*FLAT, *CONTROL_FLOW, "IdentityN"])


def between(xs: Iterable[Tensor], ys: Iterable[Tensor], *, stop: bool = False) -> Path:
    """The path from `xs` to `ys`. With `stop`, no x counts as made from another."""
    starts, dependencies = dict.fromkeys(xs), Dependencies()
    readers: dict[Tensor, list[Tensor]] = {y: [] for y in ys if has_gradient(y)}
    pending = list(readers)
    while pending:
        y = pending.pop()
        sources = () if stop and y in starts else dependencies.sources(y)
        if not (sources or stop) and (outer := _nodes.captured(y.op)) is not None:
            sources = [outer]
        for x in sources:
            if x not in readers:
                readers[x] = []
                pending.append(x)
            readers[x].append(y)

    pending = [x for x in starts if x in readers]
    tensors = set(pending)
    makers: dict[Operation, list[Operation]] = {}
    while pending:
        x = pending.pop()
        for y in readers[x]:
            makers.setdefault(y.op, []).append(x.op)
            if y not in tensors:
                tensors.add(y)
                pending.append(y)
    return Path(tensors, _readers_first(makers))


def _readers_first(makers: dict[Operation, list[Operation]]) -> list[Operation]:
    waiting = Counter(maker for ops in makers.values() for maker in ops)
    order = [op for op in makers if not waiting[op]]
    for op in order:
        for maker in makers[op]:
            waiting[maker] -= 1
            if not waiting[maker] and maker in makers:
                order.append(maker)
    # An old-style loop is a cycle. Its ops have no rules, and are here to be named.
    return order + [op for op in makers if waiting[op]]

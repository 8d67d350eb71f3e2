"""Which ops lie between some inputs and some results."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from opwright import Operation
from opwright_grad import _nodes, _registry
from opwright_grad._tensors import Tensor, has_gradient
from opwright_grad._without_rule import FLAT


@dataclass(frozen=True)
class Path:
    """The part of a graph that a gradient flows through.

    Attributes:
        tensors: Those that depend on an input, and that a result depends on.
        operations: Each comes before those that it reads.
    """

    tensors: Collection[Tensor]
    operations: Sequence[Operation]


def sources(y: Tensor) -> Sequence[Tensor]:
    """The inputs of its op from which `y` can vary smoothly."""
    op = y.op
    if op.type in FLAT and op.type not in _registry.USERS:
        return ()
    return [x for x in _nodes.inputs_of(op) if has_gradient(x)]


def between(xs: Iterable[Tensor], ys: Iterable[Tensor], *, stop: bool = False) -> Path:
    """The path from `xs` to `ys`. With `stop`, no x counts as made from another."""
    starts = dict.fromkeys(xs)
    readers: dict[Tensor, list[Tensor]] = {y: [] for y in ys if has_gradient(y)}
    pending = list(readers)
    while pending:
        y = pending.pop()
        for x in () if stop and y in starts else sources(y):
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

"""Finds where a result depends on an input by a way that no gradient follows.

Such a detour goes through state: a value is written to a variable, a table or a queue,
and read again. Or it goes through bytes that hold a tensor exactly.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import TypeAlias

from opwright import Function, Operation, String
from opwright._ir._calling import callees
from opwright._ir._op_kinds import CONTROL_FLOW, WHILE
from opwright._ir._storage import is_handle, storage
from opwright._schema import walk
from opwright_grad import _nodes
from opwright_grad._registry import USERS
from opwright_grad._tensors import Tensor, has_gradient
from opwright_grad._without_rule import FLAT

_SERIALIZERS = frozenset(["SerializeTensor", "SerializeSparse", "SerializeManySparse"])
# Stands for the storage that serializers write to.
_BYTES = "bytes"
# The bit for a dependence on the inputs themselves. Each write has a bit above it.
_DIRECT = 1


@dataclass(frozen=True, slots=True)
class _Flow:
    """What a tensor depends on, as bits, and the storages that it may be a handle of."""

    bits: int = 0
    storages: frozenset[Hashable] = frozenset()

    def __or__(self, other: _Flow) -> _Flow:
        return _Flow(self.bits | other.bits, self.storages | other.storages)


# The flows that a node or a function gives, and the bits of the writes done by then.
_Outcome: TypeAlias = tuple[Sequence[_Flow], int]
_Outcomes: TypeAlias = dict[Operation, _Outcome]


def detours(
    xs: Sequence[Tensor],
    ys: Sequence[Tensor],
    earlier: Sequence[Operation],
    needed: Sequence[Operation],
) -> dict[Operation, str]:
    """Each op at which a detour from `xs` to `ys` starts, with what it does.

    Args:
        earlier: Nodes that have run before all of `needed`, though none waits for them.
        needed: All that `ys` read or wait for, each after its own sources.
    """
    if not earlier and not any(map(_may_start_a_detour, needed)):
        return {}
    tracker = _Tracker(xs)
    outcomes: _Outcomes = {}
    done = tracker.follow(walk(earlier, _nodes.sources), outcomes, 0)
    tracker.follow(needed, outcomes, done)
    bits = reduce(or_, (tracker.flow_of(y, outcomes).bits for y in ys), 0)
    return {
        op: (
            "no gradient follows its bytes to where they are parsed"
            if op.type in _SERIALIZERS
            else "it stores a value that is read later, and no gradient follows that"
        )
        for (op, _), bit in tracker.writes.items()
        if bits & bit
    }


class _Tracker:
    """Carries each tensor's `_Flow` forward, into functions and round loops.

    Attributes:
        writes: The bit of each write that depends on the inputs, by op and storage.
    """

    def __init__(self, xs: Sequence[Tensor]) -> None:
        self.writes: dict[tuple[Operation, Hashable], int] = {}
        self._xs = {*xs}
        self._bits_by_storage: dict[Hashable, int] = {}
        self._calls: dict[tuple[Function, tuple[_Flow, ...], int], _Outcome] = {}

    def follow(self, nodes: Iterable[Operation], outcomes: _Outcomes, done: int) -> int:
        """Adds the nodes' outcomes, and gives the writes that are done after them all."""
        after = done
        for op in nodes:
            if op not in outcomes:
                before = (outcomes[x][1] for x in _nodes.sources(op) if x in outcomes)
                outcomes[op] = self._node(op, outcomes, reduce(or_, before, done))
            after |= outcomes[op][1]
        return after

    def flow_of(self, x: Tensor, outcomes: _Outcomes) -> _Flow:
        if flows := outcomes.get(x.op, ((), 0))[0]:
            flow = flows[_nodes.position(x)]
        else:
            flow = _Flow(0, frozenset([storage(x.op)] * is_handle(x)))
        return flow | _Flow(_DIRECT) if x in self._xs else flow

    def _node(self, op: Operation, outcomes: _Outcomes, done: int) -> _Outcome:
        if (outer := _nodes.captured(op)) is not None:
            return [self.flow_of(outer, outcomes)], done
        if not _nodes.is_readable(op):
            return (), done
        flows = [self.flow_of(x, outcomes) for x in _nodes.inputs_of(op)]
        if op.type == "IdentityN":
            return flows, done
        if op.type not in CONTROL_FLOW or not (functions := callees(op)):
            return self._plain(op, flows, done)
        if CONTROL_FLOW[op.type] is WHILE:
            return self._loop(functions, flows, done)
        arguments = flows[CONTROL_FLOW[op.type].first_argument :]
        results, afters = zip(
            *(self._call(function, arguments, done) for function in functions),
            strict=True,
        )
        return [reduce(or_, x) for x in zip(*results, strict=True)], reduce(or_, afters)

    def _plain(self, op: Operation, flows: Sequence[_Flow], done: int) -> _Outcome:
        merged = reduce(or_, flows, _Flow())
        bits, storages = merged.bits, merged.storages
        if _nodes.names_storage(op) or (
            not storages and any(map(is_handle, op.outputs))
        ):
            storages = frozenset([storage(op)])
        pairs = zip(_nodes.inputs_of(op), flows, strict=True)
        if _is_write(op) and any(flow.bits for x, flow in pairs if _is_value(x)):
            done = reduce(or_, (self._write(op, x) for x in storages), done)
        for each in storages:
            bits |= done & self._bits_by_storage.get(each, 0)
        if op.type in FLAT and op.type not in USERS:
            bits = 0
        if bits and op.type in _SERIALIZERS:
            in_bytes = self._write(op, _BYTES)
        else:
            in_bytes = bits & self._bits_by_storage.get(_BYTES, 0)
        return [
            _Flow(
                bits if has_gradient(y) else in_bytes if y.dtype is String else 0,
                storages if is_handle(y) else frozenset(),
            )
            for y in op.outputs
        ], done

    def _write(self, op: Operation, key: Hashable) -> int:
        bit = self.writes.setdefault((op, key), _DIRECT << (len(self.writes) + 1))
        self._bits_by_storage[key] = self._bits_by_storage.get(key, 0) | bit
        return bit

    def _call(self, function: Function, flows: Sequence[_Flow], done: int) -> _Outcome:
        key = function, tuple(flows), done
        if key not in self._calls:
            parameters, results = _nodes.ends(function)
            # This stands meanwhile, for a function that calls itself.
            self._calls[key] = [reduce(or_, flows, _Flow())] * len(results), done
            pairs = zip(parameters, flows, strict=True)
            outcomes: _Outcomes = {x.op: ([flow], done) for x, flow in pairs}
            after = self.follow(_nodes.steps(function), outcomes, done)
            self._calls[key] = [self.flow_of(y, outcomes) for y in results], after
        return self._calls[key]

    def _loop(
        self, functions: Sequence[Function], flows: list[_Flow], done: int
    ) -> _Outcome:
        """Takes turns until one adds nothing, since a turn reads what the last wrote."""
        cond, body = functions
        while True:
            results, after = self._call(body, flows, self._call(cond, flows, done)[1])
            joined = [*map(or_, flows, results)]
            if (joined, after) == (flows, done):
                return flows, done
            flows, done = joined, after


def _is_value(x: Tensor) -> bool:
    return (has_gradient(x) or x.dtype is String) and not is_handle(x)


def _is_write(op: Operation) -> bool:
    """Whether it takes state and a value, and gives nothing that a gradient could pass."""
    inputs = _nodes.inputs_of(op)
    return (
        (_nodes.names_storage(op) or any(map(is_handle, inputs)))
        and any(map(_is_value, inputs))
        and not any(map(_is_value, op.outputs))
    )


def _may_start_a_detour(op: Operation) -> bool:
    if op.type in _SERIALIZERS or op.type in CONTROL_FLOW:
        return True
    return _nodes.is_readable(op) and _is_write(op)

"""Loops. The gradient of one is a loop over the same turns, from the last to the first.

The forward loop counts its turns, and pushes each tensor that the gradient reads onto a
list of its own. The backward loop pops them.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from opwright import UNKNOWN_RANK, Int32, Operation, Resource, Variant
from opwright_grad import _nodes
from opwright_grad._backprop import backpropagate
from opwright_grad._bodies import (
    Backward,
    Body,
    Forward,
    before,
    grow,
    is_in_compiled,
    source,
)
from opwright_grad._compiled import turn_limit
from opwright_grad._paths import Dependencies
from opwright_grad._registry import Gradient, NoFormula, gradient_of
from opwright_grad._rules.calls import functions_of
from opwright_grad._tensors import Tensor, dims, zeros_for, zeros_like
from opwright_tf import Ops, core


class _Carried(NamedTuple):
    """A value of the backward loop: at its start, and before and after a turn."""

    initial: Tensor
    parameter: Tensor
    result: Tensor


class _Turn(Backward):
    """The gradient of one turn.

    Attributes:
        stacks: For each tensor that it pops, the list before and after.
    """

    def __init__(self, forward: Forward) -> None:
        super().__init__(forward)
        self.stacks: dict[Tensor, tuple[Tensor, Tensor]] = {}

    def take(self, x: Tensor) -> Tensor:
        if self.outside(x) is not None:
            return super().take(x)
        if x.dtype is Resource:
            raise NoFormula("its gradient needs a handle that changes with each turn")
        stack = self.add_input(Variant)
        rest, top = self.ops.tensor_list_pop_back(
            stack, _element_shape(self.ops, x), x.dtype
        )
        _nodes.take_facts(top, x)
        self.stacks[x] = stack, rest
        return top


def _element_shape(ops: Ops, x: Tensor) -> Tensor:
    """The static shape, as the ops on lists take it."""
    shape = dims(x)
    sizes = -1 if shape is None else [-1 if size is None else size for size in shape]
    return ops.constant(sizes, Int32)


def _on_path(
    op: Operation, gs: Sequence[Tensor | None], wanted: Sequence[bool]
) -> list[int]:
    """The loop's values that depend on a wanted input, and lead to a gradient."""
    needs = Dependencies().of_operation(op) or ()
    leading = {
        i for g, own in zip(gs, needs, strict=True) if g is not None for i in own
    }
    return [i for i in sorted(leading) if any(wanted[j] for j in needs[i])]


def _recording(
    op: Operation, cond: Forward, body: Forward, tensors: Sequence[Tensor]
) -> Sequence[Tensor]:
    """Makes the loop give its number of turns, and a list of each tensor's values."""
    ops, pairs = before(op), zip(body.parameters, body.results, strict=True)
    body.invariants = set(body.given)
    results = [x if x in body.given else y for x, y in pairs]
    initial: list[Tensor] = [ops.constant(0)]
    results.append(body.ops.math.add(body.add_input(Int32), 1))
    limit = turn_limit(op) if is_in_compiled(ops.scope) else None
    for x in tensors:
        size = limit.operand if limit else -1
        initial.append(ops.empty_tensor_list(_element_shape(ops, x), size, x.dtype))
        results.append(body.ops.tensor_list_push_back(body.add_input(Variant), x))
    for x in initial:
        cond.add_input(x.dtype)
    return grow(op, [cond.close(cond.results), body.close(results)], initial)


def _repeat(
    ops: Ops, turn: _Turn, count: Tensor, values: Sequence[_Carried]
) -> Sequence[Tensor]:
    # TensorFlow's gradient takes the first two values for a counter and its limit.
    counter, limit = turn.add_input(Int32), turn.add_input(Int32)
    turn.parameters = [counter, limit, *(value.parameter for value in values)]
    results = [
        turn.ops.math.add(counter, 1),
        limit,
        *(value.result for value in values),
    ]
    turn.invariants = {
        x for x, y in zip(turn.parameters, results, strict=True) if x is y
    }
    test = Body(ops.scope, "is_unfinished")
    done, total, *_ = (test.add_input(x.dtype) for x in turn.parameters)
    cond, body = test.close([test.ops.math.less(done, total)]), turn.close(results)
    loop: Any = core.StatefulWhile if body.is_stateful else core.StatelessWhile
    inputs = [ops.constant(0), count, *(value.initial for value in values)]
    options = loop.Options(output_shapes=[UNKNOWN_RANK] * len(inputs))
    outputs: Sequence[Tensor] = loop.create(ops.scope, inputs, cond, body, options)
    return outputs[2:]


@gradient_of("While", "StatelessWhile", takes_none=True, takes_wanted=True)
def _(
    ops: Ops,
    loop: core.StatefulWhile,
    gs: Sequence[Tensor | None],
    wanted: Sequence[bool],
) -> Gradient:
    op, inputs = loop.op, _nodes.inputs_of(loop.op)
    cond, body = functions_of(op)
    pairs = enumerate(zip(*_nodes.ends(body), strict=True))
    varying = {index for index, (x, y) in pairs if source(y) is not x}
    path = _on_path(op, gs, wanted)
    if any(inputs[index].dtype is Resource for index in varying.intersection(path)):
        raise NoFormula("a variable's handle changes from one turn to the next")

    forward = Forward(op, body, inputs, varying)
    turn = _Turn(forward)
    xs = [forward.parameters[index] for index in path]
    seeds = {
        index: turn.add_shaped_like(forward.results[index])
        for index in path
        if index in varying
    }
    steps: dict[int, tuple[Tensor, Tensor]] = {}
    with turn.tracing():
        ys = [forward.results[index] for index in seeds]
        found = backpropagate(turn.ops, ys, [*seeds.values()], xs)
        for index, x, g in zip(path, xs, found, strict=True):
            if index in varying:
                steps[index] = seeds[index], zeros_like(turn.ops, x) if g is None else g
            elif g is not None:
                # What each turn reads gets the sum of their gradients.
                total = turn.add_shaped_like(g)
                steps[index] = total, turn.ops.math.add_n([total, g])
        steps = {index: (x, turn.own(y)) for index, (x, y) in steps.items()}
    if not steps:
        return (gs,)

    values = []
    for index, (x, y) in steps.items():
        if (g := gs[index]) is None:
            last = op.outputs[index] if index in varying else inputs[index]
            g = zeros_for(ops, last, x.dtype)
        values.append(_Carried(g, x, y))
    count, *stacks = _recording(
        op, Forward(op, cond, inputs, varying), forward, [*turn.stacks]
    )
    for stack, (x, y) in zip(stacks, turn.stacks.values(), strict=True):
        values.append(_Carried(stack, x, y))
    for x, own in turn.taken.items():
        if (outer := turn.outside(x)) is not None:
            values.append(_Carried(outer, own, own))
    results = dict(zip(steps, _repeat(ops, turn, count, values), strict=False))
    return ([results.get(index, g) for index, g in enumerate(gs)],)

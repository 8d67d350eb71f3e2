"""Calls and branches. The gradient of one is another, of the functions' gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

from opwright import Float32, Function, Operation, Resource, Variant
from opwright._ir._calling import callees, is_compiled
from opwright._ir._op_kinds import CALL, CASE, CONTROL_FLOW, MUST_COMPILE
from opwright._model.passes._values import FunctionsOnValues, Value
from opwright_grad import _nodes
from opwright_grad._backprop import Obstacles, backpropagate
from opwright_grad._bodies import Backward, Body, Forward, grow, is_in_compiled, stem_of
from opwright_grad._compiled import (
    can_compile_gradient,
    dtype_of_variable,
    must_run_again,
)
from opwright_grad._registry import Gradient, NoFormula, gradient_of
from opwright_grad._tensors import Tensor, known_rank, zeros_for, zeros_like
from opwright_tf import Ops, core


def functions_of(op: Operation) -> Sequence[Function]:
    if (functions := callees(op)) is None:
        raise NoFormula("it names a function that the graph lacks, or a generic one")
    return functions


class _Branch:
    """One of a node's functions, with the gradient for each of its parameters."""

    def __init__(
        self,
        forward: Forward,
        gs: Sequence[Tensor | None],
        wanted: Sequence[bool],
        has_siblings: bool,
    ) -> None:
        self.forward, self.backward = forward, Backward(forward)
        pairs = [
            (y, g) for y, g in zip(forward.results, gs, strict=True) if g is not None
        ]
        # A branch's gradient has the shape of its own result, whatever its siblings give.
        self.seeds = [
            (
                self.backward.add_shaped_like(y)
                if has_siblings
                else self.backward.add_like(g)
            )
            for y, g in pairs
        ]
        ys = [y for y, _ in pairs]
        if has_siblings and _nodes.cannot_run(ys):
            self.gradients: list[Tensor | None] = [None] * len(wanted)
            return
        xs = [x for x, want in zip(forward.parameters, wanted, strict=True) if want]
        with self.backward.tracing():
            found = iter(backpropagate(self.backward.ops, ys, self.seeds, xs))
        self.gradients = [next(found) if want else None for want in wanted]

    def results(self, dtypes: dict[int, Any]) -> list[Tensor]:
        """The gradients at these positions, with zeros for what only a sibling uses."""
        with self.backward.tracing():
            return [
                self.backward.own(
                    zeros_for(self.backward.ops, self.forward.parameters[index], dtype)
                    if (g := self.gradients[index]) is None
                    else g
                )
                for index, dtype in dtypes.items()
            ]


def _branches(
    op: Operation, gs: Sequence[Tensor | None], wanted: Sequence[bool]
) -> list[_Branch]:
    arguments = _nodes.inputs_of(op)[-len(wanted) :]
    branches, reasons = [], {}
    for function in functions_of(op):
        try:
            forward = Forward(op, function, arguments)
            branches.append(
                _Branch(forward, gs, wanted, CONTROL_FLOW[op.type] is not CALL)
            )
        except Obstacles as obstacles:
            reasons.update(obstacles.reasons)
    if reasons:
        raise Obstacles(reasons)
    return branches


def _filler(ops: Ops, x: Tensor) -> Tensor:
    """What a branch gives in the place of another's intermediate. Nothing reads it."""
    if x.dtype is Resource:
        raise NoFormula("a branch makes a handle that its gradient needs")
    if x.dtype is Variant:
        return ops.empty_tensor_list(-1, -1, Float32)
    return ops.zeros([0] * (known_rank(x) or 0), x.dtype)


def _exposed(op: Operation, branches: Sequence[_Branch]) -> dict[Tensor, Tensor]:
    """Makes the node put out what the gradients read, and says where each is."""
    taken = {x: b.backward.outside(x) for b in branches for x in b.backward.taken}
    found = {x: outer for x, outer in taken.items() if outer is not None}
    for branch in branches:
        found = dict(zip(branch.forward.results, op.outputs, strict=True)) | found
    if hidden := [x for x in taken if x not in found]:
        functions = []
        for branch in branches:
            forward, own = branch.forward, branch.backward.taken
            more = [x if x in own else _filler(forward.ops, x) for x in hidden]
            functions.append(forward.close([*forward.results, *more]))
        found |= zip(hidden, grow(op, functions), strict=True)
    return found


def _backward(
    ops: Ops, op: Operation, gs: Sequence[Tensor | None], wanted: Sequence[bool]
) -> list[Tensor | None]:
    """The gradient of each of the functions' arguments."""
    branches = _branches(op, gs, wanted)
    dtypes = {
        index: g.dtype
        for branch in branches
        for index, g in enumerate(branch.gradients)
        if g is not None
    }
    if not dtypes:
        return [None] * len(wanted)
    results = [branch.results(dtypes) for branch in branches]
    found = _exposed(op, branches)
    needed = [(branch, x) for branch in branches for x in branch.backward.taken]
    functions = []
    for branch, values in zip(branches, results, strict=True):
        body = branch.backward
        body.parameters = branch.seeds + [
            body.taken[x] if owner is branch else body.add_like(found[x])
            for owner, x in needed
        ]
        functions.append(body.close(values))
    arguments = [g for g in gs if g is not None] + [found[x] for _, x in needed]
    outputs = dict(zip(dtypes, _call_like(ops, op, functions, arguments), strict=True))
    return [outputs.get(index) for index in range(len(wanted))]


def _recomputed(
    ops: Ops, op: Operation, gs: Sequence[Tensor | None], wanted: Sequence[bool]
) -> list[Tensor | None]:
    """The gradients of a call or a branch under XLA, from functions that run it again."""
    functions, arguments = functions_of(op), [*_nodes.inputs_of(op)[-len(wanted) :]]
    if CONTROL_FLOW[op.type] is CALL:
        functions, arguments = _on_values(op)
    halves = []
    for function in functions:
        body = Body(ops.scope, f"{stem_of(function)}_gradient", is_compiled=True)
        parameters = [*map(body.add_like, arguments)]
        seeds = [None if g is None else body.add_like(g) for g in gs]
        xs = {index: x for index, x in enumerate(parameters) if wanted[index]}
        with body.tracing():
            ys = body.add_body_of(function, parameters)
            found = backpropagate(body.ops, ys, seeds, [*xs.values()])
        halves.append(
            (body, {n: g for n, g in zip(xs, found, strict=True) if g is not None})
        )
    positions = sorted({index for _, gradients in halves for index in gradients})
    if not positions:
        return [None] * len(wanted)
    closed = [
        body.close(
            own[n] if n in own else zeros_like(body.ops, body.parameters[n])
            for n in positions
        )
        for body, own in halves
    ]
    results = _call_like(
        ops, op, closed, [*arguments, *(g for g in gs if g is not None)]
    )
    outputs = dict(zip(positions, results, strict=True))
    return [outputs.get(index) for index in range(len(wanted))]


def _on_values(op: Operation) -> tuple[list[Function], list[Tensor]]:
    """A call's function and arguments, with the values that it read in place of variables."""
    (function,), arguments = functions_of(op), [*_nodes.inputs_of(op)]
    values = {
        index: Value(dtype, frozenset())
        for index, x in enumerate(arguments)
        if x.dtype is Resource and (dtype := dtype_of_variable(function, index))
    }
    if not values:
        return [function], arguments
    made = FunctionsOnValues(op._graph._library.names()).get(function, values)
    if made is None or made.held or made.results:
        raise NoFormula("it is compiled, and needs a variable for more than its value")
    # The call itself puts them out, since a variable may change before the gradient runs.
    forward = Forward(op, function, arguments)
    reads = [
        forward.ops.read_variable_op(forward.parameters[index], cast(Any, value.dtype))
        for index, value in values.items()
    ]
    for index, x in zip(
        values, grow(op, [forward.close([*forward.results, *reads])]), strict=True
    ):
        arguments[index] = x
    return [made.function], arguments


def _call_like(
    ops: Ops, op: Operation, functions: Sequence[Function], arguments: Sequence[Tensor]
) -> Sequence[Tensor]:
    if CONTROL_FLOW[op.type] is CALL:
        results: Sequence[Tensor] = ops.call(functions[0], *arguments)
        if is_compiled(op) and can_compile_gradient(op):
            call = results[0].op
            call._graph._change_attrs(call, {MUST_COMPILE: True})
        return results
    is_stateful = any(function.is_stateful for function in functions)
    head = ops.scope, _nodes.inputs_of(op)[0], arguments, functions[0].output_dtypes
    if CONTROL_FLOW[op.type] is CASE:
        case = core.StatefulCase if is_stateful else core.StatelessCase
        return case.create(*head, functions)
    branch = core.StatefulIf if is_stateful else core.StatelessIf
    return branch.create(*head, functions[0], functions[1])


@gradient_of(
    "PartitionedCall", "StatefulPartitionedCall", takes_none=True, takes_wanted=True
)
def _(
    ops: Ops,
    op: core.PartitionedCall,
    gs: Sequence[Tensor | None],
    wanted: Sequence[bool],
) -> Gradient:
    if is_compiled(op.op) and must_run_again(op.op) and can_compile_gradient(op.op):
        return (_recomputed(ops, op.op, gs, wanted),)
    return (_backward(ops, op.op, gs, wanted),)


@gradient_of("If", "StatelessIf", takes_none=True, takes_wanted=True)
@gradient_of("Case", "StatelessCase", takes_none=True, takes_wanted=True)
def _(
    ops: Ops, op: core.StatefulIf, gs: Sequence[Tensor | None], wanted: Sequence[bool]
) -> Gradient:
    backward = _recomputed if is_in_compiled(op.op._scope) else _backward
    return None, backward(ops, op.op, gs, wanted[1:])

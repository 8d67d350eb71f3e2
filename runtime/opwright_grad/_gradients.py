"""`gradients`: checks its arguments, and words what went wrong."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Literal, TypeAlias, TypeVar, overload

import opwright as ow
from opwright import ArgumentError, Operand, Variable
from opwright._calls._apply import Constant
from opwright._ir._gradient_nodes import differentiating
from opwright._ir._graph import BaseGraph
from opwright._ir._storage import storage
from opwright._ir._trace import outside_functions
from opwright._schema import walk
from opwright._schema._errors import blaming, brief
from opwright_grad import _nodes
from opwright_grad._backprop import Obstacles, backpropagate
from opwright_grad._detours import detours
from opwright_grad._paths import between
from opwright_grad._tensors import (
    Tensor,
    dims,
    has_gradient,
    have_one_shape,
    shape_of,
    zeros_like,
)
from opwright_tf import Ops

_T = TypeVar("_T", bound=ow.DType)
_Weight: TypeAlias = "Tensor | ow.ComplexLike"


@overload
def gradients(
    ops: Ops,
    y: Tensor | Sequence[Tensor],
    xs: Sequence[Operand[_T] | Variable[_T]],
    *,
    output_gradient: _Weight | Sequence[_Weight] | None = None,
    unconnected: Literal["error", "zero"] = "error",
) -> tuple[Operand[_T], ...]: ...
@overload
def gradients(
    ops: Ops,
    y: Tensor | Sequence[Tensor],
    xs: Sequence[Tensor | Variable[Any]],
    *,
    output_gradient: _Weight | Sequence[_Weight] | None = None,
    unconnected: Literal["error", "zero"] = "error",
) -> tuple[Tensor, ...]: ...
def gradients(
    ops: Ops,
    y: Any,
    xs: Sequence[Any],
    *,
    output_gradient: Any = None,
    unconnected: str = "error",
) -> tuple[Tensor, ...]:
    """Builds the gradient of the sum of `y` for each of `xs`, in its dtype and shape.

    Args:
        ops: Where to build: in a graph, or inside a function.
        y: An operand, or several whose sums add up.
        xs: Operands and variables.
        output_gradient: A weight for each element of `y`, which may broadcast. For
            several operands, a sequence with one for each.
        unconnected: What an `x` gives if no gradient reaches it.

    Raises:
        ArgumentError: If ops on the way have no rule, or store a value that `y` reads
            again; it names them all. Whatever the error, nothing is added to the graph.
    """
    if not isinstance(ops, Ops):
        raise _error("ops", f"it must be an `opwright_tf.Ops`, but got {ops!r}")
    if not isinstance(ops.scope.environment, BaseGraph):
        raise _error(
            "ops",
            f"{type(ops.scope.environment).__name__} keeps no record of its ops. Take "
            "the gradient inside an `ops.function`, and run that with `ops.call`",
        )
    if unconnected not in ("error", "zero"):
        raise _error(
            "unconnected", f'it must be "error" or "zero", but got {unconnected!r}'
        )
    ys, weights = _results(y, output_gradient)
    if isinstance(xs, Operand | Variable):
        raise _error("xs", f"it must be a sequence. Write [x] for {xs!r}")
    xs = list(xs)
    tensors = [_tensor(f"xs[{index}]", x) for index, x in enumerate(xs)]

    for label, items in ("y", ys), ("xs", tensors):
        for item in items:
            if not _nodes.is_visible(item, ops.scope.environment):
                problem = f"{item!r} belongs to another graph or function than `ops`"
                raise _error(label, problem)

    ops = ops.with_sub_scope("gradients")
    with differentiating():
        return _differentiate(ops, ys, weights, xs, tensors, unconnected)


def trainable_variables(y: Tensor | Sequence[Tensor]) -> list[Variable[Any]]:
    """Returns the graph's trainable variables that a gradient of `y` reaches, in its order.

    Args:
        y: An operand of a `Graph` or of a function in one, or several.
    """
    ys: list[Any] = list(y) if isinstance(y, tuple | list) else [y]
    if not ys or not all(isinstance(item, Operand) for item in ys):
        problem = f"it must be an operand or several, but got {brief(y)}"
        raise ArgumentError(f"trainable_variables, argument 'y': {problem}.")
    graph = outside_functions(ys[0].op._scope).environment
    if not isinstance(graph, ow.Graph):
        raise ArgumentError(
            f"trainable_variables, argument 'y': {type(graph).__name__} keeps no record "
            "of its variables. Keep a list of those that you make."
        )
    return reached(ys, [v for v in graph.variables.values() if v.trainable])


def reached(
    ys: Sequence[Tensor], variables: Sequence[Variable[Any]]
) -> list[Variable[Any]]:
    """The variables that `ys` vary with, once each if several share their storage."""
    needed = walk((y.op for y in ys), _nodes.sources)
    groups = _with_other_handles([v.handle for v in variables], needed)
    path = between((x for group in groups for x in group), ys).tensors
    found: dict[object, Variable[Any]] = {}
    for variable, group in zip(variables, groups, strict=True):
        if any(handle in path for handle in group):
            found.setdefault(storage(variable.handle.op), variable)
    return [*found.values()]


def _differentiate(
    ops: Ops,
    ys: Sequence[Tensor],
    weights: Sequence[object],
    xs: Sequence[Tensor | Variable[Any]],
    tensors: Sequence[Tensor],
    unconnected: str,
) -> tuple[Tensor, ...]:
    needed = walk((y.op for y in ys), _nodes.sources)
    groups = _with_other_handles(tensors, needed)
    sources = [x for group in groups for x in group]
    earlier = _nodes.earlier_effects(ops.scope.environment)
    reasons = detours(sources, ys, earlier, needed)
    seeds = [_seed(ops, *pair) for pair in zip(ys, weights, strict=True)]
    try:
        found = iter(backpropagate(ops, ys, seeds, sources))
    except Obstacles as obstacles:
        reasons |= obstacles.reasons
    if reasons:
        raise ArgumentError(_explain(reasons))
    results = [_total(ops, [next(found) for _ in group]) for group in groups]
    missing = [x for x, g in zip(xs, results, strict=True) if g is None]
    if missing and unconnected == "error":
        raise _error(
            "xs",
            f"no gradient reaches {', '.join(map(repr, missing))}. Either `y` does "
            "not depend on it, or only through integers or an op such as "
            'StopGradient or Floor. Pass unconnected="zero" to get zeros',
        )
    pairs = zip(xs, results, strict=True)
    return tuple(_zeros(ops, x) if g is None else g for x, g in pairs)


def _with_other_handles(
    xs: Sequence[Tensor], operations: Sequence[ow.Operation]
) -> list[list[Tensor]]:
    """Each x, and for a variable the other handles that its `shared_name` gives it."""
    handles: dict[object, list[Tensor]] = {}
    for op in operations:
        if (handle := _nodes.variable_handle(op)) is not None:
            handles.setdefault(storage(handle.op), []).append(handle)
    return [[*dict.fromkeys([x, *handles.get(storage(x.op), ())])] for x in xs]


def _total(ops: Ops, gradients: Sequence[Tensor | None]) -> Tensor | None:
    terms = [g for g in gradients if g is not None]
    return ops.math.add_n(terms) if len(terms) > 1 else next(iter(terms), None)


def _results(y: Any, weight: Any) -> tuple[list[Tensor], list[Any]]:
    ys, weights = (list(y), weight) if isinstance(y, tuple | list) else ([y], [weight])
    if weight is None:
        weights = [None] * len(ys)
    if not isinstance(weights, tuple | list) or len(weights) != len(ys):
        raise _error("output_gradient", f"it must have {len(ys)} items, as `y` has")
    for item in ys:
        if not isinstance(item, Operand):
            raise _error("y", f"it must be an operand, but got {item!r}")
        _require_numbers("y", item)
    return ys, list(weights)


def _tensor(label: str, x: object) -> Tensor:
    if not isinstance(x, Operand | Variable):
        raise _error(label, f"it must be an operand or a variable, but got {x!r}")
    if isinstance(x, Variable):
        _require_numbers(label, x)
        return x.handle
    if not has_gradient(x):
        _require_numbers(label, x)
    return x


def _require_numbers(label: str, x: Any) -> None:
    if not has_gradient(x) or x.dtype in (ow.Resource, ow.Variant):
        raise _error(
            label, f"only floats and complex numbers have gradients, but got {x!r}"
        )


def _seed(ops: Ops, y: Tensor, weight: Any) -> Tensor:
    if weight is None:
        return ops.ones(shape_of(ops, y), y.dtype)
    if not isinstance(weight, Operand):
        with blaming("gradients", "output_gradient"):
            weight = Constant.of(weight, y._dtype).add(ops.scope)
    if weight.dtype is not y.dtype:
        raise _error("output_gradient", f"it must be {y.dtype}, but got {weight.dtype}")
    if have_one_shape(weight, y):
        return ops.identity(weight)
    own, full = dims(weight), dims(y)
    if own is not None and full is not None:
        pairs = zip(own[::-1], full[::-1], strict=False)
        if len(own) > len(full) or any(
            m not in (1, n, None) and n is not None for m, n in pairs
        ):
            raise _error(
                "output_gradient", f"its shape {own} does not broadcast to {full}"
            )
    return ops.broadcast_to(weight, shape_of(ops, y))


def _zeros(ops: Ops, x: Any) -> Tensor:
    if isinstance(x, Variable):
        return ops.zeros(shape_of(ops, x.handle), x.dtype)
    if x.dtype is ow.Resource:
        raise _error("xs", f"{x!r} does not say what it holds. Pass its variable")
    return zeros_like(ops, x)


def _explain(reasons: dict[ow.Operation, str]) -> str:
    lines = [
        f"\n  {op.type} '{op.name}', {_nodes.where_built(op)}: {reason}"
        for op, reason in reversed(reasons.items())
    ]
    return (
        f"gradients: these ops between `xs` and `y` cannot be differentiated:{''.join(lines)}"
        "\nGive an op a rule with `@opwright_grad.rule(OpClass)`, or treat a value as "
        "a constant with `ops.stop_gradient`."
    )


def _error(label: str, problem: str) -> ArgumentError:
    return ArgumentError(f"gradients, argument '{label}': {problem}.")

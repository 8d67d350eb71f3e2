"""The sweep that carries gradients back along a path, by each op's rule."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

from opwright import ArgumentError, Operand, Operation, Resource
from opwright_grad import _nodes, _paths, _registry
from opwright_grad._registry import Gradient, NoFormula, Rule
from opwright_grad._stored import apply_stored_gradient
from opwright_grad._tensors import Dims, Tensor, dims, has_gradient, zeros_like
from opwright_grad._without_rule import REASONS
from opwright_tf import Ops, op_class

_op_class = cache(op_class)


class Obstacles(Exception):
    """The ops on a path that cannot be differentiated, each with the reason."""

    def __init__(self, reasons: dict[Operation, str]) -> None:
        self.reasons = reasons


def backpropagate(
    ops: Ops,
    ys: Sequence[Tensor],
    gs: Sequence[Tensor | None],
    xs: Sequence[Tensor],
    *,
    stop: bool = False,
) -> list[Tensor | None]:
    """The gradient of each x, given that of each y; None where none arrives.

    Raises:
        Obstacles: After the whole sweep, so that it has them all.
    """
    seeds = [(y, g) for y, g in zip(ys, gs, strict=True) if g is not None]
    path = _paths.between(xs, [y for y, _ in seeds], stop=stop)
    terms: dict[Tensor, list[Tensor]] = {}
    for y, g in seeds:
        terms.setdefault(y, []).append(g)

    def gradient(x: Tensor) -> Tensor | None:
        if x not in terms:
            return None
        if len(terms[x]) > 1:
            terms[x] = [ops.math.add_n(terms[x])]
        return terms[x][0]

    reasons: dict[Operation, str] = {}
    for op in path.operations:
        inputs = _nodes.inputs_of(op)
        wanted = [x in path.tensors for x in inputs]
        arrived = [gradient(y) for y in op.outputs]
        if not inputs and (outer := _nodes.captured(op)) is not None:
            if arrived[0] is not None:
                terms.setdefault(outer, []).append(arrived[0])
            continue
        try:
            results = _apply(ops, op, arrived, wanted)
        except (NoFormula, Obstacles) as error:
            reasons |= (
                error.reasons if isinstance(error, Obstacles) else {op: str(error)}
            )
            # Zeros carry the sweep on to the other obstacles.
            results = [
                zeros_like(ops, x) if want and x.dtype is not Resource else None
                for x, want in zip(inputs, wanted, strict=True)
            ]
        for x, result in zip(inputs, results, strict=True):
            if result is not None:
                terms.setdefault(x, []).append(result)
    if reasons:
        raise Obstacles(reasons)
    return [gradient(x) for x in xs]


def through(
    ops: Ops,
    formula: Callable[..., Sequence[Tensor]],
    xs: Sequence[Tensor],
    gs: Sequence[Tensor | None],
) -> list[Tensor]:
    """The gradients of an op, from a formula that says the same in simpler ops."""
    copies = [ops.identity(x) for x in xs]
    results = backpropagate(ops, formula(*copies), gs, copies, stop=True)
    pairs = zip(xs, results, strict=True)
    return [zeros_like(ops, x) if g is None else g for x, g in pairs]


def _apply(
    ops: Ops, op: Operation, arrived: list[Tensor | None], wanted: list[bool]
) -> Sequence[Tensor | None]:
    if _nodes.has_custom_gradient(op) and op.type not in _registry.USERS:
        found = apply_stored_gradient(ops, op, arrived, wanted)
        pairs = zip(_nodes.inputs_of(op), found, strict=True)
        return [None if g is None else _checked(op, x, g) for x, g in pairs]
    rule = _registry.find(op.type)
    if rule is None:
        raise NoFormula(REASONS.get(op.type, "it has no rule"))
    if not any(g is not None for g in arrived):
        return [None] * len(wanted)
    return apply_rule(ops, rule, op, arrived, wanted)


def apply_rule(
    ops: Ops,
    rule: Rule,
    op: Operation,
    arrived: Sequence[Tensor | None],
    wanted: Sequence[bool],
) -> list[Tensor | None]:
    """A gradient or None for each input tensor, from those of the output tensors."""
    if not rule.takes_none:
        arrived = [
            zeros_like(ops, y) if g is None and _has_zeros(y) else g
            for y, g in zip(op.outputs, arrived, strict=True)
        ]
    # The rule of a loop gives it further inputs.
    inputs, sizes = _nodes.inputs_of(op), _nodes.input_sizes(op)
    arguments = _grouped(arrived, _nodes.output_sizes(op))
    extra = {"wanted": wanted} if rule.takes_wanted else {}
    own_class = rule.op_class or _op_class(op.type)
    if not _nodes.fits(op, own_class):
        raise NoFormula(
            "its package names its arguments otherwise than its rule's does"
        )
    view = op.expect(own_class)
    returned = rule.function(ops, view, *arguments, **extra)

    results: list[Tensor | None] = []
    for x, g, want in zip(inputs, _flattened(op, sizes, returned), wanted, strict=True):
        g = (g() if callable(g) else g) if want else None
        results.append(None if g is None else _checked(op, x, g))
    return results


def _has_zeros(y: Tensor) -> bool:
    return has_gradient(y) and y.dtype is not Resource


def _grouped(flat: Sequence[Any], sizes: Sequence[int | None]) -> list[Any]:
    items = iter(flat)
    return [
        next(items) if size is None else tuple(next(items) for _ in range(size))
        for size in sizes
    ]


def _flattened(
    op: Operation, sizes: Sequence[int | None], returned: Gradient
) -> Iterator[Gradient]:
    is_sequence = isinstance(returned, tuple | list)
    items: Any = returned
    if len(sizes) == 1 and not (is_sequence and _wraps_one(items, sizes[0])):
        items = [returned]
    elif not is_sequence or len(items) != len(sizes):
        raise _wrong(
            op, f"a gradient or None for each of its {len(sizes)} inputs", returned
        )
    for item, size in zip(items, sizes, strict=True):
        if size is None:
            yield item
        elif item is None:
            yield from [None] * size
        elif isinstance(item, tuple | list) and len(item) == size:
            yield from item
        else:
            raise _wrong(op, f"{size} gradients for a list of {size} inputs", item)


def _wraps_one(items: Sequence[object], size: int | None) -> bool:
    """Whether this is `(gradient,)`, for an op whose one input has this length."""
    return len(items) == 1 and (size is None or isinstance(items[0], tuple | list))


def _checked(op: Operation, x: Tensor, g: object) -> Tensor:
    if not isinstance(g, Operand):
        raise _wrong(op, f"an operand or None for {x!r}", g)
    if g.dtype is not x.dtype and x.dtype is not Resource:
        raise _wrong(op, f"the dtype of {x!r}", g)
    own, expected = dims(g), dims(x)
    if own != expected and expected is not None:
        if own is not None and not _may_match(own, expected):
            raise _wrong(op, f"the shape {expected} for {x!r}", own)
        _nodes.take_shape(g, x)
    return g


def _may_match(a: Dims, b: Dims) -> bool:
    pairs = zip(a, b, strict=False)
    return len(a) == len(b) and all(m == n or None in (m, n) for m, n in pairs)


def _wrong(op: Operation, expected: str, got: object) -> ArgumentError:
    return ArgumentError(
        f"The gradient rule of {op.type} must return {expected}, but returned {got!r}."
    )

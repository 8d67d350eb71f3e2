"""The first and the last step of each pass."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from opwright._calls._apply import Constant
from opwright._calls._inputs import to_input
from opwright._inference import Fact, spell
from opwright._ir._edge import Edge
from opwright._ir._facts import fact_of
from opwright._ir._feeds import use_of_value
from opwright._ir._gradient_nodes import first_gradient, shrink_calls
from opwright._ir._graph import BaseGraph
from opwright._ir._op_kinds import PLACEHOLDERS
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._rewriting import drop_unused_functions
from opwright._ir._scope import Scope
from opwright._model._base import ModelGraph
from opwright._schema._dtypes import DType
from opwright._schema._errors import Misfit, brief
from opwright._schema._shapes import fits

GraphT = TypeVar("GraphT", bound=ModelGraph)


def draft_of(
    graph: GraphT,
    operations: Container[Operation] | None = None,
    values: Mapping[Edge, Edge] | None = None,
    waits: Mapping[Operation, Sequence[Operation]] | None = None,
) -> GraphT:
    """A copy to edit, with these nodes or all. See `clone` for `values` and `waits`."""
    draft = graph._copy(operations, values, waits)
    # An export may no longer keep what describes the loaded nodes as they were.
    draft._state.outline_as_loaded, draft._state.loaded = None, frozenset()
    return draft


def finish(draft: GraphT) -> GraphT:
    """Drops what an edit has left unused: functions, and outputs that a gradient had added."""
    shrink_calls(draft)
    drop_unused_functions(draft)
    return draft


def refuse_stale_gradients(
    pairs: Mapping[Operand[Any], Fact], operations: Callable[[], Iterable[Operation]]
) -> None:
    """Raises a `Misfit` if a gradient was built for the shape or the value of an old operand.

    Args:
        pairs: For each operand that is replaced, what is known of its replacement.
        operations: Gives the nodes that must go on being right.
    """
    for old, new in pairs.items():
        known = fact_of(old)
        # Sizes that are unknown may still have been known to be equal to others.
        is_tied = old.op.type not in PLACEHOLDERS and not all(
            isinstance(size, int) for size in known.shape or ()
        )
        if not fits(new.static_shape, known.static_shape) or (
            is_tied and new.shape != known.shape
        ):
            what = f"shape {spell(known.shape)}"
        elif known.holds and not fits(new.held_shape, known.held_shape):
            what = f"shape {spell(known.held)}"
        elif known.has_value and known != new and use_of_value(old):
            what = "value"
        else:
            continue
        if op := first_gradient(operations()):
            raise Misfit(
                f"'{op.name}' is a part of a gradient, which was built for the {what} of "
                f"'{old.name}'. Leave the gradient out, as `prune` can, and take it again "
                "after this edit"
            )


def add_constant(
    graph: BaseGraph,
    name: str,
    value: object,
    dtype: type[DType],
    controls: Iterable[Operation] = (),
    device: str = "",
) -> Operation:
    """Adds a `Const` with a literal's value."""
    attrs = Constant.of(value, dtype).binding.attrs
    return graph._add_node("Const", name, (), controls, device, **attrs)


def operand_pairs(
    graph: BaseGraph, values: Mapping[Any, object]
) -> Iterator[tuple[Operand[Any], object]]:
    """The items of a user's mapping. Raises a `Misfit` unless its keys are the graph's operands."""
    if not isinstance(values, Mapping):
        raise Misfit(f"it must map operands to operands, but got {brief(values)}")
    for old, value in values.items():
        yield graph._edge_of(old).operand, value


def in_place_of(
    old: Operand[Any], value: object, scope: Scope
) -> Operand[Any] | Constant:
    """A value as an input with the dtype of the operand that it replaces, or a `Misfit`."""
    try:
        return to_input(scope, value, old._dtype)
    except Misfit as misfit:
        raise Misfit(f"for '{old.name}', {misfit}") from None

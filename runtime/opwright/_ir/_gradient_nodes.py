"""Tells what differentiating has added to a graph, so that passes can take it out again."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager

from opwright._ir._function import Function
from opwright._ir._graph import BaseGraph
from opwright._ir._operation import Operation
from opwright._ir._undo import all_or_nothing
from opwright._ir._walks import upstream
from opwright._schema._walk import walk

# TensorFlow's scope for gradients, and ours. Only this is left of them in a stored graph.
_SCOPE = re.compile(r"(^|/)gradients(_\d+)?/")


@contextmanager
def differentiating() -> Iterator[None]:
    """Marks the nodes that this thread adds meanwhile. An error takes them all back."""
    with all_or_nothing() as journal:
        yield
    for action, arguments in journal:
        if action is BaseGraph._discard and isinstance(op := arguments[1], Operation):
            op._is_gradient = True


def without_gradients(graph: BaseGraph, needed: Collection[Operation]) -> bool:
    """Removes the gradients that `needed` do not need, with all that read them.

    Calls, branches and loops that had grown for those gradients get their first form.

    Returns:
        Whether the graph has changed.
    """
    before = graph._change_count
    while marked := [op for op in graph.operations if op._is_gradient]:
        kept = {*upstream(needed)}
        graph._remove(graph._downstream(op for op in marked if op not in kept))
        # A loop that shrinks lets go of the gradient's nodes that it started from.
        if not shrink_calls(graph):
            break
    return shrink_calls(graph) or graph._change_count > before


def shrink_calls(graph: BaseGraph) -> bool:
    """Gives each grown node its first form, if nothing reads what it has gained."""
    has_shrunk = False
    for op in graph.operations:
        if form := op._before_growth:
            count = len(form.binding.output_dtypes)
            read = (x for each in graph._readers_of(op) for x in each._input_edges())
            if not any(x.op is op and x.position >= count for x in read):
                graph._shrink(op)
                has_shrunk = True
    return has_shrunk


def first_gradient(operations: Iterable[Operation]) -> Operation | None:
    """A node of a gradient among these or in their functions, if there is one."""

    def inner(item: Operation | Function) -> Sequence[Operation | Function]:
        return (
            item._functions() if isinstance(item, Operation) else item._body.operations
        )

    for item in walk(list[Operation | Function](operations), inner):
        if isinstance(item, Operation) and (
            item._is_gradient or _SCOPE.search(item.name)
        ):
            return item
    return None

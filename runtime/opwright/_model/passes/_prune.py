"""Finds the part of a model that some nodes need, with what fills their state."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence

from opwright._ir._collector import collector_paused
from opwright._ir._edge import Edge
from opwright._ir._gradient_nodes import without_gradients
from opwright._ir._op_kinds import ASSIGNMENTS
from opwright._ir._operation import Operation
from opwright._ir._scope import operations_of
from opwright._ir._storage import makes_state, storage, storage_name
from opwright._ir._uses import Action, Uses
from opwright._ir._walks import upstream
from opwright._model._base import ModelGraph
from opwright._model.passes._drafts import GraphT, draft_of, finish
from opwright._schema._errors import ArgumentError, blaming
from opwright._schema._walk import walk


@collector_paused()
def prune(graph: GraphT, keep: Sequence[object], signatures: Collection[str]) -> GraphT:
    with blaming("prune", "keep"):
        named = [*map(graph._own_operation, operations_of(keep))]
    roots = [*named]
    for key in [signatures] if isinstance(signatures, str) else signatures:
        if key not in graph._state.signatures:
            raise ArgumentError(
                f"prune, argument 'signatures': the graph has no signature {key!r}, "
                f"only {sorted(graph._state.signatures)}."
            )
        roots += graph._signature_nodes(key)
    if not roots:
        raise ArgumentError(
            "prune: name the operands, operations or signatures to keep."
        )
    draft = part_of(graph, roots)
    draft._state.outputs = [op.name for op in named]
    without_gradients(
        draft, draft._nodes_named([*(x.name for x in roots), *draft._state.steps])
    )
    return finish(draft)


def part_of(
    graph: GraphT,
    roots: Iterable[Operation],
    values: Mapping[Edge, Edge] | None = None,
    waits: Mapping[Operation, Sequence[Operation]] | None = None,
) -> GraphT:
    """A draft with what the roots need, and as much of the start-up as that needs.

    Args:
        values: Tensors at which to cut, each with what the draft reads in its place.
        waits: The same for nodes that are only waited for.
    """
    state, cuts, ends = graph._state, values or {}, waits or {}
    # An init op only gathers its parts, such as one for each table.
    parts = {
        step: [op for op in walk([step], _gathered) if op.type != "NoOp"]
        for step in graph._nodes_named(state.init_ops)
    }
    more = _needs_of_state(graph, {op for each in parts.values() for op in each})

    def needs(op: Operation) -> list[Operation]:
        sources = [edge[0] for edge in op._input_edges() if edge not in cuts]
        if controls := op.control_inputs:
            sources += [control for control in controls if control not in ends]
        return sources + more(op)

    kept = {*walk(roots, needs)}
    trimmed = {
        step: [op for op in each if op in kept]
        for step, each in parts.items()
        if step not in kept and not kept.isdisjoint(each)
    }
    draft = draft_of(graph, kept.union(trimmed), values, waits)
    for step, each in trimmed.items():
        copies = [draft.operation(op.name) for op in each]
        draft._rewire(draft.operation(step.name), controls=copies)
    return draft


def _needs_of_state(
    graph: ModelGraph, units: set[Operation]
) -> Callable[[Operation], list[Operation]]:
    """A function that gives the nodes which fill a node's state, or stand for it too.

    Args:
        units: The parts of the init ops.
    """
    state, startup = graph._state, {*upstream(units)}
    saver = graph._saver_nodes() if state.opaque_keys else []
    restored = {*upstream(saver)}
    sharing: dict[Hashable, list[Operation]] = {}
    named = {op: storage(op) for op in graph.operations if storage_name(op) is not None}
    for op, key in named.items():
        sharing.setdefault(key, []).append(op)
    followed: set[Operation] = set()
    earlier = _needs_of_initializers(graph)

    def readers(op: Operation) -> list[Operation]:
        # A node that an earlier state led to has had its units kept.
        found = [x for x in graph._readers_of(op) if x in startup and x not in followed]
        followed.update(found)
        return found

    def needs(op: Operation) -> list[Operation]:
        found = sharing.pop(named[op], []) if op in named else []
        found += earlier.get(op, ())
        if initializer := state.initializers.get(op.name):
            found.append(graph.operation(initializer))
        if (
            op in restored
            and makes_state(op)
            and op.name not in state.weights
            and op.name not in state.tables
        ):
            found += saver
        if op in startup and makes_state(op):
            found += [x for x in walk([op], readers) if x in units]
        return found

    return needs


def _needs_of_initializers(graph: ModelGraph) -> dict[Operation, list[Operation]]:
    """If an initial value writes to other state, which initializers a node cannot lose.

    That state needs each one that writes to it, and a read needs the first that runs it.
    """
    state, seen = graph._state, set[Operation]()
    initializers = {*state.initializers.values()}
    firsts: dict[Operation, Operation] = {}
    for step in graph._nodes_named(x for x in state.steps if x in initializers):
        if step.type in ASSIGNMENTS:
            seen.update(new := upstream([step], seen))
            firsts |= {op: step for op in new if op is not step}
    found, needs = Uses(state.tables).by([*firsts]), dict[Operation, list[Operation]]()
    for op, uses in found.items():
        for use in uses:
            if use.action is not Action.READ and use.state is not op:
                needs.setdefault(use.state, []).append(firsts[op])
    return {**{op: [firsts[op]] for op in found}, **needs} if needs else {}


def _gathered(op: Operation) -> list[Operation]:
    return op._sources() if op.type == "NoOp" else []

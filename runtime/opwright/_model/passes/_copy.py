"""Builds a part of one graph again in another scope, with its state."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, TypeAlias, cast

from opwright._calls._apply import Constant
from opwright._calls._inputs import to_input
from opwright._calls._replay import replay
from opwright._ir._clone import clone
from opwright._ir._collector import collector_paused
from opwright._ir._edge import Edge
from opwright._ir._facts import fact_of, settle
from opwright._ir._gradient_nodes import without_gradients
from opwright._ir._graph import BaseGraph
from opwright._ir._noted_shapes import forget_shapes, keeps_shape
from opwright._ir._op_kinds import BACK_EDGES
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._rewriting import add_gradient_tables, rewrite_functions
from opwright._ir._scope import Scope
from opwright._ir._shapes import report
from opwright._ir._storage import makes_state, shared_name
from opwright._ir._trace import outside_functions
from opwright._ir._undo import all_or_nothing
from opwright._ir._versions import SCALAR_PLACEHOLDERS_SINCE, admit
from opwright._ir._walks import upstream
from opwright._model._base import ModelGraph
from opwright._model._given import changes_to_cover, checked_values, refuse_to_guess
from opwright._model.passes._drafts import (
    finish,
    in_place_of,
    operand_pairs,
    refuse_stale_gradients,
)
from opwright._model.passes._prune import part_of
from opwright._model.passes._restate import with_values
from opwright._schema._errors import Misfit, blaming, brief
from opwright._schema._shapes import UNKNOWN_RANK

_Given: TypeAlias = Mapping[Operand[Any], Operand[Any]]


@collector_paused()
def copy_into(
    graph: ModelGraph,
    ops: Any,
    inputs: Mapping[Any, object],
    outputs: Iterable[Any],
    values: Mapping[Any, object] | None,
) -> tuple[Operand[Any], ...]:
    scope: Any = getattr(ops, "scope", ops)
    with blaming("copy_into", "ops"):
        if not isinstance(scope, Scope):
            raise Misfit(f"it must be an `Ops`, but got {brief(ops)}")
    with blaming("copy_into", "outputs"):
        if not isinstance(outputs, Iterable) or isinstance(outputs, Mapping | Operand):
            raise Misfit(f"it must be a list of operands, but got {brief(outputs)}")
        wanted = [graph._edge_of(operand).operand for operand in outputs]
    held = checked_values("copy_into", graph, values)
    source = with_values(graph, held) if held else graph
    wanted = [source.operand(x.name) for x in wanted]
    with all_or_nothing():
        with blaming("copy_into", "inputs"):
            pairs = _checked(graph, scope, inputs).items()
            given = {source.operand(old.name): new for old, new in pairs}
            draft = _cut_out(source, given, [x.op for x in wanted if x not in given])
        refuse_to_guess("copy_into", changes_to_cover(graph, values), draft, held)
        roots = {
            x: Edge(draft.operation(x.op.name), x._index)
            for x in wanted
            if x not in given
        }
        with blaming("copy_into", "ops"):
            copies = _build(draft, scope._replace(_name=None), given, [*roots.values()])
    results = {**given, **dict(zip(roots, copies, strict=True))}
    return tuple(results[operand] for operand in wanted)


def _checked(graph: ModelGraph, scope: Scope, inputs: Mapping[Any, object]) -> _Given:
    given = {}
    for old, value in operand_pairs(graph, inputs):
        new = in_place_of(old, value, scope)
        given[old] = new.add(scope._for_operators) if isinstance(new, Constant) else new
    return given


def _cut_out(
    graph: ModelGraph, given: _Given, roots: Sequence[Operation]
) -> ModelGraph:
    """A draft with what the roots need. Its nodes read the given operands, which it lacks."""
    values = {Edge.of(old): Edge.of(new) for old, new in given.items()}
    # To wait for a node that is given whole is to wait for what is given.
    waits = {old.op: [new.op] for old, new in given.items() if len(old.op.outputs) == 1}
    draft = part_of(graph, roots, values, waits)
    if graph._state.opaque_keys and draft._saver_nodes():
        raise ValueError(
            "copy_into: the outputs need state that only the model's own saver restores."
        )
    if any(op._before_growth for op in draft.operations):
        names = [*(op.name for op in roots), *draft._state.steps]
        without_gradients(draft, draft._nodes_named(names))
    finish(draft)
    facts = {old: fact_of(new) for old, new in given.items()}
    refuse_stale_gradients(facts, lambda: draft.operations)
    if not all(keeps_shape(old, new) for old, new in facts.items()):
        forget_shapes(draft, [new.op for new in given.values()])
    return draft


def _build(
    draft: ModelGraph, scope: Scope, given: _Given, roots: Sequence[Edge]
) -> list[Operand[Any]]:
    """Copies the draft into the scope's environment, and returns the roots' copies."""
    target, home = scope._environment, outside_functions(scope)._environment
    if isinstance(home, ModelGraph):
        _set_apart(draft, home, scope._prefix)
    if target is home and isinstance(home, ModelGraph):
        copies = _add_with_state(draft, draft.operations, scope)
        return [edge._replace(op=copies[edge.op]).operand for edge in roots]

    # A function cannot make state, so that goes into the graph around it.
    outside = {operand.op for operand in given.values()}
    state = [op for op in draft.operations if makes_state(op)]
    values: dict[Edge, Operand[Any]] = {Edge.of(x): x for x in given.values()}
    if state and not isinstance(home, ModelGraph):
        raise Misfit(
            f"only a Graph can hold the model's state, {brief([x.name for x in state])}. "
            "`freeze` makes constants of its variables"
        )
    startup = upstream([*state, *draft._nodes_named(draft._state.steps)], outside)
    if startup and isinstance(home, ModelGraph):
        if any(source in outside for op in startup for source in op._sources()):
            raise Misfit("the model starts from an input, which is inside a function")
        around = Scope(home)._replace(_prefix=scope._prefix, _device=scope._device)
        copies = _add_with_state(draft, startup, around)
        for op in state:
            for index, operand in enumerate(copies[op].outputs):
                values[Edge(op, index)] = cast(
                    Operand[Any], to_input(scope, operand, None)
                )
    order = upstream((edge.op for edge in roots), {*outside, *state})
    _require_plain(order)
    if not isinstance(target, BaseGraph):
        values = replay(order, scope, values)
        return [values[edge] for edge in roots]
    edges = {old: Edge.of(new) for old, new in values.items()}
    copies = _add(order, scope, edges, {old.op: [new.op] for old, new in edges.items()})
    return [
        values[x] if x in values else x._replace(op=copies[x.op]).operand for x in roots
    ]


def _require_plain(operations: Iterable[Operation]) -> None:
    for op in operations:
        is_input = op.type == "Placeholder"
        if is_input or op.type in BACK_EDGES or op._binding.spec.has_refs:
            raise Misfit(
                f"{op._where()} can only be copied into a Graph itself"
                + (". Give it a value in 'inputs'" if is_input else "")
            )


def _set_apart(draft: ModelGraph, home: ModelGraph, prefix: str) -> None:
    """Renames what is known by name alone: state, frames of old loops, and functions."""
    names: dict[bytes, bytes] = {}

    def rename(graph: BaseGraph) -> None:
        for op in graph.operations:
            if shared := shared_name(op):
                attr, name = shared
                if name not in names:
                    names[name] = home._claim_shared_name(prefix.encode() + name)
                graph._change_attrs(op, {attr: names[name]})

    rename(draft)
    rewrite_functions(draft, lambda _, body: rename(body), home._library.functions)
    if draft._header.versions.producer < SCALAR_PLACEHOLDERS_SINCE:
        for op in draft.operations:
            if op.type == "Placeholder" and op._attr("shape", "shape", ()) == ():
                draft._change_attrs(op, {"shape": UNKNOWN_RANK})
    admit(home, draft)


def _add_with_state(
    draft: ModelGraph, operations: Sequence[Operation], scope: Scope
) -> dict[Operation, Operation]:
    """Adds nodes to a graph, together with their weights, assets and start-up."""
    home, state = cast(ModelGraph, scope._environment), draft._state
    for function in draft._library.functions.values():
        home._library.add_alone(function)
    startup = {*upstream(draft._nodes_named(state.steps), _Foreign(draft))}
    startup.update(draft._nodes_named([*state.weights, *state.tables]))
    copies = _add(operations, scope, {}, {}, startup)
    add_gradient_tables(home, draft)
    home._state.absorb(state, {op.name: copy.name for op, copy in copies.items()})
    return copies


class _Foreign:
    """Holds every node that is not in a graph."""

    def __init__(self, graph: BaseGraph) -> None:
        self._graph = graph

    def __contains__(self, op: object) -> bool:
        return isinstance(op, Operation) and op._graph is not self._graph


def _add(
    operations: Sequence[Operation],
    scope: Scope,
    values: Mapping[Edge, Edge],
    waits: Mapping[Operation, Sequence[Operation]],
    startup: Container[Operation] = (),
) -> dict[Operation, Operation]:
    """Clones nodes, makes them wait for the scope's dependencies, and checks their shapes.

    Args:
        startup: The nodes that wait for nothing, since they make or fill state.
    """
    target = cast(BaseGraph, scope._environment)
    for control in scope._control_inputs:
        if control._scope._environment is not target:
            raise Misfit(f"its control dependency {control!r} is not in its graph")
    copies = clone(operations, scope, values, waits)
    for op, copy in copies.items() if scope._control_inputs else ():
        if op not in startup and all(
            x in startup or x not in copies for x in op._sources()
        ):
            target._rewire(
                copy, controls=[*copy.control_inputs, *scope._control_inputs]
            )
    if target._check:
        settle(copies.values())
        if first := next((op for op in copies.values() if op._mismatch), None):
            report(scope, first, first._input_edges())
    return copies

"""Makes the readers of some operands read others."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

from opwright._calls._apply import Constant
from opwright._formats import node_of, tensors_by_name
from opwright._ir._collector import collector_paused
from opwright._ir._edge import Edge
from opwright._ir._facts import fact_of, input_fact, settle
from opwright._ir._noted_shapes import forget_shapes, keeps_shape
from opwright._ir._op_kinds import STATE_READS
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._scope import Scope
from opwright._ir._storage import makes_state, may_write
from opwright._ir._walks import forward_sources, topological_order, upstream
from opwright._model._base import ModelGraph
from opwright._model.passes._drafts import (
    GraphT,
    draft_of,
    finish,
    in_place_of,
    operand_pairs,
    refuse_stale_gradients,
)
from opwright._schema import _shapes
from opwright._schema._errors import Misfit, blaming
from opwright._schema._walk import walk

_Pairs: TypeAlias = Mapping[Edge, Edge]


@collector_paused()
def replace(graph: GraphT, replacements: Mapping[Any, object]) -> GraphT:
    with blaming("replace", "replacements"):
        given = _checked(graph, replacements)
        facts = {old: input_fact(new) for old, new in given.items()}
        refuse_stale_gradients(facts, partial(_in_use, graph))
        draft = draft_of(graph)
        pairs = {
            Edge.of(draft.operand(old.name)): _in_draft(draft, old, new)
            for old, new in given.items()
        }
        before = {key: _reach(draft, key) for key in draft._state.signatures}
        changed = _rewire(draft, pairs)
        if len(pairs) > 1:
            _refuse_cycles(changed)
        is_reshaped = not all(keeps_shape(old, new) for old, new in facts.items())
        if is_reshaped:
            forget_shapes(draft, changed)
        _redirect_signatures(draft, pairs, before)
        if graph._is_strict and any(fact_of(old) != new for old, new in facts.items()):
            _refuse_new_mismatches(graph, draft._downstream(changed))
    if is_reshaped:
        moved = [*changed, *(new.op for new in pairs.values())]
        _restate_shapes(draft, {op.name for op in draft._downstream(moved)})
    return finish(draft)


def _checked(
    graph: ModelGraph, replacements: Mapping[Any, object]
) -> dict[Operand[Any], Operand[Any] | Constant]:
    given = {}
    for old, new in operand_pairs(graph, replacements):
        if isinstance(new, Operand):
            new = graph._edge_of(new).operand
            if new.dtype is not old.dtype:
                raise Misfit(f"{new!r} does not have the dtype of {old!r}")
        if new is not old:
            given[old] = in_place_of(old, new, Scope(graph))
    return given


def _in_use(graph: ModelGraph) -> list[Operation]:
    """The nodes that differentiating added, and those that a signature needs."""
    served = [
        op for key in graph._state.signatures for op in graph._signature_nodes(key)
    ]
    return [*(op for op in graph.operations if op._is_gradient), *upstream(served)] + [
        op for op in graph.operations if op._origin
    ]


def _in_draft(
    draft: ModelGraph, old: Operand[Any], new: Operand[Any] | Constant
) -> Edge:
    if isinstance(new, Operand):
        return Edge.of(draft.operand(new.name))
    return Edge(draft._add_node("Const", f"{old.op.name}/fixed", **new.binding.attrs))


def _rewire(draft: ModelGraph, pairs: _Pairs) -> list[Operation]:
    """Returns the nodes that it changes."""
    # What fills a variable or a table goes on filling that one.
    startup = [*draft._nodes_named(draft._state.steps), *draft._saver_nodes()]
    reads = {*STATE_READS, "Identity"}
    filling = {op for op in upstream(startup) if op.type not in reads}
    makers = _Makers(draft, pairs)
    changes: dict[Operation, dict[Edge, Edge]] = {}
    for old, new in pairs.items():
        spared = makers.of(old, new)
        is_state = makes_state(old.op)
        loses_reference = old.operand._is_ref and not new.operand._is_ref
        for op in draft._readers_of_edge(old):
            if op in spared or (is_state and op in filling):
                continue
            if loses_reference and any(
                x == old and may_write(op, n) for n, x in enumerate(op._input_edges())
            ):
                raise Misfit(
                    f"'{op.name}' writes to '{old.name}', but {new.operand!r} is no reference"
                )
            changes.setdefault(op, {})[old] = new
    for op, swaps in changes.items():
        draft._rewire(op, [swaps.get(edge, edge) for edge in op._input_edges()])
    return [*changes]


class _Makers:
    """Finds the nodes that compute a new operand from the old one, and so go on reading it."""

    def __init__(self, draft: ModelGraph, pairs: _Pairs) -> None:
        order = topological_order(new.op for new in pairs.values())
        self._order = {op: position for position, op in enumerate(order)}

    def of(self, old: Edge, new: Edge) -> set[Operation]:
        order = self._order
        start = order.get(old.op, len(order))
        return {
            *walk([new.op], lambda op: forward_sources(op) if order[op] > start else ())
        }


def _refuse_cycles(changed: Sequence[Operation]) -> None:
    order = {op: position for position, op in enumerate(topological_order(changed))}
    for op, position in order.items():
        if any(order[source] >= position for source in forward_sources(op)):
            raise Misfit(f"together they would make '{op.name}' depend on itself")


def _refuse_new_mismatches(graph: ModelGraph, after: Sequence[Operation]) -> None:
    settle(after)
    for op in after:
        if op._mismatch:
            settle([original := graph.operation(op.name)])
            if not original._mismatch:
                raise Misfit(f"{op._where()} could not run: {op._mismatch.problem}")


def _reach(graph: ModelGraph, key: str) -> set[Operation]:
    """The nodes that a signature's outputs need, up to and including the inputs that they read."""
    graph._signature_nodes(key)
    signature = graph._state.signatures[key]
    fed, fetched = (
        graph._nodes_named(info.name for info in tensors_by_name(side).values())
        for side in (signature.inputs, signature.outputs)
    )
    inputs = {*fed}
    return {*walk(fetched, lambda op: () if op in inputs else op._sources())}


def _redirect_signatures(
    draft: ModelGraph, pairs: _Pairs, before: Mapping[str, set[Operation]]
) -> None:
    """Keeps the signatures that can still be called, with the inputs that they still use."""
    state = draft._state
    inputs = {x.name: y.name for x, y in pairs.items() if y.op.type == "Placeholder"}
    state.redirect(inputs, {old.name: new.name for old, new in pairs.items()})
    for key, signature in [*state.signatures.items()]:
        after = _reach(draft, key)
        fed = {node_of(x.name) for x in tensors_by_name(signature.inputs).values()}
        if any(
            op.type == "Placeholder" and op.name not in fed
            for op in after - before[key]
        ):
            del state.signatures[key]
            continue
        unused = {op.name for op in before[key] - after}
        for name, info in [*signature.inputs.items()]:
            parts = tensors_by_name({name: info}).values()
            if all(node_of(part.name) in unused for part in parts):
                del signature.inputs[name]


def _restate_shapes(draft: ModelGraph, stale: set[str]) -> None:
    for signature in draft._state.signatures.values():
        for info in (*signature.inputs.values(), *signature.outputs.values()):
            if (
                node_of(info.name) in stale
                and draft.operation(node_of(info.name)).outputs
            ):
                info.ClearField("tensor_shape")
                _shapes.write(draft.operand(info.name).static_shape, info.tensor_shape)

"""Puts constants in the place of a model's variables."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Mapping
from typing import Any

from opwright._formats import node_of
from opwright._ir._collector import collector_paused
from opwright._ir._edge import Edge
from opwright._ir._op_kinds import ASSIGNMENTS, PLACEHOLDERS
from opwright._ir._operation import Operation
from opwright._ir._storage import storage
from opwright._ir._walks import upstream
from opwright._model import _contents
from opwright._model._base import ModelGraph
from opwright._model._given import changes_to_cover, checked_values, refuse_to_guess
from opwright._model._reading import first_assignments
from opwright._model._state import tensor_names, with_position
from opwright._model._stored import Declared
from opwright._model.passes._drafts import GraphT, draft_of, finish
from opwright._model.passes._restate import with_values
from opwright._model.passes._values import (
    FunctionsOnValues,
    Value,
    ValueRewriter,
    VariableId,
)
from opwright._schema._dtypes import DType
from opwright._schema._errors import brief
from opwright._schema._tensors import Tensor

_NO_VALUE = (
    "Prune them away first. Or run the graph in a Session, and freeze "
    "`session.snapshot()`"
)


def freeze(graph: GraphT, values: Mapping[Any, object] | None) -> GraphT:
    given = checked_values("freeze", graph, values)
    changed = changes_to_cover(graph, values)
    if given is None:
        refuse_to_guess("freeze", changed, graph, given)
        return frozen(graph)
    result = frozen(with_values(graph, given))
    # An optimizer's state has no readers left, and so needs no value.
    served = {
        node_of(x) for s in result._state.signatures.values() for x in tensor_names(s)
    }
    served |= {op.name for op in result._nodes_among(changed) if result._readers_of(op)}
    refuse_to_guess("freeze", changed & {*served, *result._state.outputs}, graph, given)
    return result


@collector_paused()
def frozen(graph: GraphT) -> GraphT:
    """A copy with the stored state, whatever sessions have done."""
    graph = _with_constants_of_init_ops(graph)
    weights, computed = _contents.weights(graph), _computed_values(graph)
    sources = _sources_of_values(graph, computed)
    draft = draft_of(graph, _without_filling(graph, sources, computed.values()))
    for name in sources:
        _drop_initializer(draft, name)
    variables = [*map(draft.operation, sources)]
    # A saved function that captures a variable would now get its value.
    draft._state.functions = draft._state.kept(
        draft._operations.keys() - {*sources}
    ).functions
    values = {
        Edge(op): Value(_dtype(op), frozenset([op.name]), op.type != "VarHandleOp")
        for op in variables
    }
    functions = FunctionsOnValues(draft._library.functions)
    held = ValueRewriter(draft, values, functions).rewrite()
    _refuse_writes(draft, held, values)
    if held:
        draft._remove(draft._downstream(held))
    for op in variables:
        dtype, source = values[Edge(op)].dtype, sources[op.name]
        if source in computed:
            edge = Edge.of(draft.operand(computed[source].name))
            draft._change_op(op, "Identity", [edge], (), T=dtype)
        else:
            value = Tensor.of_array(weights[source], dtype)
            draft._change_op(op, "Const", (), (), value=value, dtype=dtype)
    _dereference_signatures(draft, sources)
    return finish(draft)


def _with_constants_of_init_ops(graph: GraphT) -> GraphT:
    """An init op runs after the restore, so a constant that it assigns is the value."""
    stored = graph._state.weights.keys()
    assigned = first_assignments(graph, stored)
    if not assigned:
        return graph
    copy = draft_of(graph)
    copy._state.initializers |= assigned
    for name in stored:
        if _contents.initial_constant(copy, name) is None:
            copy._state.initializers.pop(name, None)
    return copy


def _computed_values(graph: ModelGraph) -> dict[str, Edge]:
    """The initial values that are no constants, but follow from constants alone."""
    state, weights = graph._state, _contents.weights(graph)
    found = {
        name: op._input_edges()[1]
        for name, step in state.initializers.items()
        if name not in weights and (op := graph.operation(step)).type in ASSIGNMENTS
    }
    varying = [
        op
        for op in upstream(edge.op for edge in found.values())
        if op._find_spec() is None
        or op._is_stateful()
        or op.type in PLACEHOLDERS
        or op.name in state.assets
    ]
    after = {*graph._downstream(varying)} if varying else ()
    return {name: edge for name, edge in found.items() if edge.op not in after}


def _sources_of_values(graph: ModelGraph, computed: Container[str]) -> dict[str, str]:
    """For each variable, the node of the same storage whose value is known."""
    weights = _contents.weights(graph)
    storages = {x: storage(graph.operation(x)) for x in _contents.variable_names(graph)}
    known = {
        key: name
        for name, key in storages.items()
        if name in weights or name in computed
    }
    if unknown := [name for name, key in storages.items() if key not in known]:
        raise ValueError(
            f"freeze: the variables {brief(unknown)} have no stored weight and no "
            f"constant initial value. {_NO_VALUE}."
        )
    return {name: known[key] for name, key in storages.items()}


def _dtype(variable: Operation) -> type[DType]:
    dtype = Declared.by(variable).dtype
    if dtype is None or dtype._kind == "opaque":
        raise ValueError(
            f"freeze: no constant can hold the variable '{variable.name}'."
        )
    return dtype


def _without_filling(
    graph: ModelGraph, variables: Collection[str], values: Iterable[Edge]
) -> set[Operation]:
    """All nodes but those that only the saver and the variables' initializers need."""
    state = graph._state
    if state.opaque_keys and graph._saver_nodes():
        raise ValueError(
            "freeze: the model has state that only its own saver can restore, and no "
            "constant can hold. Prune it away first."
        )
    initializers = {state.initializers.get(name) for name in variables}
    filling = graph._nodes_named(step for step in state.steps if step in initializers)
    doomed = {*upstream([*filling, *graph._saver_nodes()])}
    names = [
        *variables,
        *state.tables,
        *state.assets,
        *state.outputs,
        *({*state.steps} - initializers),
    ]
    roots = [op for op in graph.operations if op not in doomed]
    roots += [op for key in state.signatures for op in graph._signature_nodes(key)]
    roots += [*graph._nodes_named(names), *(edge.op for edge in values)]
    return {*upstream(roots)} if doomed else {*roots}


def _drop_initializer(draft: ModelGraph, variable: str) -> None:
    state = draft._state
    # An initializer that is left is a part of a loaded init op, or is waited for.
    if op := draft._operations.get(state.initializers.get(variable, "")):
        if op.name in state.steps:
            state.steps.remove(op.name)
        else:
            draft._change_op(op, "NoOp", ())
    state.forget(variable)


def _refuse_writes(
    draft: ModelGraph,
    held: Mapping[Operation, frozenset[VariableId]],
    values: Mapping[Edge, Value],
) -> None:
    """Raises `ValueError` if the start-up, a signature or an output would be lost."""

    def written(operations: Iterable[Operation]) -> list[VariableId]:
        needed = upstream(operations) if held else ()
        return sorted({name for op in needed for name in held.get(op, ())})

    state = draft._state
    # The position of an iterator goes with its dataset, if that cannot stay.
    if names := written(draft._nodes_named(state.init_ops)):
        raise ValueError(
            f"freeze: the model writes the variables {names} when it starts. {_NO_VALUE}."
        )
    handles = {edge.name: x for edge, x in values.items() if not x.is_ref}
    for key, signature in state.signatures.items():
        names = written(draft._signature_nodes(key))
        returned = (handles.get(with_position(x)) for x in tensor_names(signature))
        names += [name for value in returned if value for name in value.variables]
        if names:
            raise ValueError(
                f"freeze: the signature {key!r} writes the variables {names}, or hands "
                "them to an op that needs more than their values. Keep only the other "
                f"signatures, with `prune(signatures=...)`. {_FIX_THE_INPUT}."
            )
    for output in draft._nodes_named(state.outputs):
        if names := written([output]):
            raise ValueError(
                f"freeze: the output '{output.name}' writes the variables {names}, or "
                f"hands them to an op that needs more than their values. {_FIX_THE_INPUT}."
            )


_FIX_THE_INPUT = (
    "If only one branch does so, fix the input that chooses it: with `replace` and "
    "`inline`, or with the command's `--set NAME=VALUE`"
)


def _dereference_signatures(draft: ModelGraph, variables: Container[str]) -> None:
    """An output that was a variable's reference is now of the plain dtype."""
    draft._state.redirect({}, {})  # The signatures are now the draft's own.
    for signature in draft._state.signatures.values():
        for info in signature.outputs.values():
            if node_of(info.name) in variables:
                info.dtype = draft.operand(node_of(info.name)).dtype.enum

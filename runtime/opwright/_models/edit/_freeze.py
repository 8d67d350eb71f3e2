"""Puts constants in the place of a model's variables."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from opwright._calls import _builtin_ops
from opwright._calls._results import make_outputs
from opwright._core._operation import Operation
from opwright._core._scope import Scope
from opwright._formats import node_of
from opwright._models import _contents
from opwright._models._loading import find_initializers
from opwright._models._startup import needed_by
from opwright._models.edit._draft import (
    downstream,
    draft_of,
    finish,
    may_write,
    put,
)
from opwright._models.edit._prune import nodes_of, saver_nodes
from opwright._models.edit._values import Body, Library, Origin, Value
from opwright._schema import DType, Tensor, brief
from opwright._schema._binding import Binding
from opwright.graph._graph import Graph
from opwright.graph._model import tensor_names
from opwright_proto.node_def_pb2 import NodeDef

_NO_VALUE = (
    "Prune them away first. Or train or initialize them in a Session, export with "
    "`values=session.values()`, and freeze that"
)


def freeze(graph: Graph) -> Graph:
    graph = _with_constants_of_init_ops(graph)
    weights, holders = _contents.weights(graph), _holders(graph)
    dtypes = {name: _dtype(graph, name) for name in holders}
    draft = draft_of(graph, _without_filling(graph, holders))
    model = draft._model
    for name in holders:
        # An initializer that is left is a part of a loaded init op, or is waited for.
        if initializer := draft._operations.get(model.initializers.get(name, "")):
            waits = [x for x in _contents.node_def(initializer).input if x[:1] == "^"]
            if initializer.name not in model.steps:
                put(draft, NodeDef(name=initializer.name, op="NoOp", input=waits))
            else:
                model.steps.remove(initializer.name)
        model.forget(name)

    values = {
        (name, 0): Value(
            dtype.enum, frozenset([name]), graph.operation(name).type != "VarHandleOp"
        )
        for name, dtype in dtypes.items()
    }
    body = Body(
        {op.name: _contents.node_def(op) for op in draft.operations},
        values,
        Library(draft),
        lambda name, position: may_write(graph.operation(name), position),
    )
    changed = body.rewrite()
    _refuse_writes(draft, body)
    lost = downstream(draft, body.held)
    for node in changed:
        put(draft, node)
    for op in lost:
        del draft._operations[op.name]
    for node in changed:  # Those that were made for a node that is lost go with it.
        if not all(node_of(name) in draft._operations for name in node.input):
            draft._operations.pop(node.name, None)
    for name, holder in holders.items():
        _put_constant(draft, name, Tensor.of_array(weights[holder], dtypes[name]))
    _dereference_signatures(draft, holders)
    return finish(draft)


def _with_constants_of_init_ops(graph: Graph) -> Graph:
    """An init op runs after the restore, so a constant that it assigns is the value."""
    stored = graph._model.weights.keys()
    if not stored or not graph._model.steps:
        return graph
    copy = draft_of(graph, {*graph.operations})
    find_initializers(copy, {*stored})
    for name in stored:
        if _contents.initial_constant(copy, name) is None:
            copy._model.initializers.pop(name, None)
    return copy


def _holders(graph: Graph) -> dict[str, str]:
    """For each variable, the node of the same storage whose value is known."""
    weights = _contents.weights(graph)
    storages = {
        name: _contents.storage(graph.operation(name))
        for name in _contents.variable_names(graph)
    }
    known = {storage: name for name, storage in storages.items() if name in weights}
    if unknown := [name for name, storage in storages.items() if storage not in known]:
        raise ValueError(
            f"freeze: the variables {brief(unknown)} have no stored weight and no "
            f"constant initial value. {_NO_VALUE}."
        )
    return {name: known[storage] for name, storage in storages.items()}


def _dtype(graph: Graph, name: str) -> type[DType]:
    dtype = _contents.declared(graph, name).dtype
    if dtype is None or dtype._kind == "opaque":
        raise ValueError(f"freeze: no constant can hold the variable '{name}'.")
    return dtype


def _without_filling(graph: Graph, variables: Collection[str]) -> set[Operation]:
    """All nodes but those that only the saver and the variables' initializers need."""
    model = graph._model
    if model.source and model.source.has_opaque_state and saver_nodes(graph):
        raise ValueError(
            "freeze: the model has state that only its own saver can restore, and no "
            "constant can hold. Prune it away first."
        )
    initializers = {model.initializers.get(name) for name in variables}
    filling = [graph.operation(step) for step in model.steps if step in initializers]
    doomed = {*needed_by([*filling, *saver_nodes(graph)])}
    names = [*variables, *model.tables, *model.assets, *({*model.steps} - initializers)]
    roots = [op for op in graph.operations if op not in doomed]
    roots += [op for key in model.signatures for op in nodes_of(graph, key)]
    return {*needed_by([*roots, *map(graph.operation, names)])}


def _refuse_writes(draft: Graph, body: Body) -> None:
    def written(operations: Iterable[Operation]) -> list[Origin]:
        held = (body.held.get(op.name, ()) for op in needed_by(operations))
        return sorted({name for names in held for name in names})

    model = draft._model
    if names := written(map(draft.operation, model.steps)):
        raise ValueError(
            f"freeze: the model writes the variables {names} when it starts. {_NO_VALUE}."
        )
    for key, signature in model.signatures.items():
        returned = filter(None, map(body.value, tensor_names(signature)))
        names = written(nodes_of(draft, key))
        names += [name for x in returned if not x.is_ref for name in x.origins]
        if names:
            raise ValueError(
                f"freeze: the signature {key!r} writes the variables {names}, or hands "
                "them to an op that needs more than their values. Keep only the other "
                "signatures, with `prune(signatures=...)`."
            )


def _put_constant(draft: Graph, name: str, value: Tensor) -> None:
    op = Operation()
    attrs = {"value": value, "dtype": value.dtype}
    op._binding = Binding(_builtin_ops.get("Const")._spec, attrs)
    op._scope, op._name, op._inputs = Scope(draft), name, ()
    op._scope._device = _contents.node_def(draft.operation(name)).device
    make_outputs(op, [None])
    draft._operations[name] = op


def _dereference_signatures(draft: Graph, variables: Mapping[str, str]) -> None:
    """An output that was a variable's reference is now of the plain dtype."""
    for key, signature in draft._model.signatures.items():
        copy = draft._model.signatures[key] = type(signature)()
        copy.CopyFrom(signature)
        for info in copy.outputs.values():
            if node_of(info.name) in variables:
                info.dtype = draft.operand(info.name).dtype.enum

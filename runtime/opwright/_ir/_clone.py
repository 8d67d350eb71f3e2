"""The one copier of nodes."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from opwright._formats import DeviceName
from opwright._ir._body import FunctionBody
from opwright._ir._edge import Edge
from opwright._ir._function import Function, functions_called_by
from opwright._ir._graph import BaseGraph
from opwright._ir._library import Library
from opwright._ir._operation import Operation
from opwright._ir._scope import Scope

_COLOCATION = b"loc:@"
_NOTHING: Mapping[Any, Any] = MappingProxyType({})


def clone(
    operations: Sequence[Operation],
    scope: Scope,
    values: Mapping[Edge, Edge] = _NOTHING,
    waits: Mapping[Operation, Sequence[Operation]] = _NOTHING,
    *,
    keeps_names: bool = False,
) -> dict[Operation, Operation]:
    """Adds a copy of each node to the scope's graph, and returns the copies by original.

    A copy reads the copies of its original's sources. A source that is not copied is read
    itself, unless `values` or `waits` give another.

    Args:
        operations: Nodes of one graph, in any order.
        scope: Gives the copies their prefix, and the parts of a device that they lack.
        values: For some tensors, what the copies read in their place.
        waits: For some nodes, what the copies wait for in their place.
        keeps_names: Says that the graph is empty, and is to be like the original's. A
            loaded node is then still written as it was read.
    """
    graph = scope._environment
    assert isinstance(graph, BaseGraph)
    if not operations:
        return {}
    source = operations[0]._graph
    if not keeps_names and source._library is not graph._library:
        graph._library.add_packages_of(source._library)
        graph._loaded_bytes += source._loaded_bytes
        for function in functions_called_by(operations):
            graph._library.add(function)

    copies, scopes = {}, dict[Scope, Scope]()
    for op in operations:
        if (placed := scopes.get(op._scope)) is None:
            device = _merged(scope._device, op.device)
            placed = scopes[op._scope] = graph._scope_on(
                device, op._scope._model_prefix
            )
        copies[op] = op._copy(placed)
    # Connected before they are added, since other threads may write the graph meanwhile.
    for op, copy in copies.items():
        copy._is_as_read = keeps_names and op._is_as_read
        if copy._is_as_read and op._edges is None and not (values or waits):
            continue  # It finds its sources by name, when it is first asked.
        edges, controls = op._input_edges(), op.control_inputs
        copy._edges = [
            values.get(x) or Edge(copies.get(x.op, x.op), x.position, x.spelling)
            for x in edges
        ]
        copy._controls = controls and tuple(
            {y: None for x in controls for y in waits.get(x, [copies.get(x, x)])}
        )
        if copy._is_as_read and (values or waits):
            is_same = not any(x in values for x in edges)
            copy._is_as_read = is_same and not any(x in waits for x in controls)
    for op, copy in copies.items():
        graph._add(copy, scope._prefix + op.name)
    graph._adopt_copies(copies.values())
    if not keeps_names or len(copies) < len(source._operations):
        _rename_colocations(source, graph, copies)
    return copies


def copy_graph(
    source: BaseGraph,
    target: BaseGraph,
    operations: Container[Operation] | None = None,
    values: Mapping[Edge, Edge] = _NOTHING,
    waits: Mapping[Operation, Sequence[Operation]] = _NOTHING,
) -> dict[Operation, Operation]:
    """Makes an empty graph like another, with these of its nodes or with all."""
    kept = [op for op in source.operations if operations is None or op in operations]
    target._header.CopyFrom(source._header)
    target._library = source._library.copy()
    target._loaded_bytes, target._is_strict = source._loaded_bytes, source._is_strict
    return clone(kept, Scope(target), values, waits, keeps_names=True)


def copy_body(function: Function) -> FunctionBody:
    """A copy of a function's body, to edit."""
    source, body = function._body, FunctionBody(Library())
    copies = copy_graph(source, body)
    body._library = Library(source._library)
    body.inputs = [copies[op] for op in source.inputs]
    body.outputs = [edge._replace(op=copies[edge.op]) for edge in source.outputs]
    body.effects = [copies[op] for op in source.effects]
    return body


def clone_body(
    function: Function,
    scope: Scope,
    arguments: Sequence[Edge],
    operations: Sequence[Operation] | None = None,
) -> tuple[list[Edge], dict[Operation, Operation]]:
    """Copies a function's nodes so that they read the arguments.

    Args:
        operations: Which nodes of the body. By default those that a call would run.

    Returns:
        The function's results, and the copies by original.
    """
    body = function._body
    values = dict(zip(map(Edge, body.inputs), arguments, strict=True))
    waits = {parameter.op: [argument.op] for parameter, argument in values.items()}
    copies = clone(
        body.steps if operations is None else operations, scope, values, waits
    )
    results = [values.get(x) or x._replace(op=copies[x.op]) for x in body.outputs]
    return results, copies


def _merged(outer: str, inner: str) -> str:
    if not outer or not inner:
        return inner or outer
    own = DeviceName.parse(inner)
    whole = DeviceName.parse(outer).host.merged(own)
    if own.type is None:
        whole = DeviceName.parse(outer).merged(own)
    return inner if whole == own else str(whole)


def _rename_colocations(
    source: BaseGraph, graph: BaseGraph, copies: Mapping[Operation, Operation]
) -> None:
    """Colocates each copy with the copies of its original's partners, and no others."""
    for op, copy in copies.items():
        if not (places := op._attr("_class", "list(string)")):
            continue
        names = [x.removeprefix(_COLOCATION).decode(errors="replace") for x in places]
        partners = filter(None, map(source._operations.get, names))
        kept = [copies.get(x, x) for x in partners if x in copies or source is graph]
        new = [_COLOCATION + partner.name.encode() for partner in kept]
        if new != [*places]:
            graph._change_attrs(copy, {"_class": new or None})

"""Makes the nodes and the functions of a `GraphDef` into a graph."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from google.protobuf.unknown_fields import UnknownFieldSet

from opwright._ir import _serde
from opwright._ir._body import FunctionBody
from opwright._ir._collector import collector_paused
from opwright._ir._function import Function
from opwright._ir._graph import BaseGraph
from opwright._ir._library import Library
from opwright._ir._operation import Operation
from opwright._schema._errors import Misfit
from opwright_proto.graph_pb2 import GraphDef


@collector_paused()
def load_graph(graph: BaseGraph, graph_def: GraphDef, size: int = 0) -> None:
    """Fills an empty graph. It shares the message's nodes, which must not change.

    Args:
        size: At least as many bytes as the message takes.

    Raises:
        ValueError: If two nodes have one name. The first of them is loaded even then.
    """
    graph._loaded_bytes = size
    graph._header = _header_of(graph_def)
    for definition in graph_def.library.function:
        graph._library.add_alone(load_function(definition, graph._library))
    _load_nodes(graph, graph_def.node)


def _header_of(graph_def: GraphDef) -> GraphDef:
    """A copy of all but the nodes and the functions, with any fields that we do not know."""
    header = GraphDef()
    _copy_without(graph_def, header, "node", "library")
    if graph_def.HasField("library"):
        _copy_without(graph_def.library, header.library, "function")
    return header


def _copy_without(source: Any, target: Any, *omitted: str) -> None:
    if len(UnknownFieldSet(source)):
        # Only a whole copy has these, and only parsing again frees the rest of it.
        whole = type(source)()
        whole.CopyFrom(source)
        for name in omitted:
            whole.ClearField(name)
        target.MergeFromString(whole.SerializeToString())
    else:
        fields = {f.name: x for f, x in source.ListFields() if f.name not in omitted}
        target.MergeFrom(type(source)(**fields))


def load_function(definition: _serde.FunctionProto, library: Library) -> Function:
    """A function whose body is read when it is first looked at."""

    def bound_body() -> FunctionBody:
        body = read_body(definition, library)
        if library.stored_gradients:
            library.stored_gradients.bind(definition.signature.name, body)
        return body

    return Function(definition, bound_body)


def read_body(definition: _serde.FunctionProto, library: Library) -> FunctionBody:
    """Raises `ValueError` if the function returns something that it lacks."""
    body, signature = FunctionBody(library), definition.signature
    try:
        _load_nodes(body, _serde.read_parameters(definition))
        body.inputs = [*body.operations]
        _load_nodes(body, definition.node_def)
        for arg in signature.output_arg:
            body.outputs += _serde.read_reference(
                body, definition.ret.get(arg.name, "")
            )
        body.effects = [*map(body.operation, sorted(definition.control_ret.values()))]
    except (KeyError, Misfit, ValueError) as error:
        problem = str(error.args[0]).rstrip(".")
        raise ValueError(f"Function {signature.name}: {problem}.") from None
    return body


def _load_nodes(graph: BaseGraph, nodes: Iterable[_serde.NodeProto]) -> None:
    add, unplaced, repeated = graph._operations.setdefault, graph._scope_on(""), []
    for node in nodes:
        scope = graph._scope_on(device) if (device := node.device) else unplaced
        op = Operation(scope, name := node.name, None, node)
        if add(name, op) is not op:
            repeated.append(name)
    if repeated:
        raise ValueError(f"The graph has two nodes named {repeated[0]!r}.")

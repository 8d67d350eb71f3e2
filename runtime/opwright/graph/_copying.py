"""Applies nodes again: one, the body of a function, or a part of a graph."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from opwright._calls._apply import apply
from opwright._calls._results import FlatOutputs
from opwright._core._function import Function
from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright._core._scope import Scope
from opwright._schema._binding import Binding
from opwright.graph._body import LoadedFunction
from opwright.graph._graph import Graph
from opwright.graph._nodes import LoadedOperation, as_read, without_attrs, write_nodes
from opwright_proto.attr_value_pb2 import NameAttrList
from opwright_proto.node_def_pb2 import NodeDef

_GraphT = TypeVar("_GraphT", bound=Graph)


def with_functions(op: Operation) -> Binding:
    """Its binding, with each function that a `func` attr only names in place of that."""
    binding, find = op._binding, op._scope._environment._function

    def found(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(found, value))
        is_name = isinstance(value, NameAttrList) and not value.attr
        return (is_name and find(value.name)) or value

    if "func" not in binding.spec.attr_kinds:
        return binding
    names = [name for name, attr in binding.spec.attrs.items() if attr.kind == "func"]
    return binding.changed(**{name: found(binding.attrs[name]) for name in names})


def copy_node(
    op: Operation,
    scope: Scope,
    inputs: Sequence[Operand[Any]],
    controls: Iterable[Operation] = (),
    binding: Binding | None = None,
    *,
    checks: bool = False,
) -> FlatOutputs:
    """Applies a node's op, under its name and on its device, in any environment."""
    if op.device:
        scope = scope._replace(_device=op.device)
    if controls := tuple(controls):
        scope = scope.with_control_dependencies(controls)
    target = scope._environment
    if isinstance(target, Graph):
        for function in op._functions() if binding is None else ():
            target._add_functions(function)
    binding = binding or with_functions(op)
    copy = apply(FlatOutputs, binding, scope, inputs, op.name, checks=checks)
    if isinstance(target, Graph):
        copy.op._origin = op._origin
        # These speak of its old neighbours and inputs.
        copy.op._extra = op._extra and without_attrs(
            op._extra, "_class", "_output_shapes"
        )
    return copy


def inline(
    function: Function, scope: Scope, arguments: Sequence[Operand[Any]]
) -> list[Operand[Any]]:
    """Applies the nodes of a function's body to these operands, and gives its results."""
    body, scope = function._body, scope._replace(_name=None)
    pairs = [*zip(body.parameters, arguments, strict=True)]
    outputs: dict[Operation, Sequence[Operand[Any]]] = {p.op: [x] for p, x in pairs}
    copies = {parameter.op: argument.op for parameter, argument in pairs}
    for op in body.steps:
        inputs = [outputs[x.op][x._index] for x in op._inputs or ()]
        copy = copy_node(op, scope, inputs, [copies[c] for c in op.control_inputs])
        outputs[op], copies[op] = copy, copy.op
    return [outputs[result.op][result._index] for result in body.results]


def copy_graph(graph: _GraphT, operations: Sequence[Operation]) -> _GraphT:
    """A new graph with these nodes, which find their inputs in it by name."""
    copy = type(graph)(strict=graph._is_strict)
    copy._header.CopyFrom(graph._header)
    copy._packages, copy._loaded_bytes = graph._packages, graph._loaded_bytes
    copy._functions, copy._specs = dict(graph._functions), dict(graph._specs)
    traced = [f for f in graph._functions.values() if not isinstance(f, LoadedFunction)]
    for op in (*operations, *(op for f in traced for op in f._body.operations)):
        if as_read(op) is None:
            copy._specs[op.type] = op._binding.spec
    for op in operations:
        node = as_read(op) or _written(op)
        twin = copy._operations[op.name] = LoadedOperation(node, copy)
        if as_read(op) is None:
            twin._binding = op._binding
        twin._take_history(op)
    copy._model = graph._model.kept(copy._operations)
    return copy


def _written(op: Operation) -> NodeDef:
    node = NodeDef()
    write_nodes([op], lambda: node)
    return node

"""Reads and writes `NodeDef` and `FunctionDef`. No other code knows how they spell edges.

A loaded node keeps its message, which copies of the node share and nothing changes. Each
part of it is read when it is first needed. So a graph with cycles, or with ops that no
package has, loads and is written whole.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias, cast

from opwright._formats import Reference
from opwright._ir import _size
from opwright._ir._edge import UNKNOWN_POSITION, Edge
from opwright._schema import _attr_values
from opwright._schema._attr_values import kind_of, write_undeclared
from opwright._schema._binding import Binding, WithSharedName, keep
from opwright._schema._errors import Misfit
from opwright._schema._spec import OpSpec
from opwright_proto.attr_value_pb2 import AttrValue, NameAttrList
from opwright_proto.function_pb2 import FunctionDef
from opwright_proto.node_def_pb2 import NodeDef
from opwright_proto.op_def_pb2 import OpDef

if TYPE_CHECKING:
    from opwright._ir._body import FunctionBody
    from opwright._ir._graph import BaseGraph
    from opwright._ir._operation import Operation

NodeProto: TypeAlias = NodeDef
FunctionProto: TypeAlias = FunctionDef
# Attrs by name. A list is a list attr, a tuple is a shape, and None removes the attr.
Attrs: TypeAlias = Mapping[str, object]

# A template would be one more copy of a large constant.
_MOST_BYTES_IN_A_TEMPLATE = 4096
_new_tuple = tuple.__new__


def read_edges(op: Operation, node: NodeDef) -> tuple[list[Edge], list[Operation]]:
    """The tensors that a loaded node reads, and the nodes that it waits for."""
    graph, edges, controls = op._graph, [], []
    find = graph._operations.get
    for text in node.input:
        if (source := find(text)) is not None:
            edges.append(_new_tuple(Edge, (source, 0, "")))
        elif text[:1] == "^" and (source := find(text[1:])) is not None:
            controls.append(source)
        else:
            try:
                edges += read_reference(graph, text)
            except Misfit as misfit:
                raise op._error(misfit) from None
    return edges, controls


def read_reference(graph: BaseGraph, text: str) -> list[Edge]:
    """The tensors that a text such as "x:1" or "x:values" names, or a `Misfit`."""
    # Most edges of a function are a node's first tensor.
    name, _, rest = text.partition(":")
    op = graph._operations.get(name)
    spec = op._find_spec() if op and rest.endswith(":0") else None
    if op and spec and spec.outputs and spec.outputs[0].name == rest[:-2]:
        return [Edge(op)]
    try:
        name, position, output, _ = Reference.parse(text)
    except ValueError:
        raise Misfit(f"it reads {text!r}, which names no tensor") from None
    if (op := graph._operations.get(name)) is None:
        raise Misfit(f"it reads {text!r}, but there is no such node")
    spelling = text[len(name) + 1 :]
    if output is None:
        is_list = op.type == "Placeholder" and op._attr("dtype", "type") is None
        return [Edge(op, position or 0, spelling if is_list else "")]
    try:
        sizes = op._binding.output_sizes
    except ValueError:
        is_only = len(op._attr("_output_shapes", "list(shape)", ())) == 1
        return [Edge(op, 0 if is_only else UNKNOWN_POSITION, spelling)]
    start = 0
    for arg, size in zip(op._binding.spec.outputs, sizes, strict=True):
        count = 1 if size is None else size
        if arg.name == output and (position is None or position < count):
            positions = range(count) if position is None else [position]
            return [Edge(op, start + each) for each in positions]
        start += count
    raise Misfit(f"it reads {text!r}, but '{name}' has no such output")


def read_binding(op: Operation, node: NodeDef, spec: OpSpec) -> Binding:
    """The checked value of each attr that the op declares, or a `Misfit`."""
    values = node.attr
    if spec.has_heavy_attrs:
        return _decode(op, values, spec)
    # Equal nodes are decoded once, and then share what their shape rule remembers.
    key = NodeDef, *[x in values and values[x].SerializeToString() for x in spec.attrs]
    return spec.bindings.get(key) or keep(spec.bindings, key, _decode(op, values, spec))


def _decode(op: Operation, values: Mapping[str, AttrValue], spec: OpSpec) -> Binding:
    attrs = {}
    for declared in spec.op_def.attr:
        name = declared.name
        if name not in values and not declared.HasField("default_value"):
            raise Misfit(f"it lacks the attr '{name}'")
        # The OpDef's own default, since one that an ApiDef changed is for new nodes only.
        value = values.get(name, declared.default_value)
        attrs[name] = _read_value(op, name, declared.type, value)
    return Binding(spec, attrs)


def read_attr(op: Operation, name: str, attr_type: str, default: Any) -> Any:
    """The checked value of an attr that is in the node's message or its annotations."""
    if op._proto is not None:
        values = op._proto.attr
    elif name.encode() in op._annotations:
        values = NodeDef.FromString(op._annotations).attr
    else:
        return default
    try:
        return (
            _read_value(op, name, attr_type, values[name])
            if name in values
            else default
        )
    except Misfit as misfit:
        raise op._error(misfit) from None


def _read_value(op: Operation, name: str, attr_type: str, proto: AttrValue) -> Any:
    if proto.placeholder:
        raise Misfit(f"its attr '{name}' is left to its function's caller")
    kind, is_list = kind_of(attr_type)
    value = _attr_values.read(kind, is_list, proto)
    if kind != "func":
        return value
    resolve = op._graph._library.resolve
    return tuple(map(resolve, value)) if is_list else resolve(value)


def called_names(op: Operation) -> list[str]:
    """The names of the functions in a node's message, or else in its annotations."""
    if op._proto is None:
        node = NodeDef.FromString(op._annotations) if op._annotations else None
    else:
        node = op._proto
    return [] if node is None else [callee.name for callee in _callees(node)]


def _callees(node: NodeDef) -> list[NameAttrList]:
    callees: list[NameAttrList] = []
    maps = [node.attr]
    for values in maps:
        for name in values:
            value = values[name]
            kind = value.WhichOneof("value")
            found = (
                [value.func]
                if kind == "func"
                else value.list.func if kind == "list" else ()
            )
            for callee in found:
                callees.append(callee)
                maps.append(callee.attr)
    return callees


def rename_calls(node: NodeDef, names: Mapping[str, str]) -> None:
    """Changes a message in place, so that it calls functions by their new names."""
    node.op = names.get(node.op, node.op)
    for callee in _callees(node):
        callee.name = names.get(callee.name, callee.name)


def without_edges(op: Operation) -> NodeDef:
    """A new message with the node's op and all its attrs."""
    node = NodeDef()
    if op._proto is None:
        write_binding(op._binding, node)
        node.MergeFromString(op._annotations)
    else:
        node.CopyFrom(op._proto)
        node.ClearField("input")
    return node


def set_attrs(node: NodeDef, attrs: Attrs) -> NodeDef:
    """Changes a message in place, and returns it."""
    for name in [name for name in node.attr if name in attrs]:
        del node.attr[name]
    if new := {name: value for name, value in attrs.items() if value is not None}:
        write_undeclared("attrs", new, node.attr)
    if any(not name.startswith("_") for name in new):
        node.ClearField("experimental_type")  # It repeats the dtypes of the outputs.
    return node


def undeclared(op: Operation, changes: Attrs) -> bytes:
    """A serialized message with the node's undeclared attrs, after these changes."""
    node = NodeDef.FromString(op._annotations)
    if op._proto is not None:
        values = op._proto.attr
        for name in [x for x in values if x.startswith("_") and x not in changes]:
            node.attr[name].CopyFrom(values[name])
    return set_attrs(node, changes).SerializeToString(deterministic=True)


def write_binding(binding: Binding, node: NodeDef) -> None:
    """Sets the op and the attrs of a message."""
    if template := binding.prepared.get(NodeDef):
        node.MergeFromString(template)
    elif isinstance(binding, WithSharedName):
        write_binding(binding.original, node)
        node.attr["shared_name"].s = binding.attrs["shared_name"]
    else:
        node.op = binding.spec.name
        binding.write_attrs(node.attr)
        if binding.size <= _MOST_BYTES_IN_A_TEMPLATE:
            shared = NodeDef(op=node.op, attr=node.attr)
            binding.prepared[NodeDef] = shared.SerializeToString()


def write_nodes(
    operations: Iterable[Operation],
    add_node: Callable[[], NodeDef],
    spell: Callable[[Edge], str] | None = None,
    name_of: Callable[[Operation], str] | None = None,
) -> None:
    """Writes a message for each node. One that nothing has changed is written as read.

    Args:
        spell: Gives the text of an input, if that is not as in a graph.
        name_of: Gives each node another name than its own.
    """
    if name_of:

        def spell(edge: Edge) -> str:
            return _spell_in_graph(edge, name_of(edge.op))

    for op in operations:
        node = add_node()
        if op._proto is None:
            # Nearly every built node has a template, and the call would show in the time.
            if template := op._binding.prepared.get(NodeDef):
                node.MergeFromString(template)
            else:
                write_binding(op._binding, node)
            if op._annotations:
                node.MergeFromString(op._annotations)
        else:
            node.CopyFrom(op._proto)
            if op._is_as_read and not spell:
                continue
            node.ClearField("input")
            node.ClearField("device")
        # A graph has settled every `_name`, and the property costs a call.
        node.name = name_of(op) if name_of else op._name or ""
        if spell or op._edges is not None:
            node.input.extend(map(spell or _spell_in_graph, op._input_edges()))
        else:
            add_input = node.input.append
            for x in op._inputs or ():
                add_input(x.name if x._index else x.op._name or "")
        scope = op._scope
        if op._controls or scope._control_inputs:
            for control in op.control_inputs:
                node.input.append(f"^{name_of(control) if name_of else control.name}")
        if scope._device:
            node.device = scope._device


def _spell_in_graph(edge: Edge, name: str | None = None) -> str:
    """The text of an input of a graph's node. `name` replaces that of the source."""
    name = name or edge.op._name or ""
    return f"{name}:{edge.position}" if edge.position else name


def read_parameters(definition: FunctionDef) -> Iterator[NodeDef]:
    """A placeholder's message for each input of a function, with that input's attrs."""
    for index, arg in enumerate(definition.signature.input_arg):
        node = NodeDef(name=arg.name, op="Placeholder")
        if index in definition.arg_attr:
            node.attr.MergeFrom(definition.arg_attr[index].attr)
        if arg.type and not arg.number_attr:
            node.attr["dtype"].type = arg.type
        yield node


def write_function(body: FunctionBody, outline: FunctionDef) -> FunctionDef:
    """A new definition, with a body's nodes and the rest from `outline`.

    The outline has an arg for each of the body's inputs and outputs.
    """
    inputs = {*body.inputs}

    def spell(edge: Edge) -> str:
        if edge.spelling:
            return f"{edge.op.name}:{edge.spelling}"
        return edge.op.name if edge.op in inputs else _spell_in_function(edge)

    definition = FunctionDef()
    definition.CopyFrom(outline)
    definition.ClearField("arg_attr")
    for index, op in enumerate(body.inputs):
        has_any = op._proto is not None or op._annotations
        if has_any and (attrs := NodeDef.FromString(undeclared(op, {})).attr):
            definition.arg_attr[index].attr.MergeFrom(attrs)
    for arg, edge in zip(definition.signature.output_arg, body.outputs, strict=True):
        definition.ret[arg.name] = spell(edge)
    nodes = [op for op in body.operations if op not in inputs]
    _size.check_nodes(nodes)
    write_nodes(nodes, definition.node_def.add, spell)
    return definition


def _spell_in_function(edge: Edge) -> str:
    op, spec = edge.op, edge.op._find_spec()
    if spec and len(spec.outputs) == 1:
        return f"{op.name}:{spec.outputs[0].name}:{edge.position}"
    arg, position = op._binding.output_at(edge.operand._index)
    return f"{op.name}:{arg.name}:{position}"


def new_outline(body: FunctionBody) -> FunctionDef:
    """A definition with no name and no nodes, whose signature fits a traced body."""
    outline = FunctionDef()
    signature = outline.signature
    for op in body.inputs:
        signature.input_arg.add(name=op.name, type=op.outputs[0].dtype.enum)
    for index, edge in enumerate(body.outputs):
        signature.output_arg.add(name=f"output_{index}", type=edge.operand.dtype.enum)
    for effect in body.effects:
        signature.is_stateful = True
        signature.control_output.append("effects")
        outline.control_ret["effects"] = effect.name
    return outline


def changed_outline(
    original: FunctionDef,
    body: FunctionBody,
    name: str,
    dtypes: Mapping[Edge, int],
    without: Iterable[str],
) -> FunctionDef:
    """The outline of a function whose body was edited.

    Args:
        dtypes: The new `DataType` of each input or output that has one.
        without: The attrs of the function that no longer hold.
    """
    outline = FunctionDef()
    outline.CopyFrom(original)
    outline.ClearField("node_def")
    signature = outline.signature
    signature.name = name
    args = [*signature.input_arg, *signature.output_arg]
    if len(body.outputs) != len(signature.output_arg):
        raise ValueError(f"The function {name} returns a list, and cannot be edited.")
    for index, edge in enumerate([*map(Edge, body.inputs), *body.outputs]):
        if edge in dtypes:
            args[index].CopyFrom(OpDef.ArgDef(name=args[index].name))
            args[index].type = cast(Any, dtypes[edge])
            outline.resource_arg_unique_id.pop(index, None)
    for key, node in original.control_ret.items():
        if node not in body._operations:
            del outline.control_ret[key]
    signature.control_output[:] = [
        key for key in signature.control_output if key in outline.control_ret
    ]
    for stale in without:
        outline.attr.pop(stale, None)
    return outline

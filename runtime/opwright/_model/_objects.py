"""What a TensorFlow 2 model's Python objects add to its graph: functions and gradients."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from opwright._formats import Objects, node_of
from opwright._ir._body import FunctionBody
from opwright._ir._function import Function, TracedFor
from opwright._ir._graph import BaseGraph
from opwright._ir._loading import read_body
from opwright._ir._nesting import FLAT, Nest
from opwright._ir._op_kinds import ASSIGNMENTS, CALL, CONTROL_FLOW
from opwright._ir._operand import Operand
from opwright._ir._stored_gradients import Capture, StoredGradient, StoredGradients
from opwright._schema import _shapes
from opwright._schema._dtypes import BY_ENUM, DType
from opwright._schema._shapes import UNKNOWN_RANK, Shape
from opwright_proto.attr_value_pb2 import AttrValue
from opwright_proto.meta_graph_pb2 import MetaGraphDef
from opwright_proto.object_graph_pb2 import FunctionSpec, SavedConcreteFunction
from opwright_proto.struct_pb2 import StructuredValue


@dataclass(frozen=True)
class SavedFunction:
    """One traced signature of a function that a model has as an attribute.

    Attributes:
        function: As the library has it, with its captures as its last parameters.
        captures: The name of the tensor for each capture. It is "" if the graph has none.
    """

    path: str
    function: Function
    captures: tuple[str, ...]
    described: SavedConcreteFunction = field(repr=False)
    spec: FunctionSpec = field(repr=False)

    def bound(self, captures: tuple[Operand[Any], ...]) -> Function:
        """The function that users call, given the operands of its captures."""
        stored = self.function
        leaves = _count_tensors(self.described.output_signature)
        is_plain = leaves == len(stored._definition.signature.output_arg)
        nesting = _nesting_of(self.described.output_signature) if is_plain else FLAT
        shapes = [shape for _, _, shape in self.parameters()]
        return Function(
            stored._definition,
            lambda: stored._body,
            captures,
            nesting,
            TracedFor(self.text(), shapes),
        )

    def parameters(self) -> list[tuple[str, type[DType] | None, Shape]]:
        """The name, dtype and shape of each tensor that a caller passes."""
        definition, found = self.function._definition, []
        args = definition.signature.input_arg
        noted = definition.attr.get("_input_shapes", AttrValue()).list.shape
        for index, arg in enumerate(args[: len(args) - len(self.captures)]):
            attrs = (
                definition.arg_attr[index].attr if index in definition.arg_attr else {}
            )
            name = attrs.get("_user_specified_name", AttrValue()).s.decode(
                errors="replace"
            )
            shapes = (
                attrs.get("_output_shapes", AttrValue()).list.shape or noted[index:]
            )
            # A handle's noted shape is that of its variable, or else a scalar's.
            dtype = BY_ENUM.get(arg.type)
            is_known = shapes and dtype and dtype._kind != "opaque"
            shape = _shapes.read(shapes[0]) if is_known else UNKNOWN_RANK
            found.append((name or arg.name, dtype, shape))
        return found

    def constants(self) -> dict[str, object]:
        """The Python values that it was traced with, such as `training`, by name."""
        both = self.described.canonicalized_input_signature.tuple_value.values
        if len(both) != 2:
            return {}
        pairs = self.spec.fullargspec.named_tuple_value.values
        lists = [x.value.list_value.values for x in pairs if x.key == "args"]
        names = [x.string_value for each in lists for x in each][self.spec.is_method :]
        values = dict(zip(names, _items(both[0]), strict=False))
        values |= sorted(both[1].dict_value.fields.items())
        return {
            name: None if kind == "none_value" else getattr(value, kind)
            for name, value in values.items()
            if (kind := value.WhichOneof("kind") or "") in _CONSTANTS
        }

    def text(self) -> str:
        """Such as "__call__(x: float32[?, 3], training=False)"."""
        parts = [
            f"{name}: {dtype.name if dtype else 'unknown'}[{_sizes(shape)}]"
            for name, dtype, shape in self.parameters()
        ]
        parts += [f"{name}={value!r}" for name, value in self.constants().items()]
        return f"{self.path}({', '.join(parts)})"


_CONSTANTS = (
    "none_value",
    "float64_value",
    "int64_value",
    "string_value",
    "bool_value",
)


def saved_functions(
    graph: BaseGraph, meta_graph: MetaGraphDef, keys: Mapping[str, str]
) -> dict[str, tuple[SavedFunction, ...]]:
    """The model's functions by attribute path.

    Args:
        keys: For each variable or table that has one, a key in the checkpoint.
    """
    objects = Objects(meta_graph.object_graph_def)
    described = meta_graph.object_graph_def.concrete_functions
    tensors = _tensors_of_objects(graph, meta_graph, objects, keys)
    found = {}
    for path, node in objects.functions():
        bare = node.bare_concrete_function
        is_bare = node.HasField("bare_concrete_function")
        names = (
            [bare.concrete_function_name]
            if is_bare
            else node.function.concrete_functions
        )
        spec = (bare if is_bare else node.function).function_spec
        traces = tuple(
            SavedFunction(
                path,
                function,
                tuple(tensors.get(x, "") for x in described[name].bound_inputs),
                described[name],
                spec,
            )
            for name in names
            if name in described and (function := graph._function(name))
        )
        if traces:
            found[path] = traces
    return found


def _tensors_of_objects(
    graph: BaseGraph,
    meta_graph: MetaGraphDef,
    objects: Objects,
    keys: Mapping[str, str],
) -> dict[int, str]:
    """For each object that a function may capture, its tensor in the graph."""
    tensors = {objects.owner_of(key): f"{name}:0" for name, key in keys.items()}
    # An asset's path is fed to a placeholder, and kept in a variable that a node reads.
    writes = {
        edges[1].op.name: edges[0]
        for op in graph.operations
        if op.type in ASSIGNMENTS and len(edges := op._readable_edges()) == 2
    }
    reads = {
        edges[0]: f"{op.name}:0"
        for op in (graph.operations if writes else ())
        if op.type == "ReadVariableOp" and (edges := op._readable_edges())
    }
    assets = [node_of(asset.tensor_info.name) for asset in meta_graph.asset_file_def]
    for position, node in enumerate(meta_graph.object_graph_def.nodes):
        if node.HasField("constant"):
            tensors[position] = f"{node.constant.operation}:0"
        elif node.HasField("asset"):
            for name in assets[node.asset.asset_file_def_index :][:1]:
                tensors[position] = (
                    reads.get(writes[name], "") if name in writes else ""
                )
    tensors |= captured_by_calls(graph, meta_graph)
    return {
        k: name for k, name in tensors.items() if node_of(name) in graph._operations
    }


def captured_by_calls(graph: BaseGraph, meta_graph: MetaGraphDef) -> dict[int, str]:
    """The tensor of each object that is captured by a function which the graph calls."""
    described = meta_graph.object_graph_def.concrete_functions
    tensors: dict[int, str] = {}
    for op in graph.operations:
        for function in op._functions() if CONTROL_FLOW.get(op.type) is CALL else ():
            if function.name in described:
                bound, edges = (
                    described[function.name].bound_inputs,
                    op._readable_edges(),
                )
                pairs = zip(reversed(bound), reversed(edges), strict=False)
                tensors |= {position: edge.name for position, edge in pairs}
    return tensors


def stored_gradients(graph: BaseGraph, meta_graph: MetaGraphDef) -> StoredGradients:
    """The model's custom gradients. One that returns anything but tensors is left out."""
    objects, library = meta_graph.object_graph_def, graph._library
    described = objects.concrete_functions
    entries = [*graph._header.library.registered_gradients]

    def places(position: int) -> list[Capture]:
        if 0 <= position < len(objects.nodes) and objects.nodes[position].HasField(
            "captured_tensor"
        ):
            captured = objects.nodes[position].captured_tensor
            return [Capture(captured.concrete_function, captured.name)]
        # A variable or a constant, which each function has among its last inputs.
        return [
            Capture(name, [*each.bound_inputs].index(position) - len(each.bound_inputs))
            for name, each in sorted(described.items())
            if position in each.bound_inputs
        ]

    gradients = {}
    for entry in (entry for entry in entries if entry.gradient_func in described):
        function = described[entry.gradient_func]
        kinds = [x.WhichOneof("kind") for x in _items(function.output_signature)]
        if {*kinds} <= {"none_value", "tensor_spec_value"}:
            gradients[entry.registered_op_type] = StoredGradient(
                entry.gradient_func,
                [*map(places, function.bound_inputs)],
                [n for n, kind in enumerate(kinds) if kind == "tensor_spec_value"],
            )

    def body_of(name: str) -> FunctionBody | None:
        function = library.function(name)
        return read_body(function._definition, library) if function else None

    return StoredGradients(gradients, body_of)


def _items(value: StructuredValue) -> Sequence[StructuredValue]:
    """The parts of a list, tuple or dict, in the order in which TensorFlow flattens them."""
    fields = value.dict_value.fields
    return [
        *value.list_value.values,
        *value.tuple_value.values,
        *(pair.value for pair in value.named_tuple_value.values),
        *(fields[key] for key in sorted(fields)),
    ]


def _count_tensors(value: StructuredValue) -> float:
    """How many plain tensors it holds. With a sparse or ragged one the count is infinite."""
    if value.HasField("type_spec_value"):
        return math.inf
    return value.HasField("tensor_spec_value") + sum(map(_count_tensors, _items(value)))


def _nesting_of(value: StructuredValue) -> object:
    kind, items = value.WhichOneof("kind"), tuple(map(_nesting_of, _items(value)))
    if kind == "dict_value":
        return Nest(dict, items, tuple(sorted(value.dict_value.fields)))
    if kind in ("list_value", "tuple_value", "named_tuple_value"):
        return Nest(list if kind == "list_value" else tuple, items)
    return BY_ENUM.get(value.tensor_spec_value.dtype)


def _sizes(shape: Shape) -> str:
    if not isinstance(shape, tuple):
        return "..."
    return ", ".join("?" if size is None else str(size) for size in shape)

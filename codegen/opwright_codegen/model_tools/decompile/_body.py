"""The statements that build the nodes of a graph, or of a function."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from opwright._formats import is_importable_device
from opwright._ir._edge import Edge
from opwright._ir._op_kinds import BACK_EDGES, MERGES
from opwright._ir._operation import Operation
from opwright._ir._walks import topological_order
from opwright._schema import NODE_NAME, ArgSpec, AttrSpec, Misfit, group, read_attr
from opwright_codegen.model_tools.decompile._context import Context, Wrapper
from opwright_codegen.model_tools.decompile._layout import (
    Source,
    after,
    call,
    list_of,
    statement,
)
from opwright_codegen.model_tools.decompile._names import Names
from opwright_codegen.model_tools.decompile._values import rest_of
from opwright_codegen.op_model import Attr, Op, Result, python_literal
from opwright_codegen.registry import quoted
from opwright_proto.attr_value_pb2 import AttrValue
from opwright_proto.node_def_pb2 import NodeDef

_UNSPOKEN_FIELDS = ("experimental_type", "experimental_debug_info")


class _Output(NamedTuple):
    """An output arg of a node: its source, and its length if that is a list."""

    source: str
    size: int | None = None

    def tensor(self, index: int) -> str:
        return self.source if self.size is None else f"{self.source}[{index}]"

    @property
    def length(self) -> int:
        return 1 if self.size is None else self.size


class Statements:
    """Collects the statements that build one graph or body.

    Attributes:
        problems: For each node that no call can build, its name and why.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._names = Names(context.names)
        self._variables: dict[Operation, str] = {}
        self._outputs: dict[Operation, list[_Output]] = {}
        self._devices = {"": "ops"}
        self._back_edges: list[tuple[str, int, Edge]] = []
        self.statements: list[str] = []
        self.problems: list[tuple[str, str]] = []

    def add_parameter(self, op: Operation) -> str:
        """Returns the Python name of a function's input."""
        _check_name(op.name)
        variable = self._variables[op] = self._names.after(op.name)
        self._outputs[op] = [_Output(variable)]
        attrs = _message(op).attr
        self._annotate(
            variable, {k: attrs[k] for k in attrs if k != "dtype"}, NodeDef()
        )
        return variable

    def add_nodes(self, operations: Iterable[Operation]) -> None:
        """Builds each node after its inputs, and otherwise in the model's own order."""
        for op in topological_order(operations):
            if op in self._variables:
                continue
            variable = self._variables[op] = self._names.after(op.name)
            self._outputs[op] = self._outputs_of(_message(op), variable)
            try:
                self._add_node(op, variable, self._data_inputs(op))
            except Misfit as misfit:
                self.problems.append((op.name, str(misfit)))
        for variable, index, edge in self._back_edges:
            self.add(call("exact.close_loop", variable, str(index), self.tensor(edge)))

    def add(self, source: Source) -> None:
        self.statements.append(statement(source))

    def tensor(self, edge: Edge) -> str:
        """The source of a tensor whose node has been built."""
        index = edge.position
        for output in self._outputs[edge.op]:
            if index < output.length:
                break
            index -= output.length
        return output.tensor(index)

    def _outputs_of(self, node: NodeDef, variable: str) -> list[_Output]:
        if signature := self._context.signatures.get(node.op):
            return [_Output(variable, len(signature.output_arg))]
        op = self._context.wrappers[node.op].op
        is_named = op.result is Result.TUPLE
        return [
            _Output(
                f"{variable}.{arg.name}" if is_named else variable,
                _size(op, arg.spec, node),
            )
            for arg in op.outputs
        ]

    def _data_inputs(self, op: Operation) -> list[str]:
        inputs: list[str] = []
        for index, edge in enumerate(op._input_edges()):
            is_back_edge = op.type in MERGES and edge.op.type in BACK_EDGES
            if is_back_edge:
                self._back_edges.append((self._variables[op], index, edge))
            inputs.append("" if is_back_edge else self.tensor(edge))
        # Until the loop is closed, the value that enters it stands in.
        stand_in = next(filter(None, inputs), "")
        return [source or stand_in for source in inputs]

    def _add_node(self, op: Operation, variable: str, inputs: list[str]) -> None:
        _check_name(op.name)
        context, ops, node = self._context, self._ops_for(op), _message(op)
        name = python_literal(node.name)
        source: Source | None = None
        if node.op in context.variables:
            function, declared = context.variables[node.op], set()
            source = call("exact.call", ops, function, list_of(inputs), f"name={name}")
        else:
            wrapper = context.wrappers[node.op]
            declared = set(wrapper.op.spec.attrs)
            if node.op == "Const":
                source = self._constant(node, ops, name)
            source = source or self._wrapper_call(wrapper, node, inputs, ops, name)
        self.add(after(f"{variable} = ", source))
        rest = NodeDef()
        for field in _UNSPOKEN_FIELDS:
            if node.HasField(field):
                getattr(rest, field).CopyFrom(getattr(node, field))
        attrs = {key: node.attr[key] for key in node.attr if key not in declared}
        self._annotate(variable, attrs, rest)

    def _ops_for(self, node: Operation) -> str:
        """A variable that holds an `Ops` with the node's device and control inputs."""
        if node.device not in self._devices:
            if not is_importable_device(node.device):
                raise Misfit(f"`with_device` does not take {quoted(node.device)}")
            words = node.device.replace("device:", "").replace("/", " ").lower()
            placed = self._devices[node.device] = self._names.after(f"on {words}")
            self.add(call(f"{placed} = ops.with_device", python_literal(node.device)))
        ops = self._devices[node.device]
        controls = [self._variables[control] for control in node.control_inputs]
        if not controls:
            return ops
        self.add(call(f"after = {ops}.with_control_dependencies", *controls))
        return "after"

    def _constant(self, node: NodeDef, ops: str, name: str) -> Source | None:
        values, tensor = self._context.values, node.attr["value"].tensor
        if tensor.dtype != node.attr["dtype"].type:
            return None
        value = values.constant(tensor, node.name)
        return value and call(
            f"{ops}.constant", value, values.dtype(tensor.dtype), f"name={name}"
        )

    def _wrapper_call(
        self, wrapper: Wrapper, node: NodeDef, inputs: list[str], ops: str, name: str
    ) -> Source:
        op = wrapper.op
        arguments = _input_arguments(op, node, inputs)
        required = self._attr_arguments(op, node, op.required)
        output_types = _keywords(self._attr_arguments(op, node, op.output_types))
        options = _keywords(self._attr_arguments(op, node, op.options))
        if wrapper.is_on_facade:
            keywords = [*_keywords(required), *output_types, *options, f"name={name}"]
            return call(f"{ops}.{op.home.method_path}", *arguments, *keywords)
        op_class = self._context.op_class(wrapper)
        arguments += required.values()
        if options:
            arguments.append(call(f"{op_class}.Options", *options))
        scope = call(f"{ops}.scope.with_name", name)
        return call(f"{op_class}.create", scope, *arguments, *output_types)

    def _attr_arguments(
        self, op: Op, node: NodeDef, attrs: Sequence[Attr]
    ) -> dict[str, Source]:
        """The attrs that the call must pass: those that differ from its defaults."""
        arguments = {}
        for attr in attrs:
            spec = attr.spec
            if spec.name in node.attr or spec.name in op.changed_defaults:
                value = _value(op, spec.name, node)
                if not _is_default(spec, value):
                    arguments[attr.name] = self._context.values.attr(
                        spec.kind, spec.is_list, value, node.name
                    )
        return arguments

    def _annotate(
        self, variable: str, attrs: Mapping[str, AttrValue], rest: NodeDef
    ) -> None:
        keywords = _keywords(dict(self._context.values.undeclared(attrs, rest.attr)))
        if arguments := [*rest_of(rest), *keywords]:
            self.add(call("exact.annotate", variable, *arguments))


def _message(op: Operation) -> NodeDef:
    """A node's attrs as they are stored, since the module must give the very same."""
    assert op._proto is not None
    return op._proto


def _check_name(name: str) -> None:
    if not NODE_NAME.fullmatch(name):
        raise Misfit(f"{quoted(name)} is not a name that a graph may give a node")


def _keywords(arguments: Mapping[str, Source]) -> list[Source]:
    return [after(f"{name}=", source) for name, source in arguments.items()]


def _input_arguments(op: Op, node: NodeDef, inputs: list[str]) -> list[Source]:
    """In the order of the wrapper's parameters."""
    args = op.spec.inputs
    sizes = [_size(op, arg, node) for arg in args]
    if 0 in sizes:
        told = {arg.type_attr for arg, n in zip(args, sizes, strict=True) if n != 0}
        for name in {arg.type_attr for arg in args} - told - {""}:
            if not _is_default(op.spec.attrs[name], _value(op, name, node)):
                raise Misfit(
                    f"an empty list cannot give the attr {quoted(name)} its dtype"
                )
    by_name = dict(zip((arg.name for arg in args), group(inputs, sizes), strict=True))
    given = (by_name[arg.spec.name] for arg in op.inputs)
    return [each if isinstance(each, str) else list_of(each) for each in given]


def _size(op: Op, arg: ArgSpec, node: NodeDef) -> int | None:
    if arg.type_list_attr:
        return len(_value(op, arg.type_list_attr, node).list.type)
    return _value(op, arg.number_attr, node).i if arg.number_attr else None


def _value(op: Op, name: str, node: NodeDef) -> AttrValue:
    if name in node.attr:
        return node.attr[name]
    return next(a.default_value for a in op.spec.op_def.attr if a.name == name)


def _is_default(attr: AttrSpec, proto: AttrValue) -> bool:
    if attr.default is None:
        return False
    value = read_attr(attr.kind, attr.is_list, proto)
    if attr.kind == "float":  # Only their text tells 0.0 from -0.0.
        return repr(value) == repr(attr.default)
    return bool(value == attr.default)

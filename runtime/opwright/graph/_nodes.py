"""A node as it is read from a `NodeDef`, and written to one.

A loaded node is decoded when it is first looked at. So a graph with cycles, or with ops
that no package has, loads and is written whole.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from opwright._calls._results import new_operands
from opwright._core._function import Function
from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright._core._scope import Scope
from opwright._formats import VARIABLE_OPS, node_of
from opwright._schema import _attr_values
from opwright._schema._binding import Binding, attrs_key, keep
from opwright._schema._errors import Misfit
from opwright._schema._spec import AttrSpec, OpSpec
from opwright_proto.attr_value_pb2 import AttrValue, NameAttrList
from opwright_proto.node_def_pb2 import NodeDef

if TYPE_CHECKING:
    from opwright.graph._graph import Graph

_NOTHING = AttrValue()


class LoadedOperation(Operation):
    """A node whose fields come from `_node`, which is shared and so never changed."""

    # Whether its fields may differ from `_node`.
    _is_changed = False

    def __init__(self, node: NodeDef, graph: Graph) -> None:
        self._node = node
        self._graph = graph
        self._name = node.name

    @property
    def name(self) -> str:
        return self._name or ""

    @property
    def type(self) -> str:
        return self._binding.spec.name if self._is_changed else self._node.op

    @cached_property
    def _binding(self) -> Binding:  # type: ignore[override]
        try:
            spec = self._graph._spec(self._node.op)
            attrs = {n: self._attr(spec, a) for n, a in spec.attrs.items()}
            if (rest := attrs_key(spec, attrs)) is None:
                return Binding(spec, attrs)
            # Equal nodes then share what their shape rule remembers.
            key = (LoadedOperation, *rest)
            return spec.bindings.get(key) or keep(
                spec.bindings, key, Binding(spec, attrs)
            )
        except Misfit as misfit:
            raise self._error(misfit) from None

    @cached_property
    def _scope(self) -> Scope:  # type: ignore[override]
        controls = [name[1:] for name in self._node.input if name.startswith("^")]
        scope = Scope(self._graph)
        scope._device = self._node.device
        scope._control_inputs = tuple(map(self._graph.operation, controls))
        return scope

    @cached_property
    def _inputs(self) -> list[Operand[Any]]:  # type: ignore[override]
        names = [name for name in self._node.input if not name.startswith("^")]
        inputs = [x for name in names for x in self._graph._operands(name)]
        wanted = sum(1 if n is None else n for n in self._binding.input_sizes)
        if len(inputs) != wanted:
            raise self._error(f"it has {len(inputs)} inputs, but needs {wanted}")
        return inputs

    @cached_property
    def _outputs(self) -> tuple[Operand[Any], ...]:  # type: ignore[override]
        made = new_operands(self, [None] * len(self._binding.output_dtypes))
        # A tensor has one object, even if two threads decode its node at once.
        outputs: tuple[Operand[Any], ...] = vars(self).setdefault("_outputs", made)
        return outputs

    @cached_property
    def _extra(self) -> bytes:  # type: ignore[override]
        attrs = self._node.attr
        undeclared = {name: attrs[name] for name in attrs if name.startswith("_")}
        return NodeDef(attr=undeclared).SerializeToString(deterministic=True)

    def _graph_of(self) -> Graph:
        return self._graph

    def _sources(self) -> list[Operation]:
        if self._is_changed:
            return super()._sources()
        return [self._graph.operation(node_of(name)) for name in self._node.input]

    def _functions(self) -> list[Function]:
        if self._is_changed:
            return super()._functions()
        return [*filter(None, map(self._graph._function, called_names(self._node)))]

    def _attr(self, spec: OpSpec, attr: AttrSpec) -> Any:
        if attr.name in self._node.attr:
            value = self._node.attr[attr.name]
            if value.placeholder:
                raise Misfit(f"its attr '{attr.name}' is left to its function's caller")
        else:
            # Not `attr.default`: one that an ApiDef changed is for new nodes only.
            declared = next(a for a in spec.op_def.attr if a.name == attr.name)
            if not declared.HasField("default_value"):
                raise Misfit(f"it lacks the attr '{attr.name}'")
            value = declared.default_value
        return _attr_values.read(attr.kind, attr.is_list, value)

    def _error(self, problem: object) -> ValueError:
        return ValueError(f"Node '{self.name}' ({self.type}): {problem}.")


def _callees(node: NodeDef) -> Iterator[NameAttrList]:
    values = [*node.attr.values()]
    for value in values:
        for callee in [value.func] if value.HasField("func") else value.list.func:
            values += callee.attr.values()
            yield callee


def called_names(node: NodeDef) -> list[str]:
    """The names that may be those of functions: its op's, and those in its attrs."""
    return [node.op, *(callee.name for callee in _callees(node))]


def rename_calls(node: NodeDef, names: Mapping[str, str]) -> None:
    node.op = names.get(node.op, node.op)
    for callee in _callees(node):
        callee.name = names.get(callee.name, callee.name)


def shared_names(nodes: Iterable[NodeDef]) -> set[bytes]:
    """The names under which these nodes find their state, or their loop's frame."""
    names = set()
    for node in nodes:
        for key in "shared_name", "frame_name":
            if key in node.attr and node.attr[key].s:
                names.add(node.attr[key].s)
        if node.op in VARIABLE_OPS and not node.attr.get("shared_name", _NOTHING).s:
            names.add(node.name.encode())
    return names


def as_read(op: Operation) -> NodeDef | None:
    """The `NodeDef` of a loaded node that has not been changed."""
    return op._node if isinstance(op, LoadedOperation) and not op._is_changed else None


def write_nodes(
    operations: Sequence[Operation],
    add_node: Callable[[], NodeDef],
    reference: Callable[[Operand[Any]], str] | None = None,
) -> None:
    """`reference` names an input, if not as a graph does."""
    for op in operations:
        node = add_node()
        if isinstance(op, LoadedOperation) and not op._is_changed:
            node.CopyFrom(op._node)
            continue
        op._binding.write_node(node)
        if op._extra:
            node.MergeFromString(op._extra)
        # A graph has settled every `_name`, and the property costs a call.
        node.name = op._name or ""
        if op._inputs and reference:
            node.input.extend(map(reference, op._inputs))
        elif op._inputs:
            add_input = node.input.append
            for x in op._inputs:
                add_input(x.name if x._index else x.op._name or "")
        scope = op._scope
        if scope._control_inputs:
            node.input.extend([f"^{control.name}" for control in scope._control_inputs])
        if scope._device:
            node.device = scope._device


def without_attrs(extra: bytes, *names: str) -> bytes:
    node = NodeDef.FromString(extra)
    for name in names:
        node.attr.pop(name, None)
    return node.SerializeToString(deterministic=True)

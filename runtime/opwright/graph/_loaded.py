"""The nodes of a loaded graph. Each is decoded when it is first looked at.

So a graph with cycles, or with ops that no package has, loads and is written whole.
"""

from __future__ import annotations

import builtins
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from opwright._calls._results import OpClass, make_outputs
from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright._core._scope import Scope
from opwright._schema import _attr_values
from opwright._schema._binding import Binding
from opwright._schema._errors import Misfit
from opwright._schema._spec import AttrSpec, OpSpec
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.node_def_pb2 import NodeDef

if TYPE_CHECKING:
    from opwright.graph._graph import Graph

_OpClassT = TypeVar("_OpClassT", bound=OpClass)


class Package(Protocol):
    """A generated package, such as the module `opwright_tf`."""

    def op_class(self, name: str, /) -> type[OpClass]: ...


class _Source:
    """What the nodes of one loaded graph share."""

    def __init__(self, graph: Graph, graph_def: GraphDef, packages: Sequence[Package]):
        self.graph = graph
        self._packages = packages
        self._functions = {f.signature.name: f for f in graph_def.library.function}

    def spec(self, op_name: str) -> OpSpec:
        if op_name in self._functions:
            return OpSpec(self._functions[op_name].signature)
        for package in self._packages:
            with suppress(KeyError):
                return package.op_class(op_name)._spec
        raise Misfit(
            "none of the packages that the graph was loaded with has this op. "
            "Pass one that does, such as opwright_tf or one from `opwright generate`"
        )


class LoadedOperation(Operation):
    def __init__(self, node: NodeDef, source: _Source) -> None:
        self._node = node
        self._source = source
        self._name = node.name

    @property
    def name(self) -> str:
        return self._node.name

    @property
    def type(self) -> str:
        return self._node.op

    def expect(self, op_class: builtins.type[_OpClassT]) -> _OpClassT:
        if self.type == op_class.OP_NAME and not op_class._spec.outputs:
            # Such a view shares our fields but not our class, so it cannot decode.
            _ = self._scope, self._binding, self._inputs, self._outputs
        return super().expect(op_class)

    @cached_property
    def _binding(self) -> Binding:  # type: ignore[override]
        try:
            spec = self._source.spec(self.type)
            attrs = {name: self._attr(spec, a) for name, a in spec.attrs.items()}
        except Misfit as misfit:
            raise self._error(misfit) from None
        return Binding(spec, attrs)

    @cached_property
    def _scope(self) -> Scope:  # type: ignore[override]
        graph = self._source.graph
        controls = [name[1:] for name in self._node.input if name.startswith("^")]
        scope = Scope(graph)
        scope._device = self._node.device
        scope._control_inputs = tuple(map(graph.operation, controls))
        return scope

    @cached_property
    def _inputs(self) -> list[Operand[Any]]:  # type: ignore[override]
        names = [name for name in self._node.input if not name.startswith("^")]
        wanted = sum(1 if n is None else n for n in self._binding.input_sizes)
        if len(names) != wanted:
            raise self._error(f"it has {len(names)} inputs, but needs {wanted}")
        return [self._source.graph.operand(name) for name in names]

    @cached_property
    def _outputs(self) -> tuple[Operand[Any], ...]:  # type: ignore[override]
        return make_outputs(self, [None] * len(self._binding.output_dtypes))

    def _attr(self, spec: OpSpec, attr: AttrSpec) -> Any:
        if attr.name in self._node.attr:
            value = self._node.attr[attr.name]
        else:
            # Not `attr.default`: one that an ApiDef changed is for new nodes only.
            declared = next(a for a in spec.op_def.attr if a.name == attr.name)
            if not declared.HasField("default_value"):
                raise Misfit(f"it lacks the attr '{attr.name}'")
            value = declared.default_value
        return _attr_values.read(attr.kind, attr.is_list, value)

    def _error(self, problem: object) -> ValueError:
        return ValueError(f"Node '{self.name}' ({self.type}): {problem}.")


def load_nodes(
    graph: Graph, graph_def: GraphDef, packages: Sequence[Package]
) -> dict[str, Operation]:
    source = _Source(graph, graph_def, packages)
    operations: dict[str, Operation] = {}
    for node in graph_def.node:
        if node.name in operations:
            raise ValueError(f"The graph has two nodes named {node.name!r}.")
        operations[node.name] = LoadedOperation(node, source)
    return operations

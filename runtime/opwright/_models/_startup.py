"""The op that a SavedModel runs when it loads, which gives variables their values."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from opwright._calls._apply import Constant
from opwright._formats import node_of
from opwright._schema._errors import ArgumentError, Misfit, brief
from opwright._schema._shapes import UnknownRank
from opwright._schema._walk import walk
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.meta_graph_pb2 import MetaGraphDef
from opwright_proto.node_def_pb2 import NodeDef

if TYPE_CHECKING:
    from opwright.graph._variable import Variable

INIT_SIGNATURE = "__saved_model_init_op"
_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")
_PREFIX = "on_load"


def init_op_name(meta_graph: MetaGraphDef) -> str | None:
    """The node that TensorFlow's loaders run, if any."""
    if INIT_SIGNATURE in meta_graph.signature_def:
        outputs = meta_graph.signature_def[INIT_SIGNATURE].outputs
        return node_of(outputs[INIT_SIGNATURE].name)
    for key in _INIT_COLLECTIONS:
        if key in meta_graph.collection_def:
            names = meta_graph.collection_def[key].node_list.value
            return next(map(node_of, names), None)
    return None


class Nodes:
    """A `GraphDef`'s nodes by name."""

    def __init__(self, graph_def: GraphDef) -> None:
        self._graph_def = graph_def
        self._by_name = {node.name: node for node in graph_def.node}

    def __getitem__(self, name: str) -> NodeDef:
        return self._by_name[name]

    def add(self, name: str, like: NodeDef) -> NodeDef:
        while name in self._by_name:
            name += "_"
        node = self._by_name[name] = self._graph_def.node.add()
        node.CopyFrom(like)
        node.name = name
        return node

    def ancestors(
        self, names: Iterable[str], fed: Container[str] = ()
    ) -> list[NodeDef]:
        """These nodes and all that they need, short of those that are fed."""

        def known(names: Iterable[str]) -> list[str]:
            return [
                n for n in map(node_of, names) if n in self._by_name and n not in fed
            ]

        return [
            self[name] for name in walk(known(names), lambda n: known(self[n].input))
        ]


def add_startup(
    nodes: Nodes,
    variables: Sequence[Variable[Any]],
    values: Mapping[Variable[Any], object],
    first_step: str | None,
    last_steps: Sequence[str],
) -> str | None:
    """Adds nodes that do what a session would, in order, and names the last of them.

    Args:
        nodes: The graph to add to.
        variables: Those to initialize.
        values: What replaces the initial values of some.
        first_step: What a loaded model ran already.
        last_steps: What the user wants run.
    """
    for variable in values.keys() - set(variables):
        raise Misfit(f"{brief(variable)} is not a variable of this graph")
    if not variables and not last_steps:
        return None
    previous = first_step
    for variable in variables:
        step = variable.initializer.name
        if variable in values:
            step = _add_assignment(nodes, variable, values[variable])
        previous = _run_after(nodes, step, previous)
    for step in last_steps:
        previous = _run_after(nodes, step, previous)
    return nodes.add(_PREFIX, NodeDef(op="NoOp", input=[f"^{previous}"])).name


def _run_after(nodes: Nodes, step: str, previous: str | None) -> str:
    """Copies a step and what it computes, since signatures may use the same nodes.

    A control input on those would reset the variables on every call.
    """
    needed = nodes.ancestors([step])
    for node in needed:
        if node.op == "Placeholder":
            raise ArgumentError(
                f"export: '{step}' runs when the model loads, but needs the "
                f"placeholder '{node.name}'. For a variable, pass its value in `values`."
            )
    if previous is None:
        return step
    copies = {
        node.name: nodes.add(f"{_PREFIX}/{node.name}", node)
        for node in needed
        if node.name == step or not _is_source(node)
    }
    for copy in copies.values():
        sources = list(map(node_of, copy.input))
        for index, source in enumerate(sources):
            if source in copies:
                copy.input[index] = copy.input[index].replace(
                    source, copies[source].name, 1
                )
        if not any(source in copies for source in sources):
            copy.input.append(f"^{previous}")
    return copies[step].name


def _is_source(node: NodeDef) -> bool:
    """Whether it is like a constant or a table, of which a copy is another table."""
    return node.op != "NoOp" and all(name.startswith("^") for name in node.input)


def _add_assignment(nodes: Nodes, variable: Variable[Any], value: object) -> str:
    declared = variable.handle.op._binding.attrs
    try:
        binding = Constant.of(value, declared["dtype"]).binding
    except Misfit as misfit:
        raise Misfit(f"for {variable!r}, {misfit}") from None
    wanted, shape = declared["shape"], binding.attrs["value"]._shape
    if not isinstance(wanted, UnknownRank) and (
        len(wanted) != len(shape)
        or any(size not in (None, got) for size, got in zip(wanted, shape, strict=True))
    ):
        raise Misfit(f"{variable!r} has the shape {wanted}, but got one of {shape}")
    constant = nodes.add(f"{variable.name}/saved_value", NodeDef())
    binding.write_node(constant)
    assign = nodes.add(f"{variable.name}/restore", nodes[variable.initializer.name])
    assign.input[1] = constant.name
    return assign.name

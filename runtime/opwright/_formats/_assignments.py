"""Finds what nodes assign to variables and tables, through any depth of calls.

That is the only sure way from a checkpoint's keys to variables: names do not tell.
"""

from __future__ import annotations

import graphlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from opwright._formats._references import Reference, node_of
from opwright._schema import Misfit, Tensor
from opwright_proto.function_pb2 import FunctionDef
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.node_def_pb2 import NodeDef

VARIABLE_OPS = frozenset(["VarHandleOp", "VariableV2", "Variable"])
ASSIGN_OPS = frozenset(["AssignVariableOp", "Assign"])
IMPORT_OPS = frozenset(["LookupTableImportV2"])

_FORWARDING_OPS = frozenset(["Identity", "RefIdentity", "Enter", "RefEnter"])
_FORWARDING_OPS |= {"Switch", "RefSwitch"}
# The ops that call functions, and how many of their inputs are not the function's.
_CALLING_OPS = {"PartitionedCall": 0, "While": 0, "If": 1, "Case": 1}
_CALLING_OPS |= {"StatefulPartitionedCall": 0, "StatelessWhile": 0}
_CALLING_OPS |= {"StatelessIf": 1, "StatelessCase": 1}


class Key(NamedTuple):
    """A tensor that `RestoreV2` reads. `spec` is empty, or spells a slice of it."""

    name: str
    spec: str = ""


# A key, a node of the graph, a function's parameter by position, or anything else.
Origin: TypeAlias = Key | str | int | None


class Assignment(NamedTuple):
    """An op that takes a variable or a table, and the origins of its other inputs."""

    op: str
    target: Origin
    values: tuple[Origin, ...]


class Assignments:
    """The assignments of one graph. It may be malformed: what is unclear is left out."""

    def __init__(self, graph: GraphDef) -> None:
        self.nodes = {node.name: node for node in graph.node}
        self._functions = {f.signature.name: f for f in graph.library.function}
        self._summaries: dict[str, list[Assignment]] = {}
        self._top = _Body(self.nodes, None)

    def made_by(self, names: Iterable[str]) -> list[Assignment]:
        """Those that these nodes of the graph make, themselves or in their functions."""
        nodes = [self.nodes[name] for name in names]
        self._summarize(nodes)
        return [*self._of(nodes, self._top)]

    def keys_read_by(self, names: Iterable[str]) -> set[Key]:
        """All that these nodes, and the functions that they call, restore."""
        found = self.made_by(names)
        return {
            k for a in found if a.op == "RestoreV2" for k in a.values if type(k) is Key
        }

    def origin(self, reference: str) -> Origin:
        return self._top.origin(reference)

    def needed_by(self, names: Iterable[str]) -> list[str]:
        """These nodes, and all that they wait for."""
        found: dict[str, None] = {}
        pending = [*map(node_of, names)]
        while pending:
            if (name := pending.pop()) not in found and name in self.nodes:
                found[name] = None
                pending += map(node_of, self.nodes[name].input)
        return [*found]

    def _callees(self, node: NodeDef) -> list[str]:
        names = [node.op]
        if node.op in _CALLING_OPS:
            values = node.attr.values()
            names = [f.name for value in values for f in (value.func, *value.list.func)]
        return [name for name in names if name in self._functions]

    def _summarize(self, nodes: Sequence[NodeDef]) -> None:
        """Reads each function once, and before its callers."""
        calls: dict[str, set[str]] = {}
        pending = [name for node in nodes for name in self._callees(node)]
        while pending:
            if (name := pending.pop()) not in calls and name not in self._summaries:
                body = self._functions[name].node_def
                calls[name] = {callee for x in body for callee in self._callees(x)}
                pending += calls[name]
        try:
            order = [*graphlib.TopologicalSorter(calls).static_order()]
        except graphlib.CycleError:
            order = [*reversed(calls)]  # A call that recurses adds nothing new.
        for name in order:
            if name not in self._summaries:
                function = self._functions[name]
                inner = _Body({x.name: x for x in function.node_def}, function)
                found = self._of(function.node_def, inner)
                self._summaries[name] = [*dict.fromkeys(found)]

    def _of(self, nodes: Iterable[NodeDef], body: _Body) -> Iterator[Assignment]:
        for node in nodes:
            if node.op == "RestoreV2":
                yield Assignment(node.op, None, body.keys(node))
            elif (node.op in ASSIGN_OPS or node.op in IMPORT_OPS) and node.input:
                target, *values = body.origins(node) or [None]
                yield Assignment(node.op, target, tuple(values))
            for callee in self._callees(node):
                given = body.origins(node)[_CALLING_OPS.get(node.op, 0) :]
                outer: dict[Origin, Origin] = dict(enumerate(given))
                for op, *inner in (
                    (x.op, x.target, *x.values) for x in self._summaries.get(callee, ())
                ):
                    target, *values = (
                        x if type(x) is Key else outer.get(x) for x in inner
                    )
                    yield Assignment(str(op), target, tuple(values))


class _Body:
    """The nodes of a graph, or of a function."""

    def __init__(
        self, nodes: Mapping[str, NodeDef], function: FunctionDef | None
    ) -> None:
        self._nodes = nodes
        self._is_graph = function is None
        parameters = function.signature.input_arg if function else ()
        self._parameters = {arg.name: index for index, arg in enumerate(parameters)}
        self._keys: dict[str, tuple[Key, ...]] = {}

    def origins(self, node: NodeDef) -> list[Origin]:
        return [self.origin(x) for x in node.input if not x.startswith("^")]

    def origin(self, reference: str) -> Origin:
        reference = self._unforwarded(reference)
        name = node_of(reference)
        if name in self._parameters:
            return self._parameters[name]
        if name not in self._nodes:
            return None
        if self._nodes[name].op != "RestoreV2":
            return name if self._is_graph else None
        keys = self.keys(self._nodes[name])
        position = _position(reference)
        return keys[position] if position is not None and position < len(keys) else None

    def keys(self, restore: NodeDef) -> tuple[Key, ...]:
        if restore.name not in self._keys:
            count = (
                len(restore.attr["dtypes"].list.type) if "dtypes" in restore.attr else 0
            )
            lists = [self._strings(x, count) for x in restore.input[1:3]]
            is_known = len(lists) == 2 and all(lists)
            self._keys[restore.name] = tuple(map(Key, *lists)) if is_known else ()
        return self._keys[restore.name]

    def _unforwarded(self, reference: str) -> str:
        seen = set()
        while (node := self._nodes.get(node_of(reference))) and node.name not in seen:
            if node.op not in _FORWARDING_OPS or not node.input:
                break
            seen.add(node.name)
            reference = node.input[0]
        return reference

    def _strings(self, reference: str, count: int) -> list[str]:
        node = self._nodes.get(node_of(self._unforwarded(reference)))
        if node is None or node.op != "Const" or "value" not in node.attr:
            return []
        proto = node.attr["value"].tensor
        try:
            tensor = Tensor.of_proto(proto)
            if tensor.dtype.name != "string" or tensor.size != count:
                return []
            is_spelt_out = len(proto.string_val) == count
            items = proto.string_val if is_spelt_out else tensor.elements()
        except Misfit:
            return []
        return [item.decode(errors="surrogateescape") for item in items]


def _position(reference: str) -> int | None:
    try:
        return Reference.parse(reference).position or 0
    except ValueError:
        return None

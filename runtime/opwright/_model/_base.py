"""The graph that loading, the passes and export work on."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from opwright._formats import PRODUCER, node_of
from opwright._ir._edge import Edge
from opwright._ir._function import Function
from opwright._ir._graph import BaseGraph
from opwright._ir._library import Library
from opwright._ir._op_kinds import STATE_MAKERS
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._scope import Scope
from opwright._ir._walks import upstream
from opwright._model._changes import Changes
from opwright._model._state import ModelState, tensor_names
from opwright._schema._errors import Misfit

if TYPE_CHECKING:
    from opwright._model._variable import Variable


class ModelGraph(BaseGraph):
    """A graph with the record of its state. The public `Graph` adds only methods."""

    def __init__(self, *, producer: int = PRODUCER, strict: bool = True) -> None:
        super().__init__(Library(), producer=producer, strict=strict)
        self._state = ModelState()
        # For a snapshot, the session's graph, and its copy of each node of that.
        self._original: ModelGraph | None = None
        self._copies: dict[Operation, Operation] = {}
        # The one object for each variable and saved function, once it has been asked for.
        self._variables: dict[str, Variable[Any]] = {}
        self._saved_functions: dict[str, tuple[Function, ...]] = {}

    def _copy(
        self,
        operations: Container[Operation] | None = None,
        values: Mapping[Edge, Edge] | None = None,
        waits: Mapping[Operation, Sequence[Operation]] | None = None,
    ) -> Self:
        """A new graph with these nodes or all, and their state. See `clone` for the rest."""
        from opwright._ir._clone import copy_graph

        copy = type(self)()
        copy_graph(self, copy, operations, values or {}, waits or {})
        copy._state = self._state.kept(copy._operations)
        copy._state.changes = Changes(self._state.changes)
        return copy

    def _note_loaded(self) -> None:
        """Takes the nodes and functions so far for those that a model came with."""
        self._state.loaded = frozenset(self._operations)
        self._state.stored_functions = frozenset(self._library.functions)

    def _stand_for(self, original: ModelGraph) -> None:
        """Lets a new copy take the operands and operations of its original."""
        ours, self._original = self._operations, original
        self._copies = {x: ours[x.name] for x in original.operations if x.name in ours}

    def _own(self, op: Operation) -> Operation:
        """A node itself, or for one of the original, its copy. That may be made now."""
        from opwright._ir._clone import clone

        if op._scope._environment is not self._original:
            return op
        copies = self._copies
        if new := upstream([op], copies):
            assets = self._original._state.assets
            for x in new:
                if x.type in STATE_MAKERS or x.name in assets or x._is_gradient:
                    raise Misfit(f"{x!r} was built after the snapshot. Take another")
            sources = {x for each in new for x in each._sources() if x in copies}
            edges = (x for each in new for x in each._input_edges() if x.op in copies)
            values = {edge: edge._replace(op=copies[edge.op]) for edge in edges}
            copies |= clone(new, Scope(self), values, {x: [copies[x]] for x in sources})
        return copies[op]

    def _own_operation(self, op: Operation) -> Operation:
        """Like `_own`, but raises a `Misfit` for a node of another graph."""
        if (own := self._own(op))._scope._environment is not self:
            raise Misfit(f"{op!r} is not in this graph")
        return own

    def _edge_of(self, value: object) -> Edge:
        if isinstance(value, Operand) and value._environment is self._original:
            return Edge(self._own(value.op), value._index)
        return super()._edge_of(value)

    def _remove(self, operations: Iterable[Operation]) -> None:
        super()._remove(operations)
        self._state = self._state.kept(self._operations)

    def _nodes_named(
        self, names: Iterable[str], owner: str = "The model"
    ) -> list[Operation]:
        """The nodes that a part of the state names. A damaged model may lack one."""
        names = [*map(node_of, names)]
        if missing := [name for name in names if name not in self._operations]:
            raise ValueError(
                f"{owner} names the node {missing[0]!r}, which its graph lacks."
            )
        return [self._operations[name] for name in names]

    def _signature_nodes(self, key: str) -> list[Operation]:
        """The nodes of a signature's inputs and outputs."""
        names = tensor_names(self._state.signatures[key])
        return self._nodes_named(names, f"The signature {key!r}")

    def _saver_nodes(self) -> list[Operation]:
        """The nodes that restore and save a loaded model, as far as the graph has them."""
        return self._nodes_among(filter(None, self._state.saver_names))

    def _nodes_among(self, names: Iterable[str]) -> list[Operation]:
        """Like `_nodes_named`, but a node that the graph lacks is left out."""
        return [*filter(None, (self._operations.get(node_of(x)) for x in names))]

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self._copy()

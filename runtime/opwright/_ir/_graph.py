"""A graph of nodes, and every way in which one is added, changed or removed."""

from __future__ import annotations

import itertools
import threading
from collections import defaultdict
from collections.abc import (
    Collection,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any, NoReturn

from opwright._formats import PRODUCER, Reference
from opwright._ir import _serde
from opwright._ir._edge import Edge
from opwright._ir._environment import Environment
from opwright._ir._function import Function
from opwright._ir._library import Library
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._scope import Scope
from opwright._ir._storage import AFTER_ITS_NODE, shared_names
from opwright._ir._undo import on_undo
from opwright._schema import _origin
from opwright._schema._binding import Binding, WithSharedName, shared_binding
from opwright._schema._errors import Misfit, blaming, brief
from opwright._schema._shapes import Shape
from opwright._schema._walk import walk
from opwright_proto.graph_pb2 import GraphDef

_LOCK = threading.RLock()
# These describe a node's outputs or its old op, so they go when its op changes.
_STALE_AFTER_A_NEW_OP = dict.fromkeys(
    [
        "_collective_manager_ids",
        "_gradient_op_type",
        "_handle_dtypes",
        "_handle_shapes",
        "_lower_using_switch_merge",
        "_output_shapes",
        "_read_only_resource_inputs",
    ]
)


class BaseGraph(Environment):
    """Nodes by name, with the functions that they call.

    Building only adds nodes, which threads may do at once. The methods that change or
    remove nodes are for a pass, on a copy that it has made.
    """

    _keeps_operands = True
    _is_elsewhere = "is not in this graph"
    _checks_shapes = True

    def __init__(
        self, library: Library, *, producer: int = PRODUCER, strict: bool = True
    ) -> None:
        self._library = library
        self._is_strict = strict
        self._check = _check_shapes
        # All of its `GraphDef` but the nodes and the functions.
        self._header = GraphDef(versions={"producer": producer})
        self._operations: dict[str, Operation] = {}
        self._suffixes: dict[str, Iterator[int]] = defaultdict(
            partial(itertools.count, 1)
        )
        self._scopes: dict[tuple[str, str], Scope] = {}
        # The readers of each node, as an ordered set. Most graphs never ask for them.
        self._readers: dict[Operation, dict[Operation, None]] | None = None
        self._loaded_bytes = 0
        self._change_count = 0

    @property
    def operations(self) -> tuple[Operation, ...]:
        """The graph's nodes, in the order in which they were loaded or built."""
        return tuple(self._operations.values())

    def operation(self, name: str) -> Operation:
        """Returns the node with this name. Its `expect` gives it typed inputs and attrs.

        Raises:
            KeyError: If the graph has no such node.
        """
        if name not in self._operations:
            raise KeyError(f"The graph has no node named {name!r}.")
        return self._operations[name]

    def operand(self, name: str) -> Operand[Any]:
        """Returns the tensor with this name, such as "x:1". The name "x" means "x:0".

        Raises:
            KeyError: If the graph has no such tensor.
        """
        try:
            node, position, output, is_control = Reference.parse(name)
        except ValueError as error:
            raise KeyError(*error.args) from None
        outputs = self.operation(node).outputs
        if output or is_control or (position or 0) >= len(outputs):
            raise KeyError(
                f"{name!r} is none of the {len(outputs)} outputs of its node."
            )
        return outputs[position or 0]

    def readers(self, operand: Operand[Any]) -> tuple[Operation, ...]:
        """Returns the operations that take an operand as an input, each of them once.

        A node that only waits for the operand's node is not among them.
        """
        with blaming("readers", "operand"):
            return tuple(self._readers_of_edge(self._edge_of(operand)))

    def _edge_of(self, value: object) -> Edge:
        """The edge for an operand that a user gave as one of this graph's, or a `Misfit`."""
        if not isinstance(value, Operand):
            raise Misfit(f"expected an operand, but got {brief(value)}")
        if value._environment is not self:
            raise Misfit(f"{value!r} is not in this graph")
        return Edge.of(value)

    def _readers_of(self, op: Operation) -> Iterable[Operation]:
        """The nodes that read any output of a node, or wait for it."""
        return [*self._reader_index().get(op, ())]

    def _readers_of_edge(self, edge: Edge) -> list[Operation]:
        return [x for x in self._readers_of(edge.op) if edge in x._input_edges()]

    def _downstream(self, operations: Iterable[Operation]) -> list[Operation]:
        """These nodes and all that read or wait for them, each before its own readers."""
        return walk(operations, self._readers_of)[::-1]

    def _reader_index(self) -> dict[Operation, dict[Operation, None]]:
        with _LOCK:
            if self._readers is None:
                self._readers = {}  # From here on, other threads note what they add.
                try:
                    for op in self.operations:
                        self._note_reads(op)
                except BaseException:
                    self._readers = None
                    raise
            return self._readers

    def _note_reads(self, op: Operation) -> None:
        if (readers := self._readers) is not None:
            for source in op._sources():
                readers.setdefault(source, {})[op] = None

    def _forget_reads(self, op: Operation) -> None:
        if (readers := self._readers) is not None:
            for source in op._sources():
                readers.get(source, {}).pop(op, None)

    def _run(self, op: Operation, inputs: Sequence[Operand[Any]]) -> Sequence[Any]:
        binding = op._binding
        for function in binding.functions:
            self._library.add(function)
        op._origin = _origin.capture(4)
        op._inputs = inputs
        self._add(op, op._wanted_name())
        if self._readers is not None:
            self._note_reads(op)
        if key := binding.spec.sharing_attr:
            if binding.attrs[key] == AFTER_ITS_NODE:
                own = self._claim_shared_name(op.name.encode())
                op._binding = WithSharedName(binding, own)
            elif other := op._scope._shared_names.get(binding.attrs[key]):
                op._binding = binding.changed(**{key: other})
            self._shared_names.add(op._binding.attrs[key])
        return (None,) * len(binding.output_dtypes)

    def _add(self, op: Operation, wanted: str) -> None:
        """Gives a new node a free name. Other threads see it from that moment."""
        name = op._name = wanted
        while self._operations.setdefault(name, op) is not op:
            name = op._name = f"{wanted}_{next(self._suffixes[wanted])}"
        on_undo(BaseGraph._discard, self, op)

    def _add_node(
        self,
        op_name: str,
        name: str,
        inputs: Sequence[Edge] = (),
        controls: Iterable[Operation] = (),
        device: str = "",
        /,
        **attrs: object,
    ) -> Operation:
        """Adds a node of one of the runtime's own ops, from checked values of its attrs."""
        op = Operation(self._scope_on(device), None, self._bind(op_name, attrs))
        op._edges, op._controls = inputs, tuple(controls)
        self._add(op, name)
        self._note_reads(op)
        return op

    def _bind(self, op_name: str, attrs: Mapping[str, object]) -> Binding:
        spec = self._library.spec(op_name)
        assert spec is not None
        return shared_binding(
            spec, {k: attrs.get(k, x.default) for k, x in spec.attrs.items()}
        )

    def _adopt_copies(self, copies: Collection[Operation]) -> None:
        """Takes note of nodes that `clone` has added and connected."""
        for op in copies if self._readers is not None else ():
            self._note_reads(op)
        if "_shared_names" in vars(self):
            self._shared_names |= shared_names(copies)

    def _remove(self, operations: Iterable[Operation]) -> None:
        """Takes out nodes that no other node reads or waits for."""
        self._reader_index()  # Loaded nodes find each other by name until then.
        for op in operations:
            self._discard(op)
            self._change_count += 1

    def _discard(self, op: Operation) -> None:
        del self._operations[op.name]
        self._forget_reads(op)

    def _rewire(
        self,
        op: Operation,
        inputs: Iterable[Edge] | None = None,
        controls: Iterable[Operation] | None = None,
    ) -> None:
        """Makes a node read other tensors, or wait for other nodes."""
        with self._changing(op):
            op._connect(inputs, controls)

    def _close_loop(self, merge: Operation, inputs: Sequence[Operand[Any]]) -> None:
        """Gives a merge its back edge. What was inferred for it stays, as its readers have it."""
        facts = merge._facts
        self._rewire(merge, map(Edge.of, inputs))
        merge._facts = facts

    def _change_attrs(self, op: Operation, attrs: _serde.Attrs) -> None:
        """Sets or removes attrs of a node, which may be of an op that no package has."""
        items = (x for each in attrs.values() for x in _as_list(each))
        for function in [x for x in items if isinstance(x, Function)]:
            self._library.add(function)
        with self._changing(op):
            if not all(name.startswith("_") for name in attrs):
                op._before_growth = None
            if op._proto is not None:
                op._set_proto(_serde.set_attrs(_serde.without_edges(op), attrs))
                return
            binding = op._binding
            declared = {
                name: tuple(value) if isinstance(value, list) else value
                for name, value in attrs.items()
                if name in binding.attrs
            }
            if declared:
                op._binding = binding.changed(**declared)
            if others := {k: x for k, x in attrs.items() if k not in declared}:
                op._annotations = _serde.undeclared(op, others)

    def _annotate(self, op: Operation, more: _serde.NodeProto) -> None:
        """Merges undeclared attrs and other fields of a message into a node."""
        if op._proto is None:
            op._annotations += more.SerializeToString()
            return
        with self._changing(op):
            node = _serde.without_edges(op)
            node.MergeFrom(more)
            op._set_proto(node)

    def _change_op(
        self,
        op: Operation,
        op_name: str,
        inputs: Iterable[Edge] | None = None,
        controls: Iterable[Operation] | None = None,
        /,
        **attrs: object,
    ) -> None:
        """Makes a node into one of the runtime's own ops. Its name and readers stay."""
        with self._changing(op):
            op._connect(inputs, controls)
            op._annotations = _serde.undeclared(op, _STALE_AFTER_A_NEW_OP)
            op._proto, op._type, op._before_growth = None, "", None
            op._binding = self._bind(op_name, attrs)

    def _change_functions(self, op: Operation, new: Mapping[str, Function]) -> None:
        """Makes a node call other functions, in place of those with these names."""
        names = {f.name: new[f.name].name for f in op._functions() if f.name in new}
        if not names:
            return
        for name in names:
            self._library.add(new[name])
        with self._changing(op):
            _serde.rename_calls(node := _serde.without_edges(op), names)
            op._before_growth = None
            op._set_proto(node)

    def _grow(
        self, op: Operation, attrs: _serde.Attrs, inputs: Sequence[Edge] = ()
    ) -> None:
        """Gives a call, branch or loop further inputs and outputs, for a gradient."""
        before = op._before_growth or op._form()
        self._rewire(op, [*op._input_edges(), *inputs])
        self._change_attrs(op, {**attrs, "_output_shapes": None})
        op._before_growth = before

    def _shrink(self, op: Operation) -> None:
        """Gives a node that has grown its first form again."""
        assert op._before_growth
        proto, binding, annotations, count = op._before_growth
        self._rewire(op, op._input_edges()[:count])
        with self._changing(op):
            op._proto, op._binding, op._annotations = proto, binding, annotations
            op._before_growth = None
        for function in op._functions():
            self._library.add(function)

    @contextmanager
    def _changing(self, op: Operation) -> Iterator[None]:
        """Keeps the readers, the operands and the journal in step with a change."""
        op._edges, op._controls = op._input_edges(), op.control_inputs
        on_undo(self._change_back, op, dict(vars(op)))
        self._forget_reads(op)
        try:
            yield
        finally:
            self._note_reads(op)
        op._is_as_read, op._facts, op._mismatch = False, None, None
        self._change_count += 1
        if op._renew_outputs():
            for reader in self._readers_of(op):
                reader._edges = reader._input_edges()
                vars(reader).pop("_inputs", None)

    def _change_back(self, op: Operation, fields: Mapping[str, Any]) -> None:
        self._forget_reads(op)
        vars(op).clear()
        vars(op).update(fields)
        self._note_reads(op)
        self._change_count += 1

    def _scope_on(self, device: str, model_prefix: str = "") -> Scope:
        """The scope of the nodes on a device that were loaded or copied, and not built."""
        if (scope := self._scopes.get((device, model_prefix))) is None:
            scope = Scope(self)._replace(_device=device, _model_prefix=model_prefix)
            self._scopes[device, model_prefix] = scope
        return scope

    def _function(self, name: str) -> Function | None:
        return self._library.function(name)

    def _shared_name(self, scope: Scope, name: str) -> tuple[str, str]:
        # The node's own name is the same on every run, unlike a random one.
        node = wanted = scope._prefix + name
        while node in self._operations:
            node = f"{wanted}_{next(self._suffixes[wanted])}"
        return node.removeprefix(scope._prefix), AFTER_ITS_NODE.decode()

    def _claim_shared_name(self, wanted: bytes) -> bytes:
        """Returns a name for a state or a frame that no node of the graph has yet."""
        with _LOCK:
            name, numbers = wanted, itertools.count(1)
            while name in self._shared_names:
                name = b"%s_%d" % (wanted, next(numbers))
            self._shared_names.add(name)
        return name

    @cached_property
    def _shared_names(self) -> set[bytes]:
        """The names in use of variables, tables and the frames of old-style loops."""
        bodies = [f._body for f in [*self._library.functions.values()]]
        return shared_names(op for each in (self, *bodies) for op in each.operations)

    def _numpy(self, operand: Operand[Any]) -> NoReturn:
        raise RuntimeError(
            f"{operand!r} is in a graph, and has no value until the graph runs. "
            "Fetch it with opwright.Session, or build on opwright.Eager()."
        )

    def _static_shape(self, operand: Operand[Any]) -> Shape:
        from opwright._ir._facts import fact_of

        return fact_of(operand).static_shape

    def _describe(self, operand: Operand[Any]) -> str:
        try:
            shape = self._static_shape(operand)
        except Exception:
            return ""  # A `repr` is often part of the message for another error.
        return f", shape {shape}" if isinstance(shape, tuple) else ", unknown rank"

    def _why_no_value(self, operand: Operand[Any]) -> str:
        return "is in a graph"

    def __repr__(self) -> str:
        return f"<Graph of {len(self._operations)} nodes>"


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _check_shapes(graph: BaseGraph, op: Operation, inputs: Sequence[Any]) -> object:
    # Inference loads with the first node, so that importing us does not wait for it.
    from opwright._ir._facts import infer_new_node

    graph._check = infer_new_node
    return infer_new_node(graph, op, inputs)

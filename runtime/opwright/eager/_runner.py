"""TensorFlow's side of a `Session`: a copy of the graph that keeps up with it."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright._formats import Reference
from opwright._schema import _origin
from opwright._schema._errors import ArgumentError
from opwright._schema._walk import walk
from opwright.eager import _adapter, _operands, _registration
from opwright.graph import Graph
from opwright.graph._size import serialize
from opwright_proto.graph_pb2 import GraphDef

_NODE_IN_A_MESSAGE = re.compile(r"\{\{node ([^}\s]+)\}\}|\[\[([^\]{\s]+)\]\]")
_TAG = re.compile(r"\{\{(?:function_)?node ([^}\s]+)\}\}")


class Runner:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._copy = tf.Graph()
        # TensorFlow's operation for each of ours, and ours for each of its names.
        self._nodes: dict[Operation, Any] = {}
        self._ours: dict[str, Operation] = {}
        self._prefixes: set[str] = set()
        self._functions: set[str] = set()
        self._changes = 0
        self._initialized = 0
        self._lock = threading.Lock()
        config = tf.compat.v1.ConfigProto()
        # Otherwise one node with no kernel would fail every run, needed or not.
        config.graph_options.place_pruned_graph = True
        self._session = tf.compat.v1.Session(graph=self._copy, config=config)

    def close(self) -> None:
        self._session.close()

    def run(
        self,
        fetches: Sequence[Operand[Any]],
        feeds: Mapping[Operand[Any], NDArray[Any]],
        targets: Sequence[Operation],
    ) -> list[NDArray[Any]]:
        for operand in fetches:
            operand._require_elements()
        with self._lock:
            initializers = self._graph._initializers[self._initialized :]
            ops = [*initializers, *targets, *(x.op for x in (*fetches, *feeds))]
            self._add(ops)
            fed = {self._feedable(x, array): array for x, array in feeds.items()}
            for batch in _batches(initializers):
                self._execute([self._nodes[op] for op in batch], fed)
                self._initialized += len(batch)
            wanted = [*map(self._tensor, fetches), *(self._nodes[t] for t in targets)]
        values = self._execute(wanted, fed)
        arrays = [
            _operands.as_array(values[i], x._dtype) for i, x in enumerate(fetches)
        ]
        # TensorFlow hands a fed array back as it is, or as a view.
        return [
            a.copy() if any(np.may_share_memory(a, b) for b in feeds.values()) else a
            for a in arrays
        ]

    def _tensor(self, operand: Operand[Any]) -> Any:
        return self._nodes[operand.op].outputs[operand._index]

    def _feedable(self, operand: Operand[Any], array: NDArray[Any]) -> Any:
        tensor = self._tensor(operand)
        if not tensor.shape.is_compatible_with(array.shape):
            raise ArgumentError(
                f"{_where(operand.op)}: it has the shape {tensor.shape}, "
                f"but was fed one of {array.shape}."
            )
        return tensor

    def _execute(self, wanted: list[Any], fed: Mapping[Any, NDArray[Any]]) -> Any:
        try:
            return self._session.run(wanted, fed) if wanted else []
        except tf.errors.OpError as error:
            # The first error has TensorFlow's words, without the stack of our import.
            first = error.__context__
            message = (first if isinstance(first, type(error)) else error).message
            raise _located(type(error), message, self._ours) from None

    def _add(self, wanted: Sequence[Operation]) -> None:
        """Copies these nodes and those that they need, so that no other can be in the way."""
        self._forget_changed()

        def new(operations: Iterable[Operation]) -> list[Operation]:
            return [op for op in operations if op not in self._nodes]

        operations = walk(new(wanted), lambda op: new(op._sources()))
        if not operations:
            return
        graph_def = GraphDef()
        self._graph._write(graph_def, operations, self._functions)
        _registration.load_libraries(graph_def)
        names = {op: self._free_name(op.name) for op in operations}
        tensors, controls = {}, {}
        for op, node in zip(operations, graph_def.node, strict=True):
            node.name = names[op]
            for index, text in enumerate(node.input):
                reference = Reference.parse(text)
                source = self._graph.operation(reference.node)
                theirs = self._nodes.get(source)
                name = theirs.name if theirs else names[source]
                if name != reference.node:
                    node.input[index] = text = str(reference._replace(node=name))
                if theirs and reference.is_control:
                    controls[name] = theirs
                elif theirs:
                    tensors[text] = theirs.outputs[reference.position or 0]
        ours = {name: op for op, name in names.items()}
        try:
            added = _adapter.import_nodes(
                self._copy, serialize(graph_def), tensors, controls
            )
        except tf.errors.OpError as error:
            lacking = [op for op in operations if self._is_lacking(op)]
            if lacking:
                raise _error(type(error), lacking[0], error.message) from None
            raise _located(type(error), error.message, {**self._ours, **ours}) from None
        self._nodes.update({ours[each.name]: each for each in added})
        self._ours.update(ours)
        self._functions.update(f.signature.name for f in graph_def.library.function)
        for name in ours:
            while (name := name.rpartition("/")[0]) and name not in self._prefixes:
                self._prefixes.add(name)

    def _forget_changed(self) -> None:
        """TensorFlow's nodes cannot change, so these and their readers are added again."""
        stale = {
            op for op in self._graph._changes[self._changes :] if op in self._nodes
        }
        self._changes = len(self._graph._changes)
        if stale:
            readers: dict[Operation, list[Operation]] = {}
            for op in self._nodes:
                for source in op._sources():
                    readers.setdefault(source, []).append(op)
            for op in walk(stale, lambda op: readers.get(op, ())):
                self._nodes.pop(op, None)

    def _free_name(self, wanted: str) -> str:
        """An import takes no name that is in use, not even as a prefix."""
        name = wanted
        while (
            name in self._ours
            or name in self._prefixes
            or (name != wanted and name in self._graph._operations)
        ):
            name += "_"
        return name

    def _is_lacking(self, op: Operation) -> bool:
        """Whether TensorFlow has no such op, which it says without naming the node."""
        op_def = _adapter.registered_op_def(op.type)
        if op_def is None:
            return self._graph._function(op.type) is None
        return bool(
            0 < op_def.deprecation.version <= self._graph._header.versions.producer
        )


def _located(
    error_class: Any, message: str, ours: Mapping[str, Operation]
) -> Exception:
    """An error that starts with the first node of ours that the message names."""
    for match in _NODE_IN_A_MESSAGE.finditer(message):
        # TensorFlow puts the nodes of an inlined function under its caller's name.
        name = match[1] or match[2]
        while name and name not in ours:
            name = name.rpartition("/")[0]
        if name:
            return _error(error_class, ours[name], message)
    error: Exception = error_class(None, None, message)
    return error


def _batches(initializers: Sequence[Operation]) -> list[list[Operation]]:
    """Groups that can share a run, since each run costs a pass over the graph."""
    batches: list[list[Operation]] = []
    for op in initializers:
        if not batches or _may_read_a_variable(op):
            batches.append([])
        batches[-1].append(op)
    return batches


def _may_read_a_variable(initializer: Operation) -> bool:
    if initializer.type != "AssignVariableOp" or not initializer._inputs:
        return True
    needed = walk([initializer._inputs[1]], lambda operand: operand.op._inputs or ())
    return any(
        x._dtype._kind == "opaque" or x._is_ref or x.op.control_inputs for x in needed
    )


def _where(op: Operation) -> str:
    place = f", built at {_origin.describe(op._origin)}" if op._origin else ""
    return f"Node '{op.name}' ({op.type}){place}"


def _error(error_class: Any, op: Operation, message: str) -> Exception:
    plain = _TAG.sub(r"\1", message)
    error: Exception = error_class(None, None, f"{_where(op)}: {plain}")
    return error

"""TensorFlow's side of a `Session`: a copy of the graph that keeps up with it."""

from __future__ import annotations

import graphlib
import re
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright._schema import _origin
from opwright._schema._errors import ArgumentError
from opwright.eager import _adapter, _operands, _registration
from opwright.graph import Graph
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.node_def_pb2 import NodeDef

_NODE_IN_A_MESSAGE = re.compile(r"\{\{node ([^}\s]+)\}\}|\[\[([^\]{\s]+)\]\]")
_TAG = re.compile(r"\{\{(?:function_)?node ([^}\s]+)\}\}")


class Runner:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._copy = tf.Graph()
        self._nodes: dict[str, Any] = {}
        self._import_error: Exception | None = None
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
            self._add(op.name for op in ops)
            fed = {self._feedable(x, array): array for x, array in feeds.items()}
            for batch in _batches(initializers):
                self._execute([self._nodes[op.name] for op in batch], fed)
                self._initialized += len(batch)
        wanted = [*map(self._tensor, fetches), *(self._nodes[t.name] for t in targets)]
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
        return self._nodes[operand.op.name].outputs[operand._index]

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
            raise self._located(type(error), message) from None

    def _add(self, names: Iterable[str]) -> None:
        """Copies these nodes and those that they need."""
        missing = [name for name in names if name not in self._nodes]
        if not missing:
            return
        graph_def = self._graph.to_graph_def()
        if not self._nodes and self._import_error is None:
            try:
                _registration.import_graph(self._copy, graph_def)
            except (ValueError, tf.errors.OpError, FileNotFoundError) as error:
                # A graph cannot lose a node, so a bad one must not stop the others.
                self._import_error = error
                _registration.import_graph(
                    self._copy, GraphDef(versions=graph_def.versions)
                )
            else:
                self._nodes = {op.name: op for op in self._copy.get_operations()}
                return
        nodes = self._in_order(missing, {node.name: node for node in graph_def.node})
        _registration.add_to_graph(self._copy, graph_def.library.function)
        for node in nodes:
            self._add_node(node)

    def _in_order(
        self, names: list[str], nodes: Mapping[str, NodeDef]
    ) -> list[NodeDef]:
        needs: dict[str, list[str]] = {}
        while names:
            name = names.pop()
            if name not in needs:
                sources = (x.lstrip("^").partition(":")[0] for x in nodes[name].input)
                needs[name] = [s for s in sources if s not in self._nodes]
                names += needs[name]
        try:
            return [nodes[n] for n in graphlib.TopologicalSorter(needs).static_order()]
        except graphlib.CycleError:
            # Only an import can add the loops of a TensorFlow 1 graph.
            message = str(self._import_error)
            raise self._located(tf.errors.InvalidArgumentError, message) from None

    def _add_node(self, node: NodeDef) -> None:
        op = self._graph.operation(node.name)
        _registration.load_library(op._binding.spec)
        inputs, controls = [], []
        for source in node.input:
            name, _, index = source.partition(":")
            if name.startswith("^"):
                controls.append(self._nodes[name[1:]])
            else:
                inputs.append(self._nodes[name].outputs[int(index or 0)])
        theirs = tf.compat.v1.NodeDef.FromString(node.SerializeToString())
        try:
            added = _adapter.add_node(self._copy, theirs, inputs, controls)
        except ValueError as error:
            raise _error(tf.errors.InvalidArgumentError, op, str(error)) from None
        except tf.errors.OpError as error:
            raise _error(type(error), op, error.message) from None
        self._nodes[node.name] = added

    def _located(self, error_class: Any, message: str) -> Exception:
        """An error that starts with the first node of ours that the message names."""
        known = {op.name: op for op in self._graph.operations}
        for match in _NODE_IN_A_MESSAGE.finditer(message):
            # TensorFlow puts the nodes of an inlined function under its caller's name.
            name = match[1] or match[2]
            while name and name not in known:
                name = name.rpartition("/")[0]
            if name:
                return _error(error_class, known[name], message)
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
    waiting, seen = [initializer._inputs[1]], set()
    while waiting:
        operand = waiting.pop()
        op = operand.op
        if operand._dtype._kind == "opaque" or operand._is_ref or op.control_inputs:
            return True
        if op not in seen:
            seen.add(op)
            waiting += op._inputs or ()
    return False


def _where(op: Operation) -> str:
    place = f", built at {_origin.describe(op._origin)}" if op._origin else ""
    return f"Node '{op.name}' ({op.type}){place}"


def _error(error_class: Any, op: Operation, message: str) -> Exception:
    plain = _TAG.sub(r"\1", message)
    error: Exception = error_class(None, None, f"{_where(op)}: {plain}")
    return error

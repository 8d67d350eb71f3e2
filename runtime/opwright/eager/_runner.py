"""TensorFlow's side of a `Session`: a copy of the graph that keeps up with it."""

from __future__ import annotations

import math
import re
import threading
import time
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from opwright._formats import all_nodes
from opwright._ir._calling import flow_of
from opwright._ir._kernels import with_kernel_advice
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._size import serialize
from opwright._ir._walks import upstream
from opwright._ir._writing import write_part
from opwright._model._base import ModelGraph
from opwright._model._signatures import WRONG_WHEN_FETCHED
from opwright._schema._errors import ArgumentError
from opwright.eager import _adapter, _operands, _registration
from opwright.eager._errors import KERNEL_ERRORS
from opwright.eager._seeded import calls_to_expand, expansion_of
from opwright_proto.graph_pb2 import GraphDef

_T = TypeVar("_T")

# No node of ours has a name under this one in the copy.
_OWN_SCOPE = "opwright.session"
_ALIGNMENT = 64
_LEAST_BYTES_TO_ALIGN = 2**16
_SECONDS_TO_CLOSE = 2
_SECONDS_TO_UNWIND = 0.1
_MOST_ELEMENTS_IN_AN_OUTLINE = 1024
_NODE_IN_A_MESSAGE = re.compile(r"\{\{node ([^}\s]+)\}\}|\[\[([^\]{\s]+)\]\]")
_TAG = re.compile(r"\{\{(?:function_)?node ([^}\s]+)\}\}")


class _PatientSession(tf.compat.v1.Session):  # type: ignore[misc]
    """Waits a moment before it frees its kernels, if a run has just failed.

    A call that cannot set up its function ends the run while it holds a lock in its
    kernel. Freeing that aborts the process, and nothing says when the lock is released.
    """

    busy_until = 0.0

    def close(self) -> None:
        """TensorFlow also calls this for a session that is dropped."""
        time.sleep(max(0.0, self.busy_until - time.monotonic()))
        super().close()


class Runner:
    def __init__(self, graph: ModelGraph, config: Any, target: str) -> None:
        self._graph = graph
        self._copy = tf.Graph()
        # TensorFlow's operation for each of ours, and ours for each of its names.
        self._nodes: dict[Operation, Any] = {}
        self._ours: dict[str, Operation] = {}
        # What `_nodes` was each time before a gradient gave a node further outputs.
        self._earlier: list[dict[Operation, Any]] = []
        # For each call that runs as its nodes, those nodes by name.
        self._expansions: dict[Operation, Mapping[str, Operation]] = {}
        self._identities: dict[Any, Any] = {}
        self._prefixes = {_OWN_SCOPE}
        self._functions: set[str] = set()
        self._change_count = 0
        self._lock = threading.RLock()
        # The copy's nodes once more, but for the values of large constants.
        self._outline = b""
        self._target, self._config = target, tf.compat.v1.ConfigProto()
        self._config.CopyFrom(_adapter.process_config() if config is None else config)
        options = self._config.graph_options
        if config is None or not options.HasField("optimizer_options"):
            # Grappler folds constants too. The older pass crashes on a long loop of them.
            options.optimizer_options.opt_level = options.optimizer_options.L0
            options.optimizer_options.do_common_subexpression_elimination = True
        self._config.allow_soft_placement |= graph._state.is_loaded
        # On a server, sessions would otherwise share variables, and reset each other's.
        self._config.isolate_session_state |= bool(target)
        self._session = _PatientSession(target, self._copy, self._config)

    def close(self) -> None:
        if not self._target:
            self._session.close()
            return
        # TensorFlow waits for ever for a server that has died.
        closer = threading.Thread(target=self._session.close, daemon=True)
        closer.start()
        closer.join(_SECONDS_TO_CLOSE)

    def run(
        self,
        fetches: Sequence[Operand[Any]],
        feeds: Mapping[Operand[Any], NDArray[Any]],
        targets: Sequence[Operation],
        timeout: float | None,
        paths: Mapping[str, NDArray[Any]],
    ) -> list[NDArray[Any]]:
        """`paths` are fed to the nodes of those names, unless `feeds` has another value."""
        with self._lock:
            operands = [*fetches, *feeds]
            nodes = self.add([*targets, *(x.op for x in operands)], timeout, operands)
            fed = {
                self._nodes[op].outputs[0]: paths[op.name]
                for op in self._graph._nodes_among(paths)
                if op in self._nodes
            }
            for operand, array in feeds.items():
                tensor = nodes[operand.op].outputs[operand._index]
                _require_shape(operand, tensor, array)
                fed[tensor] = _owned(array)
            tensors = [
                self._fetchable(x, nodes[x.op].outputs[x._index], fed) for x in fetches
            ]
            operations = [nodes[op] for op in targets]
        # TensorFlow refuses to fetch what is fed.
        values = iter(
            self.execute([x for x in tensors if x not in fed], operations, fed, timeout)
        )
        arrays = [
            _operands.as_array(fed[tensor] if tensor in fed else next(values), x._dtype)
            for tensor, x in zip(tensors, fetches, strict=True)
        ]
        # TensorFlow hands a fed array back as it is, or as a view.
        return [
            a.copy() if any(np.may_share_memory(a, b) for b in fed.values()) else a
            for a in arrays
        ]

    def beside(self, op: Operation, make: Callable[..., _T], *more: object) -> _T:
        """Builds with TensorFlow's own functions on the copy of a node."""
        with self._building():
            return make(self._nodes[op], *more)

    @contextmanager
    def _building(self) -> Iterator[None]:
        with (
            self._lock,
            self._copy.as_default(),
            self._copy.name_scope(f"{_OWN_SCOPE}/"),
        ):
            yield

    def _fetchable(
        self, operand: Operand[Any], tensor: Any, fed: Container[Any]
    ) -> Any:
        if operand.op.type not in WRONG_WHEN_FETCHED or tensor in fed:
            return tensor
        if tensor not in self._identities:
            with self._copy.device(tensor.device), self._building():
                self._identities[tensor] = tf.raw_ops.Identity(input=tensor)
        return self._identities[tensor]

    def execute(
        self,
        tensors: Sequence[Any],
        operations: Sequence[Any],
        fed: Mapping[Any, NDArray[Any]],
        timeout: float | None = None,
    ) -> list[Any]:
        """Runs TensorFlow's own tensors and operations."""
        if not tensors and not operations:
            return []
        options = b""
        if timeout:
            limit = tf.compat.v1.RunOptions(timeout_in_ms=_in_ms(timeout))
            options = limit.SerializeToString()
        try:
            return _adapter.run_session(
                self._session, tensors, operations, fed, options
            )
        except tf.errors.OpError as error:
            if self._functions:
                self._session.busy_until = time.monotonic() + _SECONDS_TO_UNWIND
            raise _located(type(error), error.message, self._ours) from None

    def add(
        self,
        wanted: Iterable[Operation],
        timeout: float | None = None,
        operands: Sequence[Operand[Any]] = (),
    ) -> Mapping[Operation, Any]:
        """Copies these nodes and those that they need, so that no other can be in the way.

        Returns:
            TensorFlow's operation for each of them, which has these `operands`.
        """
        wanted = [*wanted]
        with self._lock:
            if self._change_count != self._graph._change_count:
                self._catch_up(timeout)
            # A run that needs nothing of a gradient goes on with the kernels that it had.
            for nodes in self._earlier:
                if all(op in nodes for op in wanted) and all(
                    x._index < len(nodes[x.op].outputs) for x in operands
                ):
                    return nodes
            if missing := [op for op in wanted if op not in self._nodes]:
                self._add(missing, timeout)
            return self._nodes

    def _add(self, wanted: Sequence[Operation], timeout: float | None) -> None:
        operations = upstream(wanted, self._nodes)
        own = [op for op in operations if op._graph is self._graph]
        expansions = {call: expansion_of(call) for call in calls_to_expand(own)}
        gathers = {call: nodes[call.name] for call, nodes in expansions.items()}
        if gathers:
            operations = upstream([*operations, *gathers.values()], self._nodes)
            operations = [op for op in operations if op not in gathers]
        ours: dict[str, Operation] = {}
        for op in operations:
            ours[self._free_name(op.name, ours)] = op
        names = {op: name for name, op in ours.items()}
        names |= {call: names[gather] for call, gather in gathers.items()}

        def name_of(op: Operation) -> str:
            return names.get(op) or self._nodes[op].name

        graph_def, library = GraphDef(), self._graph._library
        functions = [
            f for f in [*library.functions.values()] if f.name not in self._functions
        ]
        write_part(self._graph, graph_def, operations, functions, name_of)
        _registration.load_libraries(graph_def)
        if self._graph._state.is_loaded and not self._target:
            _leave_the_cluster(graph_def)
        tensors, controls = {}, dict[str, Any]()
        for op in operations:
            for edge in (x for x in op._input_edges() if x.op not in names):
                theirs = self._nodes[edge.op]
                if edge.position >= len(theirs.outputs):
                    raise op._error(
                        f"it reads {edge.name!r}, but there is no such tensor"
                    )
                tensors[f"{theirs.name}:{edge.position}"] = theirs.outputs[
                    edge.position
                ]
            controls |= {
                name_of(x): self._nodes[x] for x in op.control_inputs if x not in names
            }
        outline = self._outline + _outline_of(graph_def)
        try:
            self._try_placing(outline, timeout)
            added = _adapter.import_nodes(
                self._copy, serialize(graph_def), tensors, controls
            )
        except tf.errors.OpError as error:
            lacking = [op for op in operations if self._is_lacking(op)]
            if lacking:
                raise _error(type(error), lacking[0], error.message) from None
            raise _located(type(error), error.message, {**self._ours, **ours}) from None
        self._nodes.update({ours[each.name]: each for each in added})
        self._nodes.update({call: self._nodes[x] for call, x in gathers.items()})
        self._expansions.update(expansions)
        self._ours.update(ours)
        self._outline = outline
        self._functions.update(f.signature.name for f in graph_def.library.function)
        for name in ours:
            while (name := name.rpartition("/")[0]) and name not in self._prefixes:
                self._prefixes.add(name)

    def _try_placing(self, outline: bytes, timeout: float | None) -> None:
        """Tries the nodes in another session, since one that fails there fails for ever.

        `place_pruned_graph` would spare us this, but it turns off every optimization.
        """
        trial, config = tf.Graph(), tf.compat.v1.ConfigProto()
        _adapter.import_unwrapped(trial, outline)
        config.CopyFrom(self._config)
        if timeout:
            config.operation_timeout_in_ms = _in_ms(timeout)
        session = tf.compat.v1.Session(self._target, trial, config)
        with closing(session):
            _adapter.place_nodes(session)

    def _catch_up(self, timeout: float | None) -> None:
        """TensorFlow's nodes cannot gain outputs, so those that have grown are added again."""
        self._change_count = self._graph._change_count
        grown = [
            op
            for op in self._nodes
            if op._graph is self._graph and self._has_grown(op, op)
        ]
        if not grown:
            return
        self._earlier.append(dict(self._nodes))
        extended = {op: x for op in grown if (x := self._extension_of(op))}
        for op in self._graph._downstream(op for op in grown if op not in extended):
            self._nodes.pop(op, None)
            self._expansions.pop(op, None)
        for call, nodes in extended.items():
            if call in self._nodes:
                self._extend(call, nodes, timeout)

    def _has_grown(self, old: Operation, new: Operation) -> bool:
        return bool(new._before_growth or new is not old) and len(
            self._nodes[old].outputs
        ) < len(new.outputs)

    def _extension_of(self, call: Operation) -> Mapping[str, Operation] | None:
        """A new expansion of a grown call, if it can share all that the earlier one computes."""
        if call not in self._expansions:
            return None
        old, new = self._expansions[call], expansion_of(call)
        grown = (
            x for name, x in new.items() if flow_of(x) and old.get(name) in self._nodes
        )
        return None if any(self._has_grown(old[x.name], x) for x in grown) else new

    def _extend(
        self, call: Operation, nodes: Mapping[str, Operation], timeout: float | None
    ) -> None:
        """Adds only what a call's gradient reads. Its readers so far stay as they are."""
        for name, old in self._expansions[call].items():
            if (
                name in nodes
                and old in self._nodes
                and not self._has_grown(old, nodes[name])
            ):
                self._nodes[nodes[name]] = self._nodes[old]
        self._add([gather := nodes[call.name]], timeout)
        before, after = self._nodes[call].outputs, self._nodes[gather]
        self._nodes[call] = _adapter.with_outputs(
            after, [*before, *after.outputs[len(before) :]]
        )
        self._expansions[call] = nodes

    def _free_name(self, wanted: str, taken: Container[str]) -> str:
        """An import takes no name that is in use, not even as a prefix."""
        name = wanted
        while (
            name in self._ours
            or name in taken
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


def _require_shape(operand: Operand[Any], tensor: Any, array: NDArray[Any]) -> None:
    if not tensor.shape.is_compatible_with(array.shape):
        raise ArgumentError(
            f"Node {operand.op._where()}: it has the shape {tensor.shape}, "
            f"but was fed one of {array.shape}."
        )


def _owned(array: NDArray[Any]) -> NDArray[Any]:
    """A copy to feed, since TensorFlow may keep a fed array's memory in a variable.

    It does so with one that is aligned, and copies any other. This copy is aligned, so
    that there is no second.
    """
    if array.dtype.hasobject or array.nbytes < _LEAST_BYTES_TO_ALIGN:
        return np.array(array, order="C")
    buffer = np.empty(array.nbytes + _ALIGNMENT, np.uint8)
    owned = np.ndarray(
        array.shape, array.dtype, buffer, -buffer.ctypes.data % _ALIGNMENT
    )
    owned[...] = array
    return owned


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


def _leave_the_cluster(graph_def: GraphDef) -> None:
    """Soft placement finds another device, but not another job or task."""
    for node in all_nodes(graph_def):
        if node.device:
            parts = node.device.split("/")
            kept = [x for x in parts if not x.startswith(("job:", "replica:", "task:"))]
            node.device = "/".join(kept)


def _outline_of(graph_def: GraphDef) -> bytes:
    """The graph with placeholders for its large constants, serialized.

    Concatenating serialized messages merges them, so each new part is appended.
    """
    outline = GraphDef(versions=graph_def.versions, library=graph_def.library)
    for node in graph_def.node:
        tensor = node.attr["value"].tensor if node.op == "Const" else None
        sizes = [dim.size for dim in tensor.tensor_shape.dim] if tensor else []
        if tensor is None or math.prod(sizes) <= _MOST_ELEMENTS_IN_AN_OUTLINE:
            outline.node.append(node)
            continue
        stand_in = outline.node.add(
            name=node.name, op="Placeholder", input=node.input, device=node.device
        )
        stand_in.attr["dtype"].type = tensor.dtype
        stand_in.attr["shape"].shape.CopyFrom(tensor.tensor_shape)
    return serialize(outline)


def _in_ms(seconds: float) -> int:
    return math.ceil(seconds * 1000)


def _error(error_class: Any, op: Operation, message: str) -> Exception:
    plain = _TAG.sub(r"\1", message)
    if issubclass(error_class, KERNEL_ERRORS):
        plain = with_kernel_advice(op, plain)
    error: Exception = error_class(None, None, f"Node {op._where()}: {plain}")
    return error

"""Moves values into and out of a session's variables, tables and iterators."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from opwright._ir._op_kinds import DENSE_TABLES, ITERATORS, VARIABLES
from opwright._model import _contents
from opwright._model._base import ModelGraph
from opwright._model._stored import Declared, Held
from opwright._schema._dtypes import DType, String, Variant
from opwright.eager import _operands
from opwright.eager._runner import Runner

# Values go in so many at a time, which bounds the memory and the size of a request.
_BATCH_BYTES = 2**28
# What a pipeline's functions do to other state is saved, or named, with that state.
_IGNORE_EXTERNAL_STATE = 1

_Accessor = Callable[[Any, Sequence[int]], Any]


class Transfer:
    """Goes by the names of nodes. A variant, which has no NumPy form, passes as bytes."""

    def __init__(self, graph: ModelGraph, runner: Runner) -> None:
        self._graph, self._runner = graph, runner
        self._accessors: dict[tuple[_Accessor, str], Any] = {}

    def dtypes(self, name: str) -> Sequence[type[DType] | None]:
        """Of a variable's or an iterator's one value, or of a table's two."""
        op = self._graph.operation(name)
        if op.type in VARIABLES:
            return [Declared.by(op).dtype]
        if op.type in ITERATORS:
            return [Variant]
        return _contents.table_dtypes(self._graph, name)

    def filled(self, names: Sequence[str]) -> list[str]:
        """The variables among these that have a value, and the tables that have entries."""
        tests = self._accessors_of(_test, names)
        return [*itertools.compress(names, self._runner.execute(tests, [], {}))]

    def fetch(self, names: Sequence[str]) -> dict[str, tuple[Held, ...]]:
        """Reads them all in one run."""
        tensors = [x for each in self._accessors_of(_reader, names) for x in each]
        results, values = iter(self._runner.execute(tensors, [], {})), {}
        for name in names:
            dtypes = [String if x is Variant else x for x in self.dtypes(name) if x]
            held = [Held(_operands.as_array(next(results), x), x) for x in dtypes]
            if len(held) == 2 and self._graph.operation(name).type not in DENSE_TABLES:
                held = _sorted(*held)
            values[name] = tuple(held)
        return values

    def assign(
        self,
        names: Sequence[str],
        read: Callable[[str], Sequence[NDArray[Any]] | None],
        timeout: float | None = None,
    ) -> None:
        """Stores what `read` gives for each name, unless None. TensorFlow may keep the arrays."""
        fed: dict[Any, NDArray[Any]] = {}
        batch, size = [], 0
        writers = self._accessors_of(_writer, names, timeout)
        for name, (*placeholders, writer) in zip(names, writers, strict=True):
            if (arrays := read(name)) is None:
                continue
            batch.append(writer)
            fed.update(zip(placeholders, arrays, strict=True))
            if (size := size + sum(array.nbytes for array in arrays)) > _BATCH_BYTES:
                self._runner.execute([], batch, fed, timeout)
                fed, batch, size = {}, [], 0
        self._runner.execute([], batch, fed, timeout)

    def _accessors_of(
        self, make: _Accessor, names: Iterable[str], timeout: float | None = None
    ) -> list[Any]:
        nodes = [*map(self._graph.operation, names)]
        self._runner.add(nodes, timeout)
        for op in nodes:
            if (make, op.name) not in self._accessors:
                dtypes = [x.enum for x in self.dtypes(op.name) if x]
                self._accessors[make, op.name] = self._runner.beside(op, make, dtypes)
        return [self._accessors[make, op.name] for op in nodes]


def _sorted(keys: Held, values: Held) -> list[Held]:
    """A table gives its entries in an order that differs from run to run."""
    order = np.argsort(keys.array)
    return [Held(each.array[order], each.dtype) for each in (keys, values)]


def _table_op(name: str, handle: Any) -> Any:
    return getattr(tf.raw_ops, f"{name}V2" if handle.dtype == tf.resource else name)


def _writer(node: Any, dtypes: Sequence[int]) -> list[Any]:
    """Placeholders, and then the operation that stores what they are fed."""
    raw, handle = tf.raw_ops, node.outputs[0]
    if dtypes == [Variant.enum]:
        fed = [raw.Placeholder(dtype=tf.string)]
        value = raw.ParseTensor(serialized=fed[0], out_type=tf.variant)
    else:
        fed = [raw.Placeholder(dtype=dtype) for dtype in dtypes]
        value = fed[-1]
    if node.type == "VarHandleOp":
        op = raw.AssignVariableOp(resource=handle, value=value)
    elif node.type in VARIABLES:
        op = raw.Assign(ref=handle, value=value, validate_shape=False).op
    elif node.type in ITERATORS:
        op = raw.DeserializeIterator(resource_handle=handle, serialized=value)
    else:
        write = _table_op("LookupTableImport", handle)
        op = write(table_handle=handle, keys=fed[0], values=value)
    return [*fed, op]


def _reader(node: Any, dtypes: Sequence[int]) -> Sequence[Any]:
    raw, handle = tf.raw_ops, node.outputs[0]
    if len(dtypes) == 2:
        read = _table_op("LookupTableExport", handle)
        return [*read(table_handle=handle, Tkeys=dtypes[0], Tvalues=dtypes[1])]
    value = handle
    if node.type == "VarHandleOp":
        value = raw.ReadVariableOp(resource=handle, dtype=dtypes[0])
    elif node.type in ITERATORS:
        value = raw.SerializeIterator(
            resource_handle=handle, external_state_policy=_IGNORE_EXTERNAL_STATE
        )
    return [raw.SerializeTensor(tensor=value) if dtypes == [Variant.enum] else value]


def _test(node: Any, dtypes: Sequence[int]) -> Any:
    handle = node.outputs[0]
    if node.type == "VarHandleOp":
        return tf.raw_ops.VarIsInitializedOp(resource=handle)
    if node.type in VARIABLES:
        return tf.raw_ops.IsVariableInitialized(ref=handle)
    return _table_op("LookupTableSize", handle)(table_handle=handle)

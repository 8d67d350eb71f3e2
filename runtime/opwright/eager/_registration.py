"""Makes TensorFlow know the op libraries and the functions that ops need."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import tensorflow as tf

from opwright._schema import libraries
from opwright._schema._spec import AWAITING_LIBRARIES, OpSpec
from opwright.eager import _adapter
from opwright_proto.function_pb2 import FunctionDef
from opwright_proto.graph_pb2 import GraphDef


def load_library(spec: OpSpec) -> None:
    """Loads an op's library, unless TensorFlow has the op, and holds it against ours."""
    if spec not in AWAITING_LIBRARIES:
        return
    failures = libraries.load_for(
        spec.name,
        str(spec),
        spec.libraries,
        is_registered=lambda: _adapter.registered_op_def(spec.name) is not None,
        has_kernel=lambda: _adapter.has_kernel(spec.name),
        load_file=_adapter.load_library,
    )
    if failures:
        raise next(iter(failures.values()))
    if spec.must_match_library:
        op_def = _adapter.registered_op_def(spec.name)
        libraries.require_same(str(spec), libraries.signature(spec.op_def), op_def)
    AWAITING_LIBRARIES.discard(spec)


def load_libraries(graph_def: GraphDef) -> None:
    """Loads the libraries of the ops in a graph and in its functions."""
    if waiting := list(AWAITING_LIBRARIES):
        # A node holds only its op's name, so look among the wrappers in use.
        names = {node.op for node in graph_def.node}
        names |= {node.op for f in graph_def.library.function for node in f.node_def}
        for spec in waiting:
            if spec.name in names:
                load_library(spec)


def add_to_context(functions: Iterable[FunctionDef]) -> None:
    """Lets eager ops call these functions."""
    for function in functions:
        name = function.signature.name
        if not _adapter.has_eager_function(name):
            load_libraries(GraphDef(node=function.node_def))
            _adapter.add_eager_function(function.SerializeToString())


def add_to_graph(graph: Any, functions: Iterable[Any]) -> None:
    """Lets the nodes of a `tf.Graph` call these `FunctionDef`s, ours or its own."""
    new = GraphDef()
    new.versions.producer = graph.graph_def_versions.producer
    for function in functions:
        if not _adapter.has_function(graph, function.signature.name):
            new.library.function.add().ParseFromString(function.SerializeToString())
    if new.library.function:
        load_libraries(new)
        theirs = tf.compat.v1.GraphDef.FromString(new.SerializeToString())
        with graph.as_default():
            tf.import_graph_def(theirs, name="")

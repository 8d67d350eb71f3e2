"""Makes TensorFlow know the op libraries and the functions that ops need."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import Any

import tensorflow as tf

from opwright._calls._results import OpClass
from opwright._schema._spec import OpSpec
from opwright.eager import _adapter
from opwright_proto.function_pb2 import FunctionDef
from opwright_proto.graph_pb2 import GraphDef


def load_library(spec: OpSpec) -> None:
    """Loads an op's library, unless it has none or TensorFlow has the op already."""
    if spec.library and _adapter.registered_op_def(spec.name) is None:
        if not os.path.isfile(spec.library):
            raise FileNotFoundError(
                f"{spec} needs the op library {spec.library}, which is missing. Build "
                "it there, or generate the package again from where it is now."
            )
        _adapter.load_library(spec.library)


def load_libraries(graph_def: GraphDef) -> None:
    """Loads the libraries of the ops in a graph and in its functions."""
    nodes = [*graph_def.node]
    nodes += [node for f in graph_def.library.function for node in f.node_def]
    unknown = {node.op for node in nodes if not _adapter.registered_op_def(node.op)}
    if unknown:
        # A node holds only its op's name, so look among the wrappers in use.
        for op_class in _subclasses(OpClass):
            spec = vars(op_class).get("_spec")
            if spec and spec.name in unknown:
                load_library(spec)


def _subclasses(cls: type[OpClass]) -> Iterator[type[OpClass]]:
    for subclass in cls.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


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

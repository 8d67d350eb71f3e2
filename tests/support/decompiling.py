"""Decompiles a model, builds it again, and compares the two by TensorFlow's rules."""

import runpy
import warnings
from functools import cache

import tensorflow as tf
from tensorflow.python.framework import op_def_registry

import opwright as ow
from opwright_codegen import _bundled
from opwright_codegen.model_tools import read_model
from opwright_codegen.model_tools.decompile import decompile, write_module
from opwright_codegen.op_model import resolve
from opwright_codegen.registry import load_registry
from opwright_tf import Ops


@cache
def _package():
    return resolve(load_registry(_bundled.SETTINGS.ops, _bundled.SETTINGS.api))


def decompile_to(model, module):
    decompiled = decompile(read_model(model), {"opwright_tf": _package()})
    write_module(decompiled, module, replace=True)
    return module


def rebuild(module):
    graph = ow.Graph()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # Old models, old ops.
        runpy.run_path(str(module))["build"](Ops(graph))
    return graph.to_graph_def()


def assert_same_graph(rebuilt, original):
    got, wanted = _parts(rebuilt), _parts(original)
    assert sorted(got) == sorted(wanted)
    for key, part in wanted.items():
        # As bytes, so that a NaN equals itself and -0.0 differs from 0.0.
        assert _bytes(got[key]) == _bytes(part), f"{key}:\n{got[key]}\n{part}"


def _bytes(message):
    return message.SerializeToString(deterministic=True)


def _parts(ours):
    """Each node, each function without its nodes, and the rest, in one spelling."""
    graph = tf.compat.v1.GraphDef.FromString(ours.SerializeToString())
    parts = {("", node.name): _normal(node) for node in graph.node}
    for function in graph.library.function:
        name = function.signature.name
        parts |= {(name, node.name): _normal(node) for node in function.node_def}
        function.ClearField("node_def")
        for index in [i for i, attrs in function.arg_attr.items() if not attrs.attr]:
            del function.arg_attr[index]
        parts[name, ""] = function
    rest = tf.compat.v1.GraphDef(version=graph.version, versions=graph.versions)
    rest.library.gradient.extend(graph.library.gradient)
    rest.library.registered_gradients.extend(graph.library.registered_gradients)
    return {**parts, ("", ""): rest}


def _normal(original):
    node = tf.compat.v1.NodeDef()
    node.CopyFrom(original)
    node.input[:] = [
        x.removesuffix(":0") if x.count(":") == 1 else x for x in node.input
    ]
    op_def = op_def_registry.get(node.op)
    for attr in op_def.attr if op_def else ():
        if attr.name not in node.attr:
            node.attr[attr.name].CopyFrom(attr.default_value)
        if attr.type == "tensor":
            _normalize_tensor(node.attr[attr.name].tensor)
    return node


def _normalize_tensor(proto):
    shape = tf.TensorShape(proto.tensor_shape)
    if proto.dtype in (tf.variant, tf.resource) or shape.num_elements() > 10**7:
        return
    value = tf.io.parse_tensor(proto.SerializeToString(), proto.dtype).numpy()
    if proto.dtype == tf.string:
        proto.CopyFrom(tf.make_tensor_proto(value, tf.string))
    else:
        content = value.tobytes()
        proto.CopyFrom(
            type(proto)(
                dtype=proto.dtype, tensor_shape=shape.as_proto(), tensor_content=content
            )
        )

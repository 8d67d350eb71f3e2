"""A case as plain nodes whose attrs can be changed, and two ways to run them."""

import uuid
import warnings
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import tensorflow as tf
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.eager import context, execute
from tensorflow.python.framework import op_def_library

import opwright as ow
import opwright_tf
from opwright._schema import FIELDS, kind_of
from tests.support import op_cases
from tests.support.op_docs import ours


class SetupError(Exception):
    """A node before the one on trial failed."""


@dataclass(frozen=True)
class Node:
    """An input is an array, which takes the dtype that the attrs ask for, or else a
    node's name with an output's index. A dtype is its number."""

    name: str
    op: str
    inputs: tuple
    attrs: dict
    after: tuple

    def with_attrs(self, **attrs):
        return replace(self, attrs={**self.attrs, **attrs})

    def tensors(self, args):
        """For each tensor of these args of the OpDef, the arg's name and the dtype."""
        for arg in args:
            if arg.type_list_attr:
                dtypes = self.attrs[arg.type_list_attr]
            else:
                count = self.attrs[arg.number_attr] if arg.number_attr else 1
                dtypes = [arg.type or self.attrs[arg.type_attr]] * count
            yield from ((arg.name, dtype) for dtype in dtypes)


@cache
def op_def(op):
    return op_def_pb2.OpDef.FromString(ours()[op].op_def.SerializeToString())


def nodes_of(case):
    """The case's nodes in order, up to that of its op."""
    graph = ow.Graph(strict=False)
    with warnings.catch_warnings(action="ignore"):
        op_cases.build(case.call, opwright_tf.Ops(graph).scope)
    written = tf.compat.v1.GraphDef.FromString(graph.to_graph_def().SerializeToString())
    arrays, nodes = {}, []
    for node in written.node:
        if node.op == "Const":
            arrays[node.name] = tf.make_ndarray(node.attr["value"].tensor)
            continue
        data = [x.partition(":") for x in node.input if x[0] != "^"]
        inputs = tuple(arrays.get(name, (name, int(i or 0))) for name, _, i in data)
        after = tuple(x[1:] for x in node.input if x[0] == "^" and x[1:] not in arrays)
        attrs = {
            attr.name: _plain(node.attr[attr.name], attr)
            for attr in op_def(node.op).attr
            if attr.type != "tensor"  # An eager call cannot pass one.
        }
        nodes.append(Node(node.name, node.op, inputs, attrs, after))
    last = max(index for index, node in enumerate(nodes) if node.op == case.op)
    return tuple(nodes[: last + 1])


def _plain(value, attr):
    kind, is_list = kind_of(attr.type)
    field = FIELDS[kind]
    read = (lambda x: x) if kind != "shape" else _sizes
    if not is_list:
        return read(getattr(value, field))
    return [*map(read, getattr(value.list, field))]


def _sizes(shape):
    return None if shape.unknown_rank else tf.TensorShape(shape).as_list()


def _tensor(array, dtype, constant):
    if dtype == tf.variant:
        value = tf.raw_ops.TensorListFromTensor(tensor=[1.0], element_shape=-1)
    elif dtype == tf.resource:
        name = uuid.uuid4().hex
        value = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[], shared_name=name)
    else:
        return constant(_converted(array, dtype), dtype)
    return tf.raw_ops.Fill(dims=np.int32(array.shape), value=value)


def _converted(array, dtype):
    """The nearest array of a dtype. Whole numbers made from fractions are above 0."""
    if array.dtype == dtype.as_numpy_dtype:
        return array
    if array.dtype == object:
        array = np.ones(array.shape, np.int32)
    array = array.view(array.dtype[0]) if array.dtype.names else array.real
    if dtype == tf.string:
        return array.astype(bytes).astype(object)
    if not (dtype.is_floating or dtype.is_complex) and array.dtype.kind not in "iub":
        array = np.ceil(np.abs(array.astype(np.float64)))
    return np.asarray(array).astype(dtype.as_numpy_dtype)


def _attrs(node):
    # Resources of one name are shared, and so are those of none.
    fresh = {"shared_name": uuid.uuid4().hex} if "shared_name" in node.attrs else {}
    return {**node.attrs, **fresh}


def _inputs(node, outputs, constant):
    inputs = []
    args = node.tensors(op_def(node.op).input_arg)
    for item, (name, dtype) in zip(node.inputs, args, strict=True):
        if isinstance(item, tuple):
            inputs.append(outputs[item[0]][item[1]])
        else:
            # Some of oneDNN's kernels take only a constant filter.
            make = tf.constant if name == "filter" else constant
            inputs.append(_tensor(item, tf.as_dtype(dtype), make))
    return inputs


def needs_a_graph(nodes):
    has_refs = any(arg.is_ref for node in nodes for arg in op_def(node.op).output_arg)
    return has_refs or op_def(nodes[-1].op).HasField("deprecation")


def run_eagerly(nodes):
    """The last node's error, or None."""
    outputs = {}
    for node in nodes:
        count = len([*node.tensors(op_def(node.op).output_arg)])
        attrs = tuple(x for pair in _attrs(node).items() for x in pair) or None
        inputs = _inputs(node, outputs, tf.constant)
        try:
            outputs[node.name] = execute.execute(
                node.op.encode(), count, inputs, attrs, context.context()
            )
        except (tf.errors.OpError, UnicodeDecodeError) as error:
            if node is not nodes[-1]:
                raise SetupError(error) from error
            return error
    # So does a kernel that only holds the place of oneDNN's. A graph tells them apart.
    is_empty = {x.shape == (0,) for x in outputs[nodes[-1].name]} == {True}
    return ValueError("every output is empty") if is_empty else None


def run_in_a_graph(nodes):
    """The last node's error, or None."""
    error = _graph_error(nodes)
    if error and nodes[:-1] and (earlier := _graph_error(nodes[:-1])):
        raise SetupError(earlier) from earlier
    return error


def _graph_error(nodes):
    outputs, built = {}, {}
    with tf.Graph().as_default() as graph:
        if removed_in := op_def(nodes[-1].op).deprecation.version:
            old = tf.compat.v1.GraphDef(versions={"producer": removed_in - 1})
            tf.import_graph_def(old)
        try:
            for node in nodes:
                with graph.control_dependencies([built[x] for x in node.after]):
                    built[node.name] = _add(graph, node, outputs)
                outputs[node.name] = built[node.name].outputs
            # A missing output is an error only once something reads it.
            readers = [tf.raw_ops.Identity(input=x).op for x in outputs[node.name]]
            with tf.compat.v1.Session() as session:
                session.run([*built.values(), *readers])
        except (tf.errors.OpError, ValueError) as error:
            return error
    return None


def _add(graph, node, outputs):
    kinds = {attr.name: attr.type for attr in op_def(node.op).attr}
    attrs = {
        name: op_def_library.value_to_attr_value(value, kinds[name], name)
        for name, value in _attrs(node).items()
    }
    inputs = _inputs(node, outputs, _unfoldable)
    return graph.create_op(
        node.op, inputs, attrs=attrs, input_types=[x.dtype for x in inputs]
    )


def _unfoldable(array, dtype):
    """So that the graph's optimizer leaves the op to its kernel."""
    return tf.compat.v1.placeholder_with_default(tf.constant(array, dtype), array.shape)

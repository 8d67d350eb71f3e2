"""Compares our shapes with TensorFlow's for every tensor of a model."""

from collections import Counter

import tensorflow as tf
from tensorflow.python.framework.function_def_to_graph import function_def_to_graph_def

import opwright as ow
import opwright_tf
from opwright._ir._shapes import mismatches
from tests.shapes import oracle

# What an earlier inference wrote down, and TensorFlow's importer would believe. A
# colocation in a function may name a node outside it.
_RECORDS = ("_output_shapes", "_handle_data", "_input_shapes", "_class")


def compare(graph_def):
    """The count of each verdict, and a line for each tensor that is not to our credit.

    Each function that is called counts once, as a graph of its own, whose inputs have
    for both sides the shapes that we found for its first call.
    """
    graph_def = tf.compat.v1.GraphDef.FromString(graph_def.SerializeToString())
    functions = {f.signature.name: f for f in graph_def.library.function}
    for nodes in (graph_def.node, *(f.node_def for f in functions.values())):
        for node in nodes:
            _forget(node.attr)
    for function in functions.values():
        _forget(function.attr)
        function.ClearField("arg_attr")
    counts, lines, pending = Counter(), [], [graph_def]
    while pending:
        current = pending.pop()
        ours, theirs = ow.Graph.from_graph_def(current, opwright_tf), oracle.imported(
            current
        )
        for op, problem in mismatches(ours):
            counts["warning"] += 1
            lines.append(f"{op.name} ({op.type}): {problem}")
        for op in ours.operations:
            tensors = theirs.get_operation_by_name(op.name).outputs
            for operand, tensor in zip(op.outputs, tensors, strict=True):
                pair = oracle.plain(operand.static_shape), oracle.shape_of(tensor)
                verdict = oracle.verdict(*([shape] for shape in pair))
                if tensor.dtype == tf.resource and pair == (None, (2,)):
                    verdict = "handle"  # It is a scalar when it runs.
                counts[verdict] += 1
                if verdict not in ("equal", "sharper", "handle"):
                    lines.append(f"{verdict}: {operand.name} ({op.type}): {pair}")
            for callee in op._functions():
                if (function := functions.pop(callee.name, None)) is not None:
                    pending.append(_as_graph(function, op, graph_def))
    return counts, lines


def _forget(attrs):
    for name in _RECORDS:
        attrs.pop(name, None)


def _as_graph(function, caller, whole):
    count = len(function.signature.input_arg)
    is_call = caller.type.endswith(("PartitionedCall", "If", "Case", "While"))
    arguments = caller._inputs[len(caller._inputs) - count :] if is_call else ()
    values = caller.outputs if caller.type.endswith("While") else arguments
    with oracle.imported(tf.compat.v1.GraphDef(library=whole.library)).as_default():
        graph_def, _ = function_def_to_graph_def(function)
    graph_def.library.CopyFrom(whole.library)
    for node, argument, value in zip(graph_def.node, arguments, values, strict=False):
        shape = value.static_shape
        if argument.op.type == "VarHandleOp":
            node.op, shape = "VarHandleOp", argument.op.attrs.shape
            node.attr["dtype"].type = argument.op.attrs.dtype.enum
        proto = tf.TensorShape(oracle.plain(shape)).as_proto()
        node.attr["shape"].shape.CopyFrom(proto)
    return graph_def

"""TensorFlow's own inference for one node, and ours for the same.

An input is a `Given`.
"""

from typing import NamedTuple

import numpy as np

import opwright as ow
from opwright import _inference
from opwright._ir._serde import write_binding
from opwright._schema import Literal
from opwright_proto.graph_pb2 import GraphDef

REFUSED = "refused"


class Given(NamedTuple):
    """An input of this shape (None for an unknown rank), or the constant `value`.

    For the handle of a variable, the shape is the variable's.
    """

    shape: tuple | None
    value: np.ndarray | None = None
    is_variable: bool = False

    def __repr__(self):
        if self.value is None or self.value.dtype.kind != "i" or self.value.size > 12:
            return "@" * self.is_variable + str(self.shape)
        return f"={self.value.tolist()}"


def input_dtypes(binding):
    return [(d, arg.is_ref) for arg in binding.spec.inputs for d in binding.dtypes(arg)]


def graph_def(binding, inputs):
    """A graph whose last node is the op."""
    # A removed op is known only to old graphs, whose scalar placeholder is the V2.
    is_removed = binding.spec.op_def.HasField("deprecation")
    graph = GraphDef(versions={"producer": 1 if is_removed else 2000})
    placeholder = "PlaceholderV2" if is_removed else "Placeholder"
    names = []
    for given, (dtype, is_ref) in zip(inputs, input_dtypes(binding), strict=True):
        names.append(f"input{len(names)}")
        node = graph.node.add(name=names[-1])
        node.attr["dtype"].type = dtype.enum
        if given.value is not None and not is_ref:
            node.op = "Const"
            _tensor(given.value, dtype).write(node.attr["value"].tensor)
        else:
            node.op = "VariableV2" if is_ref else placeholder
            if given.is_variable:
                node.op = "VarHandleOp"
                node.attr["dtype"].type = ow.Float32.enum
            shape = node.attr["shape"].shape
            shape.SetInParent()
            shape.unknown_rank = given.shape is None
            for size in given.shape or ():
                shape.dim.add(size=-1 if size is None else size)
    write_binding(binding, graph.node.add(name="subject", input=names))
    return graph


def _tensor(value, dtype):
    return Literal(value).to_tensor(dtype)


def imported(graph):
    """The `tf.Graph`, or None if TensorFlow refuses it."""
    import tensorflow as tf

    with tf.Graph().as_default() as result:
        try:
            proto = tf.compat.v1.GraphDef.FromString(graph.SerializeToString())
            tf.import_graph_def(proto, name="")
        except (ValueError, tf.errors.OpError):
            return None
    return result


def shape_of(tensor):
    return None if tensor.shape.rank is None else tuple(tensor.shape.as_list())


def theirs(binding, inputs):
    graph = imported(graph_def(binding, inputs))
    if graph is None:
        return REFUSED
    return [*map(shape_of, graph.get_operation_by_name("subject").outputs)]


def infer(binding, facts):
    spec = binding.spec
    return _inference.infer(spec.shape_rule, spec, binding.attrs, facts)


def ours(binding, inputs):
    try:
        outputs = infer(binding, [*map(_fact, inputs, input_dtypes(binding))])
    except _inference.Mismatch:
        return REFUSED
    return [plain(fact.static_shape) for fact in outputs]


def _fact(given, kind):
    dtype, is_ref = kind
    if given.is_variable:
        return _inference.Fact.of_handle(given.shape)
    if given.value is None or is_ref:
        return _inference.named(_inference.Fact(given.shape))
    return _inference.constant(_tensor(given.value, dtype))


def verdict(ours, theirs):
    if theirs == REFUSED:
        return "caught" if ours == REFUSED else "missed"
    if ours == REFUSED:
        return "stricter"
    if any(map(contradicts, ours, theirs)):
        return "contradicts"
    if any(map(knows_more, theirs, ours)):
        return "vaguer"
    return "sharper" if any(map(knows_more, ours, theirs)) else "equal"


def plain(shape):
    return None if shape is ow.UNKNOWN_RANK else shape


def contradicts(a, b):
    if a is None or b is None:
        return False
    pairs = zip(a, b, strict=False)
    return len(a) != len(b) or any(None not in p and p[0] != p[1] for p in pairs)


def knows_more(a, b):
    """Whether the shape `a` tells anything that `b` does not."""
    if a is None or b is None:
        return a is not None
    return any(x is not None and y is None for x, y in zip(a, b, strict=False))

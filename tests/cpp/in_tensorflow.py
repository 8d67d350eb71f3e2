"""What the tests do with a loaded library. It runs in a child, since none can be unloaded."""

import builtins
import random

import numpy as np
import tensorflow as tf

import opwright as ow
from opwright._inference import Fact, Mismatch, infer
from opwright._schema import OpSpec
from opwright_proto.attr_value_pb2 import AttrValue
from opwright_proto.types_pb2 import DT_FLOAT, DT_INT32, DT_INT64

# tf.load_op_library writes an infinite default in a list as this bare name.
builtins.inf = np.inf


def compare_shapes(ops_and_rules, rounds):
    """Builds nodes on drawn shapes. Gives the disagreements, and counts of the rest."""
    rng, differences, counts = random.Random(0), [], {"accepted": 0, "refused": 0}
    for op, rule in ops_and_rules:
        spec, graph = OpSpec(op), tf.Graph()
        for _ in range(rounds):
            attrs = {attr.name: _draw_attr(rng, attr, rule) for attr in op.attr}
            inputs = _input_types(op, attrs)

            def ours(facts, rule=rule, spec=spec, attrs=attrs):
                try:
                    found = infer(rule, spec, _our_attrs(spec, attrs), facts)
                except Mismatch:
                    return "refused"
                return [None if f.shape is None else [*f.static_shape] for f in found]

            facts = _draw_facts(rng, inputs, ours, rule)
            expected, got = ours(facts), _theirs(graph, op, attrs, inputs, facts)
            counts["refused" if expected == "refused" else "accepted"] += 1
            if got != expected:
                differences.append(
                    f"{op.name} {rule} on {facts}: {got}, not {expected}"
                )
    return differences, counts


def run_once(op):
    """The error of one run of an op's kernel, on zeros of one element."""
    rng = random.Random(0)
    attrs = {attr.name: _draw_attr(rng, attr, "") for attr in op.attr}
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        inputs = [
            tf.raw_ops.PlaceholderWithDefault(
                input=tf.zeros([1], tf.as_dtype(dtype)),
                shape=None,
            )
            for _, dtype in _input_types(op, attrs)
        ]
        try:
            session.run(_node(graph, op, attrs, inputs))
        except (tf.errors.OpError, ValueError) as error:
            return str(error)
    return ""


def _draw_shape(rng):
    if rng.random() < 0.1:
        return None
    rank = rng.choice([0, 1, 1, 2, 2, 3, 4, 5])
    return tuple(rng.choice([None, None, 0, 1, 1, 2, 2, 3, 4]) for _ in range(rank))


def _draw_attr(rng, attr, rule):
    value, least = AttrValue(), max(attr.minimum, 0)
    if (
        attr.HasField("default_value")
        and (attr.name not in rule or attr.type == "string")
        and not attr.allowed_values.list.s
    ):
        return attr.default_value
    allowed = attr.allowed_values.list
    dtype = next(
        x
        for x in (DT_INT32, DT_FLOAT, *allowed.type)
        if x in allowed.type or not allowed.type
    )
    scalars = {
        "string": lambda: {"s": rng.choice(allowed.s or [b""])},
        "int": lambda: {
            "i": rng.randint(
                attr.minimum if attr.has_minimum and attr.type == "int" else -1,
                least + 3,
            )
        },
        "float": lambda: {"f": 1},
        "bool": lambda: {"b": rng.random() < 0.5},
        "type": lambda: {"type": dtype},
        "shape": lambda: {
            "shape": type(value.shape).FromString(
                tf.TensorShape(_draw_shape(rng)).as_proto().SerializeToString()
            )
        },
        "tensor": lambda: {"tensor": {"dtype": DT_FLOAT}},
        "func": lambda: {"func": {"name": "f"}},
    }
    if attr.type in scalars:
        return AttrValue(**scalars[attr.type]())
    value.list.SetInParent()
    for _ in range(least + rng.randrange(3)):
        element = scalars[attr.type[5:-1]]()
        value.MergeFrom(AttrValue(list={key: [x] for key, x in element.items()}))
    return value


def _our_attrs(spec, attrs):
    def plain(field, value):
        if field == "shape":
            sizes = (None if dim.size < 0 else dim.size for dim in value.dim)
            return ow.UNKNOWN_RANK if value.unknown_rank else tuple(sizes)
        return ow.Float32 if field == "type" else value

    return {
        name: (
            tuple(plain(f.name, x) for f, xs in value.list.ListFields() for x in xs)
            if spec.attrs[name].is_list
            else plain(field := value.WhichOneof("value"), getattr(value, field))
        )
        for name, value in attrs.items()
    }


def _input_types(op, attrs):
    """The arg and the dtype of each input tensor."""
    return [
        (arg, dtype)
        for arg in op.input_arg
        for dtype in (
            attrs[arg.type_list_attr].list.type
            if arg.type_list_attr
            else [arg.type or attrs[arg.type_attr].type]
            * (attrs[arg.number_attr].i if arg.number_attr else 1)
        )
    ]


def _draw_facts(rng, inputs, ours, rule):
    """Draws each input until the rule accepts it, and then may spoil one."""

    def draw(arg, dtype):
        if (
            f"${arg.name}" in rule
            and dtype in (DT_INT32, DT_INT64)
            and rng.random() < 0.7
        ):
            shape = rng.choice([(), (1,), (2,), (3,), (2, 1)])
            return Fact(
                shape, tuple(rng.randint(-2, 4) for _ in range(int(np.prod(shape))))
            )
        return Fact(_draw_shape(rng))

    facts = [Fact()] * len(inputs)
    for index, each in enumerate(inputs):
        for _ in range(30):
            facts[index] = draw(*each)
            if ours(facts) != "refused":
                break
    if inputs and rng.random() < 0.4:
        index = rng.randrange(len(inputs))
        facts[index] = draw(*inputs[index])
    return facts


def _theirs(graph, op, attrs, inputs, facts):
    def tensor(arg, dtype, fact):
        if fact.value is not None:
            return tf.constant(fact.value, tf.as_dtype(dtype), fact.shape)
        make = tf.raw_ops.VariableV2 if arg.is_ref else tf.raw_ops.Placeholder
        return make(dtype=dtype, shape=fact.shape)

    with graph.as_default():
        tensors = [
            tensor(*each, fact) for each, fact in zip(inputs, facts, strict=True)
        ]
        try:
            node = _node(graph, op, attrs, tensors)
        except ValueError as error:
            return "refused" if "with input shapes" in str(error) else str(error)
    return [None if x.shape.rank is None else x.shape.as_list() for x in node.outputs]


def _node(graph, op, attrs, tensors):
    convert = tf.compat.v1.AttrValue.FromString
    attrs = {name: convert(value.SerializeToString()) for name, value in attrs.items()}
    return graph.create_op(op.name, tensors, attrs=attrs, name="node")


def run_awkward_kernels(library):
    """What each call gives: its outputs, or its error."""
    ops = tf.load_op_library(library)

    def outcome(function, *inputs):
        try:
            return [np.array(x).tolist() for x in tf.nest.flatten(function(*inputs))]
        except tf.errors.OpError as error:
            return f"{type(error).__name__}: {error.message}"

    def on_refs():
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            refs = [tf.compat.v1.Variable(x, use_resource=False) for x in ([1.0], 2)]
            session.run([ref.initializer for ref in refs])
            return session.run(ops.lab_refs(refs[0], refs[1:]))

    def with_default_attrs():
        with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
            session.run(graph.create_op("LabAttrs", []))

    dtypes = tf.string, tf.half, tf.bfloat16, tf.complex64, tf.qint8, tf.bool
    return {
        "same": [outcome(ops.lab_same, tf.zeros([2], dtype)) for dtype in dtypes],
        "attrs": outcome(with_default_attrs),
        "types": [
            outcome(ops.lab_types, tf.zeros([], a), tf.zeros([], b))
            for a in (tf.float32, tf.int64)
            for b in (tf.half, tf.double)
        ],
        "keywords": outcome(ops.lab_keywords, tf.zeros([1, 2, 1, 1, 3]), *[0.0] * 5),
        "lists": outcome(ops.lab_lists, [[1], [2]], ["a", [1.0, 2.0]], 3),
        "negative": outcome(ops.lab_lists, [[1], [2]], ["a"], -3),
        "refs": [x.tolist() for x in on_refs()],
        "pairs": outcome(ops.lab_pairs, [[1.0, 2.0, 3.0, 4.0]]),
        "odd": outcome(ops.lab_pairs, [1.0, 2.0, 3.0]),
        "scalar": outcome(ops.lab_pairs, 1.0),
    }

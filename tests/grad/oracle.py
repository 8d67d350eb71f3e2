"""Holds our gradients against TensorFlow's, and against finite differences.

A case is built once for each kind of shapes. TensorFlow differentiates the one with
static shapes, since many of its rules need them.
"""

import warnings
import zlib
from dataclasses import dataclass
from functools import partial
from inspect import signature

import numpy as np
import tensorflow as tf

import opwright as ow
import opwright_grad as grad
import opwright_tf
from opwright_tf import Ops

DTYPES = {
    "float32": ow.Float32,
    "float64": ow.Float64,
    "complex64": ow.Complex64,
    "complex128": ow.Complex128,
}
SHAPES = {
    "static": list,
    "unknown sizes": lambda shape: [None] * len(shape),
    "unknown rank": lambda shape: ow.UNKNOWN_RANK,
}
# Old enough for the ops that TensorFlow has since removed.
OLD_PRODUCER = 6


@dataclass
class Case:
    """A function of arrays. The float and complex ones are differentiated.

    Attributes:
        smooth: Whether finite differences apply.
        differs: Why TensorFlow's gradient is no oracle here. It must then disagree.
    """

    name: str
    build: object
    inputs: tuple
    smooth: bool = True
    differs: str = ""
    producer: int | None = None
    shapes: tuple = tuple(SHAPES)


@dataclass
class Fixed:
    """An input that is not differentiated."""

    value: object


def op(name):
    """Builds an op by its graph name. A keyword is a parameter or an option."""

    def build(ops, *args, **keywords):
        op_class = opwright_tf.op_class(name)
        own = signature(op_class.create).parameters
        options = {key: keywords.pop(key) for key in list(keywords) if key not in own}
        extra = [op_class.Options(**options)] if options else []
        return op_class.create(ops.scope, *args, *extra, **keywords)

    return build


def random_like(rng, shape, dtype):
    values = rng.normal(size=shape)
    if np.dtype(dtype).kind == "c":
        values = values + 1j * rng.normal(size=shape)
    return np.asarray(values, dtype)


def leaves(result):
    if isinstance(result, ow.Operand):
        return [result] if result.dtype in DTYPES.values() else []
    return [leaf for item in result for leaf in leaves(item)]


def _weight(ops, y, seed):
    """The same numbers on each run, in a shape that only the run may know."""
    real, imaginary = (
        ops.random.stateless_random_normal(ops.shape(y), [seed, part], dtype=ow.Float64)
        for part in (0, 1)
    )
    if y.dtype in (ow.Complex64, ow.Complex128):
        real = ops.dtypes.complex(real, imaginary, Tout=ow.Complex128)
    return ops.dtypes.cast(real, y.dtype)


class _Trial:
    """One case under one kind of shapes. A second order differentiates the first."""

    def __init__(self, ops, case, shapes, order):
        self._ops, self._shape = ops, SHAPES[shapes]
        self.xs, self.values = [], []
        self.gradients = leaves(case.build(ops, *map(self._place, case.inputs)))
        self.before = ops.scope.environment.to_graph_def()
        for turn in range(order):
            self.ys = self.gradients
            self.weights = [
                _weight(ops, y, 100 * turn + index) for index, y in enumerate(self.ys)
            ]
            self.gradients = grad.gradients(
                ops, self.ys, self.xs, output_gradient=self.weights, unconnected="zero"
            )

    def _place(self, value):
        if isinstance(value, Fixed):
            return value.value
        if isinstance(value, list):
            return [self._place(item) for item in value]
        if not isinstance(value, np.ndarray) or value.dtype.name not in DTYPES:
            return value
        dtype, shape = DTYPES[value.dtype.name], self._shape(value.shape)
        self.xs.append(self._ops.placeholder(dtype, shape=shape))
        self.values.append(value)
        return self.xs[-1]

    def feeds(self, values=None):
        pairs = zip(self.xs, values or self.values, strict=True)
        return {x.name: value for x, value in pairs}


def check(case, order=1, *, has_functions=False):
    """Asserts that a case's gradients are right, under each kind of shapes.

    Args:
        order: Beyond the first, only finite differences are asked.
        has_functions: If so, Grappler rewrites the graph as it does for users, and
            TensorFlow's gradient is that of a tape, which sees through any nesting.
    """
    graph = ow.Graph() if case.producer is None else ow.Graph(producer=case.producer)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.simplefilter("ignore", DeprecationWarning)
        trials = [_Trial(Ops(graph), case, shapes, order) for shapes in case.shapes]
    static = trials[0]
    is_double = all(
        x.dtype in (ow.Float64, ow.Complex128) for x in (*static.xs, *static.ys)
    )
    tolerance = 1e-7 if is_double else 2e-4

    with _session(graph.to_graph_def(), has_functions) as session:
        feeds = {name: x for trial in trials for name, x in trial.feeds().items()}
        fetches = [_names(static.weights), *(_names(t.gradients) for t in trials)]
        weights, ours, *others = session.run(fetches, feeds)
        assert [g.shape for g in ours] == [x.shape for x in static.values]
        for shapes, other in zip(case.shapes[1:], others, strict=True):
            assert _agree(other, ours, tolerance), f"{shapes}: {other}, and not {ours}"
        if case.smooth:
            _check_differences(session, case, static, weights, ours, is_double)
    if order > 1:
        return
    oracle = partial(_on_a_tape, case) if has_functions else _tensorflows
    if not case.differs:
        theirs = oracle(static, weights)
        assert _agree(ours, theirs, tolerance), f"{ours}, but TensorFlow has {theirs}"
        return
    try:
        theirs = oracle(static, weights)
    except Exception:  # It fails in many ways, and each is a disagreement.
        return
    assert not _agree(ours, theirs, tolerance), f"No longer true: {case.differs}"


def _check_differences(session, case, trial, weights, gradients, is_double):
    """Compares the slope along one random direction."""
    rng = np.random.default_rng(zlib.crc32(case.name.encode()))
    step, tolerance = (1e-6, 1e-5) if is_double else (2e-3, 2e-2)
    directions = [random_like(rng, x.shape, x.dtype) for x in trial.values]

    def loss(distance):
        moved = [
            x + distance * d for x, d in zip(trial.values, directions, strict=True)
        ]
        return _dot(weights, session.run(_names(trial.ys), trial.feeds(moved)))

    ours, measured = _dot(gradients, directions), (loss(step) - loss(-step)) / 2 / step
    assert _agree([ours], [measured], tolerance), f"{ours}, but measured {measured}"


def _tensorflows(trial, weights):
    with _session(trial.before, optimize=False) as session, session.graph.as_default():
        ys, xs = (
            [session.graph.get_tensor_by_name(x.name) for x in operands]
            for operands in (trial.ys, trial.xs)
        )
        weights = [tf.constant(weight) for weight in weights]
        found = tf.gradients(ys, xs, weights, unconnected_gradients="zero")
        return session.run([tf.convert_to_tensor(g) for g in found], trial.feeds())


def _on_a_tape(case, trial, weights):
    ops = Ops(ow.Eager())
    xs = [ops.constant(value) for value in trial.values]
    with tf.GradientTape() as tape:
        tape.watch(xs)
        ys = leaves(case.build(ops, *xs))
    weights = [tf.constant(weight) for weight in weights]
    ys, xs = ([tf.convert_to_tensor(x) for x in each] for each in (ys, xs))
    found = tape.gradient(ys, xs, weights, unconnected_gradients="zero")
    return [tf.convert_to_tensor(g).numpy() for g in found]


def _session(graph_def, optimize):
    with tf.Graph().as_default() as graph:
        theirs = tf.compat.v1.GraphDef.FromString(graph_def.SerializeToString())
        tf.import_graph_def(theirs, name="")
    config = tf.compat.v1.ConfigProto()
    config.graph_options.place_pruned_graph = True
    if not optimize:
        config.graph_options.rewrite_options.disable_meta_optimizer = True
        config.graph_options.optimizer_options.opt_level = -1
    return tf.compat.v1.Session(graph=graph, config=config)


def _names(operands):
    return [x.name for x in operands]


def _dot(xs, ys):
    pairs = zip(xs, ys, strict=True)
    return sum(np.vdot(np.asarray(x, complex), y).real for x, y in pairs)


def _agree(ours, theirs, tolerance):
    def is_close(a, b):
        scale = np.abs(b).max(initial=1, where=np.isfinite(b))
        is_alike = np.shape(a) == np.shape(b)
        return is_alike and np.allclose(a, b, rtol=0, atol=tolerance * scale)

    return all(is_close(a, b) for a, b in zip(ours, theirs, strict=True))

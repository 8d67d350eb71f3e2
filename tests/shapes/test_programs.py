"""In random programs, all that is inferred holds when they run, and nothing warns."""

import random

import numpy as np
import pytest
import tensorflow as tf
from tensorflow import convert_to_tensor as as_tensor

import opwright as ow
import opwright_tf
from opwright._ir._facts import fact_of
from opwright._ir._shapes import mismatches
from opwright_tf import Ops
from tests.shapes.comparisons import holds
from tests.shapes.programs import draw, interpret


def drawn(seed):
    """A program, its inputs, what is declared of their shapes, and all its tensors."""
    rng, eager = random.Random(seed), Ops(ow.Eager())
    sizes = rng.choices([0, 1, 1, 2, 2, 3, 4, 6], k=3)
    arrays = [np.zeros(rng.choices(sizes, k=rng.randint(1, 3)), "f") for _ in range(3)]
    constants = [*map(eager.constant, arrays)]
    steps = draw(eager, rng, constants, 8, depth=2)
    shapes = [[rng.choice([None, size]) for size in x.shape] for x in arrays]
    return steps, arrays, shapes, interpret(eager, steps, constants, None)


def assert_hold(operands, truth, seed):
    identities = {}
    for operand, real in zip(operands, truth, strict=True):
        assert holds(fact_of(operand), real, identities), (seed, operand)


def try_built(seed):
    steps, arrays, shapes, truth = drawn(seed)
    ops = Ops(graph := ow.Graph())
    one = ops.placeholder(ow.Int32, shape=[])
    inputs = [ops.placeholder(ow.Float32, shape=shape) for shape in shapes]
    built = interpret(ops, steps, inputs, lambda number: one * number)
    loaded = ow.Graph.from_graph_def(graph.to_graph_def(), opwright_tf)
    assert mismatches(loaded) == []
    assert_hold(built, truth, seed)
    assert_hold([loaded.operand(x.name) for x in built], truth, seed)
    # TensorFlow believes what control flow states in `output_shapes`.
    with ow.Session(graph) as session:
        feeds = {one: 1, **dict(zip(inputs, arrays, strict=True))}
        results = session.run([ops.shape(x) for x in built], feeds)
    assert [tuple(shape) for shape in results] == [x.shape for x in truth], seed
    inlined = graph.replace({one: 1} if seed % 2 else {}).inline()
    assert_results(
        inlined, [x.name for x in built], {x.name: a for x, a in feeds.items()}, truth
    )
    return built


def assert_results(graph, names, feeds, truth):
    with ow.Session(graph) as session:
        fed = {graph.operand(name): array for name, array in feeds.items()}
        found = session.run([*map(graph.operand, names)], fed)
    assert [(x.shape, x.tolist()) for x in found] == [
        (x.shape, x.numpy().tolist()) for x in truth
    ]


class OldStyleOps(Ops):
    """Builds in TensorFlow's own graph, with its Switch, Merge and NextIteration."""

    def _flat(self, function):
        def on_tensors(*tensors):
            results = function(self, *map(self.identity, tensors))
            is_one = isinstance(results, ow.Operand)
            return as_tensor(results) if is_one else [*map(as_tensor, results)]

        return on_tensors

    def cond(self, pred, *branches):
        results = tf.compat.v1.cond(as_tensor(pred), *map(self._flat, branches))
        return tuple(map(self.identity, results))

    def while_loop(self, cond, body, initial):
        results = tf.compat.v1.while_loop(
            self._flat(cond),
            self._flat(body),
            [*map(as_tensor, initial)],
            [tf.TensorShape([]), *[tf.TensorShape(None)] * (len(initial) - 1)],
        )
        return tuple(map(self.identity, results))

    def function(self, fn, input_dtypes):
        return fn

    def call(self, fn, *args):
        return fn(self, *args)


def try_old_style(seed):
    steps, arrays, shapes, truth = drawn(seed)
    tf.compat.v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            ops, placeholder = OldStyleOps(ow.Eager()), tf.compat.v1.placeholder
            one = ops.identity(placeholder(tf.int32, []))
            inputs = [ops.identity(placeholder(tf.float32, shape)) for shape in shapes]
            built = interpret(ops, steps, inputs, lambda number: one * number)
    finally:
        tf.compat.v1.enable_control_flow_v2()
    loaded = ow.Graph.from_graph_def(graph.as_graph_def(), opwright_tf)
    operands = [loaded.operand(as_tensor(x).name) for x in built]
    fact_of(
        operands[-1 - seed % len(operands)]
    )  # Where inference starts must not matter.
    assert_hold(operands, truth, seed)
    assert mismatches(loaded) == []
    one, *inputs = (
        op.outputs[0] for op in loaded.operations if op.type == "Placeholder"
    )
    feeds = {x.name: array for x, array in zip(inputs, arrays, strict=True)}
    assert_results(
        loaded.replace({one: 1}).inline(), [x.name for x in operands], feeds, truth
    )
    return operands


@pytest.mark.parametrize("attempt", [try_built, try_old_style])
@pytest.mark.parametrize(
    "seeds", [range(8), pytest.param(range(8, 100), marks=pytest.mark.sweep)], ids=str
)
def test_what_is_inferred_holds_and_inlining_keeps_the_results(attempt, seeds):
    shapes = [x.static_shape for seed in seeds for x in attempt(seed)]
    assert shapes.count(ow.UNKNOWN_RANK) < len(shapes) / 2

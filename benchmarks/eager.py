"""Eager code as people write it, against the same in TensorFlow's Python."""

from collections.abc import Callable, Mapping
from timeit import timeit
from typing import Any

import numpy as np
import tensorflow as tf

import opwright as ow
from benchmarks.harness import Samples, at_least, at_most, interleave, memory
from opwright_tf import Ops

MATRIX = np.linspace(-1, 1, 64, dtype=np.float32).reshape(8, 8)

ops = Ops(ow.Eager())


def our_mix(a: ow.Operand[ow.Float32], w: ow.Operand[ow.Float32]) -> Any:
    h = ops.nn.relu(ops.linalg.mat_mul(a, w, transpose_b=True) + 1.0)
    h = ops.reshape(h, [4, 16])
    return ops.math.mean(h * 0.5, [1])[1:]


def their_mix(a: Any, w: Any) -> Any:
    h = tf.nn.relu(tf.matmul(a, w, transpose_b=True) + 1.0)
    h = tf.reshape(h, [4, 16])
    return tf.reduce_mean(h * 0.5, [1])[1:]


def our_loss(x: Any, y: Any, w1: Any, b1: Any, w2: Any) -> Any:
    hidden = ops.nn.relu(ops.nn.bias_add(ops.linalg.mat_mul(x, w1), b1))
    error = ops.linalg.mat_mul(hidden, w2) - y
    return ops.math.mean(ops.math.square(error), [0, 1])


def their_loss(x: Any, y: Any, w1: Any, b1: Any, w2: Any) -> Any:
    hidden = tf.nn.relu(tf.nn.bias_add(tf.matmul(x, w1), b1))
    error = tf.matmul(hidden, w2) - y
    return tf.reduce_mean(tf.square(error), [0, 1])


def training_step(loss_of: Callable[..., Any]) -> Callable[[], Any]:
    """A step of a two-layer net under a tape, on `tf.Tensor`s and `tf.Variable`s."""
    x, y, *initial = (
        tf.random.stateless_normal(shape, [1, 2])
        for shape in ([32, 16], [32, 1], [16, 32], [32], [32, 1])
    )
    variables = [*map(tf.Variable, initial)]

    def step() -> Any:
        with tf.GradientTape() as tape:
            loss = loss_of(x, y, *variables)
        gradients = tape.gradient(loss, variables)
        for variable, gradient in zip(variables, gradients, strict=True):
            variable.assign_sub(gradient * 1e-3)
        return loss

    return step


def compare(rivals: Mapping[str, Callable[[], Any]], calls: int) -> list[Samples]:
    """The time of one call of each, once they are seen to agree."""
    first, *others = (work().numpy() for work in rivals.values())
    for other in others:
        np.testing.assert_allclose(other, first, 1e-4)

    def timer(work: Callable[[], Any]) -> Callable[[], list[float]]:
        return lambda: [timeit(work, number=calls) / calls]

    timers = {name: timer(work) for name, work in rivals.items()}
    interleave(timers, 1)
    return [samples for (samples,) in interleave(timers, 41).values()]


def mix() -> list[float]:
    """The median time of our mix alone."""
    a = ops.constant(MATRIX)
    return [compare({"ours": lambda: our_mix(a, a)}, 200)[0].median]


def main() -> None:
    a, t = ops.constant(MATRIX), tf.constant(MATRIX)
    mixes = {"ours": lambda: our_mix(a, a), "peer": lambda: their_mix(t, t)}
    ours, peer = compare(mixes, 200)
    at_least("A mix of seven eager ops against tf.*", ours, peer, 1.3)
    steps = {"ours": training_step(our_loss), "peer": training_step(their_loss)}
    ours, peer = compare(steps, 30)
    at_most("A training step under a tape against tf.*", ours, peer, 1)

    x, s = ops.constant(1.0), tf.constant(1.0)
    sums = {
        "ours": lambda: ops.math.add(x, x),
        "add": lambda: tf.add(s, s),
        "raw": lambda: tf.raw_ops.AddV2(x=s, y=s),
    }
    ours, add, raw = compare(sums, 2000)
    at_least("One eager op against tf.add", ours, add, 1.5)
    at_most("One eager op against tf.raw_ops", ours, raw, 1.25)

    total, sizes = ops.constant(0), []
    for count in (100_000, 900_000):
        for _ in range(count):
            total = ops.math.add(total, 1)
        sizes.append(Samples([memory()], "B"))
    at_most(
        "Memory after 1,000,000 eager calls against 100,000", sizes[1], sizes[0], 1.01
    )


if __name__ == "__main__":
    main()

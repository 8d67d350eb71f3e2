"""Trains a small network with typed ops, beside the same one in plain TensorFlow.

Run it with `python examples/train.py`. It prints both losses as they fall.
"""

import importlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import opwright as ow
from opwright_tf import Ops

# TensorFlow ships no types, so say so once rather than at each use.
tf: Any = importlib.import_module("tensorflow")

STEPS = 100
LEARNING_RATE = 0.5

ops = Ops(ow.Eager())
rng = np.random.default_rng(0)

# The class of a point says whether its two coordinates have one sign.
POINTS = rng.normal(size=(256, 2)).astype(np.float32)
CLASSES = (POINTS[:, 0] * POINTS[:, 1] > 0).astype(np.int32)
INITIAL_WEIGHTS: list[NDArray[np.float32]] = [
    rng.normal(scale=0.5, size=shape).astype(np.float32)
    for shape in [(2, 16), (16,), (16, 2), (2,)]
]


def typed_loss(variables: list[Any]) -> ow.Operand[ow.Float32]:
    w1, b1, w2, b2 = (ops.identity(v).expect(ow.Float32) for v in variables)
    hidden = ops.math.tanh(ops.constant(POINTS, ow.Float32) @ w1 + b1)
    logits = hidden @ w2 + b2
    losses, _ = ops.nn.sparse_softmax_cross_entropy_with_logits(logits, CLASSES)
    return ops.math.mean(losses, 0)


def plain_loss(variables: list[Any]) -> Any:
    w1, b1, w2, b2 = variables
    hidden = tf.tanh(tf.matmul(POINTS, w1) + b1)
    logits = tf.matmul(hidden, w2) + b2
    losses = tf.nn.sparse_softmax_cross_entropy_with_logits(CLASSES, logits)
    return tf.reduce_mean(losses)


def train(loss_of: Callable[[list[Any]], Any]) -> Iterator[float]:
    """Gradient descent. It yields the loss before each step."""
    variables = [tf.Variable(weights) for weights in INITIAL_WEIGHTS]
    for _ in range(STEPS):
        with tf.GradientTape() as tape:
            loss = loss_of(variables)
        gradients = tape.gradient(loss, variables)
        for variable, gradient in zip(variables, gradients, strict=True):
            variable.assign_sub(LEARNING_RATE * gradient)
        yield float(loss.numpy())


def main() -> None:
    print("step  opwright  tensorflow")
    losses = zip(train(typed_loss), train(plain_loss), strict=True)
    for step, (typed, plain) in enumerate(losses, start=1):
        if step == 1 or step % 20 == 0:
            print(f"{step:4}  {typed:8.5f}  {plain:10.5f}")


if __name__ == "__main__":
    main()

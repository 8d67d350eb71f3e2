"""Importing this registers the gradients of the kernels."""

import tensorflow as tf

from lab_ops.gen import twice


@tf.RegisterGradient("Lab>Twice")
def _twice_gradient(op: tf.Operation, gradient: tf.Tensor) -> tf.Tensor:
    return twice(gradient)

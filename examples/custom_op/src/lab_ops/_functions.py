"""The ops in Python. A kernel is verified against its function, which also stands in for it."""

import tensorflow as tf


def twice(in_: tf.Tensor, *, lambda_: int) -> tf.Tensor:
    return 2 * in_ + lambda_

"""Adds our advice to TensorFlow's errors about a missing kernel."""

from collections.abc import Iterator
from contextlib import contextmanager

import tensorflow as tf

from opwright._ir._kernels import with_kernel_advice
from opwright._ir._operation import Operation

# An eager call raises the first for a missing kernel, and a graph either.
KERNEL_ERRORS = (tf.errors.NotFoundError, tf.errors.InvalidArgumentError)


@contextmanager
def advising(op: Operation) -> Iterator[None]:
    try:
        yield
    except KERNEL_ERRORS as error:
        message = with_kernel_advice(op, error.message)
        if message == error.message:
            raise
        raise type(error)(None, None, message) from None

"""The op as a Keras layer."""

import keras
import tensorflow as tf

from lab_ops import twice


@keras.saving.register_keras_serializable("lab_ops")
class Twice(keras.layers.Layer):
    """Doubles its input, and adds 1."""

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return twice(inputs, lambda_=1)

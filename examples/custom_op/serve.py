"""Loads what train.py saved, and predicts y for x = 2."""

import keras
import lab_ops.layers
import tensorflow as tf

# A SavedModel names its ops, and TensorFlow must have them before it reads one.
lab_ops.load_libraries()
x = tf.constant([[2.0]])
served = tf.saved_model.load("saved_model")
print(f"{served.serve(x)[0, 0]:.2f}")

model = keras.saving.load_model("model.keras")
print(f"{model(x)[0, 0]:.2f}")

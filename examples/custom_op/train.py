"""Fits y = 6x - 3 through the op, and saves the model in two formats."""

import keras
import numpy as np
from lab_ops.layers import Twice

x = np.linspace(-1, 1, 32, dtype=np.float32)[:, None]
model = keras.Sequential([keras.Input([1]), keras.layers.Dense(1), Twice()])
model.compile(keras.optimizers.SGD(0.1), "mse")
model.fit(x, 6 * x - 3, epochs=40, verbose=0)
model.save("model.keras")
model.export("saved_model")

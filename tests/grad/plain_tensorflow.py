"""The models of examples/train_anywhere.py, as one writes them in TensorFlow."""

import keras
import tensorflow as tf

from examples.train_anywhere import BLOCKS, HEADS, LEARNING_RATE, MODELS, WIDTH


def conv(w, pixels):
    x = tf.cast(pixels, tf.float32)[..., None] / 255
    for layer in "first", "second":
        x = tf.nn.conv2d(x, w[f"{layer}/filter"], 1, "SAME")
        x = tf.nn.relu(tf.nn.bias_add(x, w[f"{layer}/bias"]))
        x = tf.nn.max_pool2d(x, 2, 2, "VALID")
    return tf.reshape(x, [-1, 256]) @ w["logits"]


def _normalize(x):
    centred = x - tf.reduce_mean(x, -1, keepdims=True)
    variance = tf.reduce_mean(tf.square(centred), -1, keepdims=True)
    return centred * tf.math.rsqrt(variance + 1e-5)


def transformer(w, tokens):
    x = tf.gather(w["symbols"], tokens) + w["positions"]
    for n in range(BLOCKS):
        unit = _normalize(x)
        q, k, v = (tf.einsum("btw,whd->bhtd", unit, w[f"{n}/{p}"]) for p in "qkv")
        scores = tf.einsum("bhtd,bhsd->bhts", q, k) * (WIDTH / HEADS) ** -0.5
        x += tf.einsum("bhtd,hdw->btw", tf.nn.softmax(scores) @ v, w[f"{n}/out"])
        x += tf.nn.relu(_normalize(x) @ w[f"{n}/up"]) @ w[f"{n}/down"]
    return tf.reshape(_normalize(x), [-1, WIDTH]) @ w["logits"]


def loss_of(name, w, inputs, labels):
    logits = {"conv": conv, "transformer": transformer}[name](w, inputs)
    return tf.reduce_mean(
        tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
    )


def specs(name):
    return [
        tf.TensorSpec([None, *x.shape[1:]], tf.int32) for x in MODELS[name].batch(0)
    ]


def training_step(name):
    """A `tf.function` from a batch to its loss, with new variables and Keras's Adam."""
    w = {key: tf.Variable(x) for key, x in MODELS[name].initial_weights().items()}
    variables, adam = [*w.values()], keras.optimizers.Adam(LEARNING_RATE)
    adam.build(variables)

    @tf.function(input_signature=specs(name), autograph=False)
    def step(inputs, labels):
        with tf.GradientTape() as tape:
            loss = loss_of(name, w, inputs, labels)
        # Keras would square the rows of a sparse gradient before it adds up repeats.
        gradients = map(tf.convert_to_tensor, tape.gradient(loss, variables))
        adam.apply([*gradients], variables)
        return loss

    return step

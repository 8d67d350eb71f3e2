"""Cuts a Keras EfficientNetB0 at a middle layer, and gives it a new head.

It trains the head and the block below it, exports the result, and holds the outputs and the
gradients against TensorFlow's. The weights are random, so nothing is downloaded.
"""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import opwright as ow
import opwright_grad as grad
import opwright_tf

# The logits, and the gradient of each trained variable, by name.
Results = dict[str, Any]

BLOCK, LAYER, WIDTH = "block4c", "block4c_add", 80
LABELS = np.arange(8, dtype=np.int32) % 2
# The images of the second class are brighter.
IMAGES = np.float32(
    np.random.default_rng(0).uniform(0, 155, (8, 32, 32, 3))
    + 100 * LABELS[:, None, None, None]
)
HEAD = np.float32(np.random.default_rng(1).normal(0, 0.1, (WIDTH, 2)))


def keras_network() -> Any:
    keras.utils.set_random_seed(0)
    network = keras.applications.EfficientNetB0(weights=None, input_shape=(32, 32, 3))
    # Without statistics of real images, the activations of a random network fade to zero.
    for layer in network.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    network(IMAGES, training=True)
    return network


def cut(path: Path) -> tuple[ow.Graph, ow.Operand[Any], ow.Operand[Any]]:
    """Returns the part of a model below the layer, with its input and its output."""
    model = (
        ow.Graph.load(path, opwright_tf).prune(signatures=["serving_default"]).inline()
    )
    (images,) = model.signature().inputs.values()
    # A layer's nodes have its name in theirs, and the last of them gives its output.
    last = [op for op in model.operations if f"/{LAYER}/" in op.name][-1]
    base = model.prune(last)
    return base, base.operand(images.name), base.operand(last.name)


def retrain(source: Path, target: Path) -> tuple[Results, Results]:
    """Trains and exports the new model. Returns its results before and after training."""
    graph, images, features = cut(source)
    ops = opwright_tf.Ops(graph)
    head = ops.variable(HEAD, name="head")
    logits = ops.math.mean(features, [1, 2]) @ head.read()
    losses = ops.nn.sparse_softmax_cross_entropy_with_logits(logits, LABELS).loss
    loss = ops.math.mean(losses, 0)
    block = [v for v in graph.variables.values() if BLOCK in v.name and v.trainable]
    variables = [head, *block]
    step = grad.Adam(ops, variables, 0.003).minimize(ops, loss)

    names = ["logits", *(variable.name for variable in variables)]
    results, feeds = [logits, *grad.gradients(ops, loss, variables)], {images: IMAGES}
    with ow.Session(graph) as session:
        first, *before = session.run([loss, *results], feeds)
        for _ in range(5):
            session.run(step, feeds)
        last, *after = session.run([loss, *results], feeds)
        trained = session.snapshot()
    print(f"Trained {len(variables)} variables, and the loss fell: {last < first}")

    signatures = {
        "serving_default": ow.Signature({"images": images}, {"logits": logits})
    }
    trained.export(target, signatures)
    return dict(zip(names, before, strict=True)), dict(zip(names, after, strict=True))


def is_tensorflows(
    ours: Results, model: Callable[[Any], Any], variables: dict[str, Any]
) -> bool:
    """Whether a model gives our logits, and a `GradientTape` our gradients."""
    with tf.GradientTape() as tape:
        logits = model(tf.constant(IMAGES))
        losses = tf.nn.sparse_softmax_cross_entropy_with_logits(LABELS, logits)
        loss = tf.reduce_mean(losses)
    trained = {name: variables[name] for name in ours if name != "logits"}
    theirs = {"logits": logits, **tape.gradient(loss, trained)}
    return all(
        np.abs(x - theirs[name]).max() <= 1e-2 * np.abs(x).max()
        for name, x in ours.items()
    )


def main(folder: Path) -> None:
    network = keras_network()
    network.export(folder / "efficientnet", verbose=False)
    before, after = retrain(folder / "efficientnet", folder / "new")

    base = keras.Model(network.input, network.get_layer(LAYER).output)
    head = tf.Variable(HEAD)
    variables = {"head": head, **{v.path: v.value for v in base.trainable_variables}}
    agrees = is_tensorflows(
        before, lambda x: tf.reduce_mean(base(x), [1, 2]) @ head, variables
    )
    print(f"Before training, Keras gives the same logits and gradients: {agrees}")

    model = tf.saved_model.load(folder / "new")
    serve = model.signatures["serving_default"]
    variables = {v.name.removesuffix(":0"): v for v in model.variables}
    agrees = is_tensorflows(after, lambda x: serve(images=x)["logits"], variables)
    print(f"After training, the export gives the same logits and gradients: {agrees}")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        main(Path(scratch))

"""Building gradients, and running the training steps that come of them."""

import importlib
import time
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

import opwright as ow
import opwright_grad as grad
import opwright_tf
from benchmarks.harness import at_least, at_most, in_new_process, interleave
from examples.train_anywhere import MODELS, cross_entropy, trainer_on
from opwright_tf import Ops

CHAIN = 1000
STEPS = 20
Work = Callable[[], object]


def _tensorflow() -> tuple[Any, Any]:
    """TensorFlow, and the example's models as they are written in it."""
    names = "tensorflow", "tests.grad.plain_tensorflow"
    tf, plain = map(importlib.import_module, names)
    return tf, plain


def _chain(x: Any, w: Any, tanh: Callable[[Any], Any]) -> Any:
    for _ in range(CHAIN // 4):
        x = tanh(x * w + w) - x
    return x


def our_chain(batch: int | None) -> Work:
    ops = Ops(ow.Graph())
    x, w = (ops.placeholder(ow.Float32, shape=s) for s in ([batch, 16], [16]))
    return partial(grad.gradients, ops, _chain(x, w, ops.math.tanh), [x, w])


def peer_chain(batch: int | None) -> Work:
    tf, _ = _tensorflow()
    x, w = (tf.compat.v1.placeholder(tf.float32, s) for s in ([batch, 16], [16]))
    return partial(tf.gradients, _chain(x, w, tf.tanh), [x, w])


def our_transformer(batch: int | None) -> Work:
    ops, model = Ops(ow.Graph()), MODELS["transformer"]
    variables = {k: ops.variable(x) for k, x in model.initial_weights().items()}
    w = {name: variable.read() for name, variable in variables.items()}
    tokens, labels = (
        ops.placeholder(ow.Int32, shape=[batch and len(x), *x.shape[1:]])
        for x in model.batch(0)
    )
    loss = cross_entropy(ops, model.logits(ops, w, tokens), labels)
    return partial(grad.gradients, ops, loss, [*variables.values()])


def peer_transformer(batch: int | None) -> Work:
    (tf, plain), model = _tensorflow(), MODELS["transformer"]
    w = {name: tf.Variable(x) for name, x in model.initial_weights().items()}
    tokens, labels = (
        tf.compat.v1.placeholder(tf.int32, [batch and len(x), *x.shape[1:]])
        for x in model.batch(0)
    )
    loss = plain.loss_of("transformer", w, tokens, labels)
    return partial(tf.gradients, loss, [*w.values()])


def _seconds(work: Work) -> list[float]:
    start = time.perf_counter()
    work()
    return [time.perf_counter() - start]


def building(name: str, batch: int | None) -> list[float]:
    """The seconds for the gradients of a new graph: the first time, and the second."""
    forward: Callable[[int | None], Work] = globals()[name]
    if name.startswith("our"):
        return _seconds(forward(batch)) + _seconds(forward(batch))
    times = []
    for _ in range(2):
        with _tensorflow()[0].Graph().as_default():
            times += _seconds(forward(batch))
    return times


def _steps(step: Callable[..., Any], batches: list[Any]) -> list[float]:
    (seconds,) = _seconds(lambda: [float(step(*batch)) for batch in batches])
    return [seconds / len(batches)]


def stepping(name: str) -> None:
    model = MODELS[name]
    batches = [model.batch(n) for n in range(STEPS)]
    with trainer_on("session", model) as session, trainer_on("eager", model) as eager:
        steps = {
            "in a Session": session.step,
            "under Eager": eager.step,
            "peer": _tensorflow()[1].training_step(name),
        }
        rivals = {key: partial(_steps, step, batches) for key, step in steps.items()}
        interleave(rivals, 1)
        results = interleave(rivals, 15)
    (peer,) = results.pop("peer")
    for place, (ours,) in results.items():
        at_most(f"A training step, {name}, {place}", ours, peer, 1.1)


def recurrent() -> None:
    """The gradients of Keras's LSTM, which come through calls and a loop."""
    tf, keras = _tensorflow()[0], importlib.import_module("keras")
    x = np.random.default_rng(0).normal(size=(32, 50, 16)).astype(np.float32)
    model = keras.Sequential([keras.Input(x.shape[1:]), keras.layers.LSTM(64)])
    spec = tf.TensorSpec([None, *x.shape[1:]], name="x")
    with TemporaryDirectory() as folder:
        model.export(folder, verbose=False, input_signature=[spec])
        graph = ow.Graph.load(folder, opwright_tf)
        signature = graph.signatures["serving_default"]
        variables = [v for v in graph.variables.values() if v.trainable]
        ours = grad.gradients(Ops(graph), [*signature.outputs.values()], variables)

        def theirs(x: Any) -> Any:
            with tf.GradientTape() as tape:
                y = model(x)
            return tape.gradient(y, model.trainable_variables)

        with ow.Session(graph) as session:
            works = {
                "ours": partial(session.run, ours, {signature.inputs["x"]: x}),
                "peer": partial(tf.function(theirs, input_signature=[spec]), x),
            }
            rivals = {key: partial(_seconds, work) for key, work in works.items()}
            interleave(rivals, 3)
            (own,), (peer,) = interleave(rivals, 50).values()
    at_most("The gradients of a loaded LSTM, in a Session", own, peer, 1.1)


def main() -> None:
    for name, what in ("chain", "a chain of 1,000 ops"), (
        "transformer",
        "a transformer",
    ):
        for batch in 32, None:
            rivals = {
                side: partial(in_new_process, building, f"{side}_{name}", batch)
                for side in ("our", "peer")
            }
            ours, peer = interleave(rivals, 3, "ss").values()
            work = f"Gradients of {what}, {'static' if batch else 'unknown'} batch"
            at_least(work, ours[1], peer[1], 10)
            at_least("The same, first in its process", ours[0], peer[0], 10)
    for name in MODELS:
        stepping(name)
    recurrent()


if __name__ == "__main__":
    main()

"""Trains a small conv net and a small transformer, with one step function everywhere.

python examples/train_anywhere.py conv                       in a Session
python examples/train_anywhere.py transformer --on eager
python examples/train_anywhere.py conv --on host:2222        needs no TensorFlow here
python examples/train_anywhere.py conv --checkpoint run/conv goes on where it stopped
"""

import argparse
from collections.abc import Callable, Generator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import opwright as ow
import opwright_grad as grad
from opwright_tf import Ops

Floats = ow.Operand[ow.Float32]
Ints = ow.Operand[ow.Int32]
Array = NDArray[Any]

LEARNING_RATE = 0.01
BATCH = 32
SYMBOLS, LENGTH, WIDTH, HEADS, BLOCKS = 8, 8, 32, 2, 2


@dataclass(frozen=True)
class Model:
    """From a batch of integers to a row of logits for each label."""

    logits: Callable[[Ops, Mapping[str, Floats], Ints], Floats]
    shapes: Mapping[str, tuple[int, ...]]
    draw: Callable[[np.random.Generator], tuple[Array, Array]]

    def initial_weights(self) -> dict[str, Array]:
        rng = np.random.default_rng(0)
        return {
            name: rng.normal(scale=0.1, size=shape).astype(np.float32)
            for name, shape in self.shapes.items()
        }

    def batch(self, step: int) -> tuple[Array, Array]:
        inputs, labels = self.draw(np.random.default_rng(step))
        return inputs.astype(np.int32), labels.astype(np.int32)


def conv_net(ops: Ops, w: Mapping[str, Floats], pixels: Ints) -> Floats:
    x: Floats = ops.dtypes.cast(pixels, ow.Float32)[..., None] / 255
    for layer in "first", "second":
        x = ops.nn.conv2d(x, w[f"{layer}/filter"], [1, 1, 1, 1], "SAME")
        x = ops.nn.relu(ops.nn.bias_add(x, w[f"{layer}/bias"]))
        x = ops.nn.max_pool(x, [1, 2, 2, 1], [1, 2, 2, 1], "VALID")
    return ops.reshape(x, [-1, 256]) @ w["logits"]


def bright_quarters(rng: np.random.Generator) -> tuple[Array, Array]:
    """Noisy images, and which quarter of each is the brightest."""
    labels = rng.integers(4, size=BATCH)
    glow = np.kron(np.eye(4)[labels].reshape(-1, 2, 2), np.full((8, 8), 55))
    return rng.integers(200, size=(BATCH, 16, 16)) + glow, labels


def normalize(ops: Ops, x: Floats) -> Floats:
    centred = x - ops.math.mean(x, -1, keep_dims=True)
    variance = ops.math.mean(ops.math.square(centred), -1, keep_dims=True)
    return centred * ops.math.rsqrt(variance + 1e-5)


def transformer(ops: Ops, w: Mapping[str, Floats], tokens: Ints) -> Floats:
    einsum = ops.linalg.einsum
    x: Floats = ops.gather(w["symbols"], tokens, 0) + w["positions"]
    for n in range(BLOCKS):
        unit = normalize(ops, x)
        q, k, v = (einsum([unit, w[f"{n}/{p}"]], "btw,whd->bhtd") for p in "qkv")
        scores = einsum([q, k], "bhtd,bhsd->bhts") * (WIDTH / HEADS) ** -0.5
        mixed = ops.nn.softmax(scores) @ v
        x += einsum([mixed, w[f"{n}/out"]], "bhtd,hdw->btw")
        x += ops.nn.relu(normalize(ops, x) @ w[f"{n}/up"]) @ w[f"{n}/down"]
    return ops.reshape(normalize(ops, x), [-1, WIDTH]) @ w["logits"]


def reversals(rng: np.random.Generator) -> tuple[Array, Array]:
    """Sequences, and the symbols of each from last to first."""
    tokens = rng.integers(SYMBOLS, size=(BATCH, LENGTH))
    return tokens, tokens[:, ::-1].ravel()


BLOCK = {
    **dict.fromkeys("qkv", (WIDTH, HEADS, WIDTH // HEADS)),
    "out": (HEADS, WIDTH // HEADS, WIDTH),
    "up": (WIDTH, 4 * WIDTH),
    "down": (4 * WIDTH, WIDTH),
}
MODELS = {
    "conv": Model(
        conv_net,
        {
            "first/filter": (3, 3, 1, 8),
            "first/bias": (8,),
            "second/filter": (3, 3, 8, 16),
            "second/bias": (16,),
            "logits": (256, 4),
        },
        bright_quarters,
    ),
    "transformer": Model(
        transformer,
        {
            "symbols": (SYMBOLS, WIDTH),
            "positions": (LENGTH, WIDTH),
            **{f"{n}/{name}": BLOCK[name] for n in range(BLOCKS) for name in BLOCK},
            "logits": (WIDTH, SYMBOLS),
        },
        reversals,
    ),
}


def cross_entropy(ops: Ops, logits: Floats, labels: Ints) -> Floats:
    losses = ops.nn.sparse_softmax_cross_entropy_with_logits(logits, labels).loss
    return ops.math.mean(losses, 0)


class Trainer:
    """A model's variables and its training step. With a session, `ops` is its graph's."""

    def __init__(self, model: Model, ops: Ops, session: ow.Session | None) -> None:
        weights = {
            name: ops.variable(value, ow.Float32, name=name)
            for name, value in model.initial_weights().items()
        }
        done = ops.variable(0, name="done")
        adam = grad.Adam(ops, weights.values(), LEARNING_RATE)

        def step(ops: Ops, inputs: Ints, labels: Ints) -> Floats:
            w = {name: variable.read() for name, variable in weights.items()}
            loss = cross_entropy(ops, model.logits(ops, w, inputs), labels)
            adam.minimize(ops, loss)
            done.assign_add(1)
            return loss

        shapes = [[None, *array.shape[1:]] for array in model.batch(0)]
        self._step = ops.function(step, input_shapes=shapes)
        self._ops, self._session, self._done = ops, session, done
        self._state: list[ow.Variable[Any]] = [*weights.values(), done, *adam.state]
        self._run = self._fed_to(session) if session else self._called

    def _fed_to(self, session: ow.Session) -> Callable[[Array, Array], Array]:
        x, y = self._ops.placeholder(ow.Int32), self._ops.placeholder(ow.Int32)
        loss = self._ops.call(self._step, x, y)
        return lambda inputs, labels: session.run(loss, {x: inputs, y: labels})

    def _called(self, inputs: Array, labels: Array) -> Array:
        x, y = (self._ops.constant(array, ow.Int32) for array in (inputs, labels))
        return self._ops.call(self._step, x, y).numpy()

    def step(self, inputs: Array, labels: Array) -> float:
        """Learns from one batch, and gives the loss from before that."""
        return float(self._run(inputs, labels))

    def steps_done(self) -> int:
        done = self._done.read()
        return int(self._session.run(done) if self._session else done.numpy())

    def save(self, prefix: Path) -> None:
        if self._session:
            self._session.save(prefix)
        else:
            ow.write_checkpoint(prefix, {v.name: v.read().numpy() for v in self._state})

    def restore(self, prefix: Path) -> None:
        if self._session:
            self._session.restore(prefix)
        else:
            stored = ow.read_checkpoint(prefix)
            for variable in self._state:
                variable.assign(stored[variable.name])


@contextmanager
def trainer_on(place: str, model: Model) -> Generator[Trainer]:
    """`place` is "session", "eager" or the address of a server."""
    with ExitStack() as stack:
        if place == "session":
            graph = ow.Graph()
            yield Trainer(model, Ops(graph), stack.enter_context(ow.Session(graph)))
        elif place == "eager":
            yield Trainer(model, Ops(ow.Eager()), None)
        else:
            yield Trainer(model, Ops(stack.enter_context(ow.Remote(place))), None)


def train(
    model: Model, place: str, steps: int, checkpoint: Path | None = None
) -> dict[int, float]:
    """The loss at each of so many further steps."""
    with trainer_on(place, model) as trainer:
        if checkpoint and Path(f"{checkpoint}.index").exists():
            trainer.restore(checkpoint)
        first = trainer.steps_done()
        losses = {n: trainer.step(*model.batch(n)) for n in range(first, first + steps)}
        if checkpoint:
            trainer.save(checkpoint)
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains a small model.")
    parser.add_argument("model", choices=MODELS)
    parser.add_argument("--on", default="session", help="session, eager or HOST:PORT")
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--checkpoint", type=Path, help="a prefix to resume and save")
    flags = parser.parse_args()
    losses = train(MODELS[flags.model], flags.on, flags.steps, flags.checkpoint)
    for step, loss in losses.items():
        if step % 10 == 0:
            print(f"step {step:3}  loss {loss:.5f}")


if __name__ == "__main__":
    main()

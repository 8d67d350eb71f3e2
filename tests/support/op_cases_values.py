"""The kinds of value that the table of op cases is written in."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import opwright as ow

# An attr that must differ on every run, since resources with one name are shared.
FRESH_NAME = object()


class Families(list):
    """Pairs of an op's name and its arguments, as a `Recipe` holds them."""

    def add(self, names, /, **values):
        """For ops that take the same arguments. Spaces set their names apart."""
        self.extend((name, values) for name in names.split())


@dataclass(frozen=True)
class Random:
    """An array, drawn anew for each argument that it stands for."""

    draw: Callable


@dataclass(frozen=True)
class Recipe:
    """A call of an op. As an input it stands for that call's first output.

    `values` holds inputs and attrs by name, and under "other" what any remaining input
    gets. The op ignores the names that it lacks.
    """

    op: str
    values: dict


@dataclass(frozen=True)
class Output:
    call: object
    index: int


@dataclass(frozen=True)
class Then:
    """An op with effects, or one that reads a result that NumPy cannot hold.

    As an input it stands for its recipe's input `reads`, once the recipe has run. As a
    family's "then", its recipe gets as `into` the first output of the op under test,
    or that op's input `reads` once it has run.
    """

    recipe: Recipe
    reads: str | None = None
    into: str = ""


def op(name, /, **values):
    return Recipe(name, values)


def floats(*shape, low=0.1, high=0.9, dtype=np.float32):
    return Random(lambda rng: np.asarray(rng.uniform(low, high, shape)).astype(dtype))


def signed(*shape):
    return floats(*shape, low=-2, high=2)


def ints(*shape, low=1, high=9, dtype=np.int32):
    return Random(lambda rng: np.asarray(rng.integers(low, high, shape), dtype))


def bools(*shape):
    return Random(lambda rng: rng.random(shape) < 0.5)


def complexes(*shape):
    parts = signed(*shape, 2)
    return Random(lambda rng: parts.draw(rng).view(np.complex64)[..., 0])


def quantized(name, *shape, step=1):
    storage = name.removeprefix("q")
    numbers = ints(*shape, high=100 // step, dtype=storage)
    return Random(lambda rng: (numbers.draw(rng) * step).view([(name, storage)]))


def words(*shape):
    def draw(rng):
        pool = np.array([" Ab c", "d,é ", "fgh", "IJ kl", "mno p"], dtype=object)
        return np.vectorize(str.encode, [object])(rng.choice(pool, shape))

    return Random(draw)


def positive_definite(size):
    def draw(rng):
        root = rng.uniform(-1, 1, (size, size))
        return (root @ root.T + size * np.eye(size)).astype(np.float32)

    return Random(draw)


def int64(value):
    return np.array(value, np.int64)


def variable(initial, dtype=ow.Float32, shape=(4, 2)):
    handle = op("VarHandleOp", dtype=dtype, shape=shape, shared_name=FRESH_NAME)
    return Then(op("AssignVariableOp", resource=handle, value=initial), "resource")

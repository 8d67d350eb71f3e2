"""In random programs, all that is inferred holds when they run, and nothing warns."""

import random

import numpy as np
import pytest

import opwright as ow
import opwright_tf
from opwright.graph._facts import fact_of
from opwright.graph._shapes import mismatches
from opwright_tf import Ops
from tests.shapes.comparisons import holds
from tests.shapes.programs import draw, interpret


def try_program(seed):
    """How many of its tensors have a known rank, and how many it has."""
    rng, eager = random.Random(seed), Ops(ow.Eager())
    sizes = rng.choices([0, 1, 1, 2, 2, 3, 4, 6], k=3)
    arrays = [np.zeros(rng.choices(sizes, k=rng.randint(1, 3)), "f") for _ in range(3)]
    constants = [*map(eager.constant, arrays)]
    steps = draw(eager, rng, constants, 8, depth=2)
    truth = interpret(eager, steps, constants, None)

    ops = Ops(graph := ow.Graph(strict=True))
    one = ops.placeholder(ow.Int32, shape=[])
    inputs = [
        ops.placeholder(ow.Float32, shape=[rng.choice([None, d]) for d in array.shape])
        for array in arrays
    ]
    built = interpret(ops, steps, inputs, lambda number: one * number)
    loaded = ow.Graph.from_graph_def(graph.to_graph_def(), opwright_tf)
    assert mismatches(loaded) == []
    for operands in (built, [loaded.operand(x.name) for x in built]):
        identities = {}
        for operand, real in zip(operands, truth, strict=True):
            assert holds(fact_of(operand), real, identities), (seed, operand, steps)
    # TensorFlow believes what control flow states in `output_shapes`.
    with ow.Session(graph) as session:
        feeds = {one: 1, **dict(zip(inputs, arrays, strict=True))}
        results = session.run([ops.shape(x) for x in built], feeds)
    assert [tuple(shape) for shape in results] == [x.shape for x in truth], seed
    return sum(x.static_shape is not ow.UNKNOWN_RANK for x in built), len(built)


@pytest.mark.parametrize(
    "seeds", [range(12), pytest.param(range(12, 200), marks=pytest.mark.sweep)], ids=str
)
def test_what_is_inferred_holds(seeds):
    ranked, tensors = map(sum, zip(*map(try_program, seeds), strict=True))
    assert ranked > tensors / 2

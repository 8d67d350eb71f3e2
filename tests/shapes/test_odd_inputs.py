"""Whatever attrs and inputs an op gets, its rule gives shapes or a `Mismatch`."""

import random

import pytest

import opwright as ow
import opwright_tf
from opwright import _inference
from opwright._inference import Fact, Mismatch
from opwright._inference._facts import Contents
from opwright._schema import Misfit
from opwright_codegen import _bundled
from tests.shapes import made_up, oracle

_NUMBERS = [-(2**40), -2, -1, 0, 0, 1, 1, 1, 2, 2, 3, 4, 2**40]


def odd_binding(spec, rng):
    binding = made_up.binding(spec, rng)
    lengths = {arg.number_attr for arg in (*spec.inputs, *spec.outputs)}
    for name, attr in spec.attrs.items():
        if rng.random() < 0.7:
            continue
        if name in lengths:
            value = rng.randrange(4)
        elif attr.kind == "int":
            value = rng.choices(_NUMBERS, k=rng.randrange(9))
            value = value if attr.is_list else rng.choice(_NUMBERS)
        elif attr.kind == "shape":
            value = [ow.UNKNOWN_RANK, (), (None, 0)][: rng.randrange(4)]
            value = value if attr.is_list else ow.UNKNOWN_RANK
        elif attr.kind == "string" and not (attr.allowed or attr.is_list):
            value = rng.choice(["", "->", "a,b->c", "\xff"])
        else:
            continue
        try:
            binding = binding.changed(**{name: attr.check(value)})
        except Misfit:
            continue
    return binding


def odd_fact(dtype, rng):
    def dims():
        sizes = rng.choices(
            [0, 1, 1, 2, 2, 4, None], k=rng.choice([0, 1, 1, 2, 3, 4, 5])
        )
        return None if rng.random() < 0.3 else tuple(sizes)

    if dtype in (ow.Int32, ow.Int64) and rng.random() < 0.7:
        shape, count = rng.choice(
            [((), 1), ((2, 2), 4), *(((n,), n) for n in range(5))]
        )
        return Fact(shape, tuple(rng.choices([*_NUMBERS, None], k=count)))
    if dtype in (ow.Resource, ow.Variant):
        held = tuple(dims() for _ in range(rng.randrange(4)))
        dtypes = rng.choices([ow.Int64, ow.Float32, None], k=rng.randrange(4))
        known = tuple(dtypes) if rng.random() < 0.5 else None
        return Fact((), holds=Contents(held, rng.choice([0, 2, None]), "", known))
    if rng.random() < 0.1:
        return Fact((), real=rng.choice([0.0, 1e-320, -1.5, 1e308, -1e308]))
    return _inference.named(Fact(dims()))


@pytest.mark.parametrize("rounds", [2, pytest.param(100, marks=pytest.mark.sweep)])
def test_no_rule_raises_anything_else(rounds):
    rng, fitting = random.Random(rounds), 0
    for name in sorted(_bundled.op_names()):
        spec = opwright_tf.op_class(name)._spec
        for _ in range(rounds):
            binding = odd_binding(spec, rng)
            facts = [odd_fact(dtype, rng) for dtype, _ in oracle.input_dtypes(binding)]
            try:
                outputs = oracle.infer(binding, facts)
            except Mismatch:
                continue
            assert len(outputs) == len(binding.output_dtypes), name
            fitting += 1
    assert fitting > 500 * rounds

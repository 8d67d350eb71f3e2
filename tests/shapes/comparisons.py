"""Holds our inference against kernels, and against TensorFlow's inference.

Each sweep yields a `Finding` for every comparison that it makes.
"""

import math
import random
import zlib
from typing import NamedTuple

import numpy as np

from opwright import _inference
from opwright._inference import Fact
from opwright._inference._facts import is_small
from opwright._inference._sizes import Symbol, new_symbol
from tests.shapes import made_up, oracle, trials
from tests.shapes.oracle import REFUSED, Given

_MOST_ELEMENTS = 20_000


class Finding(NamedTuple):
    verdict: str
    example: str = ""


def _seeded(name):
    return random.Random(zlib.crc32(name.encode()))


def _compared(binding, inputs):
    ours, theirs = oracle.ours(binding, inputs), oracle.theirs(binding, inputs)
    attrs = trials.changed_attrs(binding)
    example = f"{inputs} {attrs}: {ours}, and for TensorFlow {theirs}"
    return Finding(oracle.verdict(ours, theirs), example), ours


def _given(item):
    if isinstance(item, trials.Stored):
        return Given(item.array.shape, is_variable=True)
    return Given(tuple(item.shape), trials.array_of(item))


def blurred(case):
    """The case with each input in turn partly and wholly unknown."""
    trial = trials.trial_of(case)
    real = [tuple(tensor.shape) for tensor in trials.run(trial)]
    known = [*map(_given, trial.inputs)]
    variants = [known]
    for place, given in enumerate(known):
        shape = given.shape
        partly = [(*shape[:i], None, *shape[i + 1 :]) for i in range(len(shape))]
        for vaguer in dict.fromkeys([shape, *partly, (None,) * len(shape), None]):
            vague = given._replace(shape=vaguer, value=None)
            variants.append([*known[:place], vague, *known[place + 1 :]])
    for inputs in variants:
        finding, ours = _compared(trial.binding, inputs)
        if ours == REFUSED or any(map(oracle.contradicts, ours, real)):
            finding = Finding("wrong", f"{finding.example}; it is {real}")
        yield finding


def perturbed(case):
    """The case with one axis more, one less, or another size, in each input in turn."""
    trial = trials.trial_of(case)
    known = [*map(_given, trial.inputs)]
    for place, given in enumerate(known):
        shape = given.shape
        grown = [(*shape[:i], shape[i] + 1, *shape[i + 1 :]) for i in range(len(shape))]
        for other in dict.fromkeys([(2, *shape), *[shape[1:]][: len(shape)], *grown]):
            inputs = list(known)
            inputs[place] = given._replace(shape=other, value=None)
            finding, _ = _compared(trial.binding, inputs)
            if finding.verdict in ("caught", "missed"):
                yield finding


def run_at_random(case, seed, steps):
    """Random changes to the case. Whatever the kernel takes must fit what we infer."""
    rng = _seeded(f"{case.op}{seed}")
    trial = first = trials.trial_of(case)
    for step in range(steps):
        candidate = trial = first if step % 25 == 0 else trial
        for _ in range(rng.choice([1, 1, 2, 3])):
            candidate = trials.changed(candidate, rng)
        arrays = filter(lambda a: a is not None, map(trials.array_of, candidate.inputs))
        if any(array.size > _MOST_ELEMENTS for array in arrays):
            continue
        outputs = trials.run(candidate)
        if outputs is not None:
            finding = _held_against(candidate, outputs, rng)
            trial = candidate if finding.verdict == "holds" else trial
            yield finding


def _held_against(trial, outputs, rng):
    binding = trial.binding
    for vagueness in (0.5, 0.2, 0):
        sizes = {}
        facts = [_fact(item, vagueness, sizes, rng) for item in trial.inputs]
        try:
            results = oracle.infer(binding, facts)
        except _inference.Mismatch as mismatch:
            # A kernel may be more lenient than any graph that TensorFlow loads.
            if oracle.theirs(binding, [*map(_given, trial.inputs)]) == REFUSED:
                return Finding("never loads")
            return Finding("false alarm", f"{trial}: {mismatch.problem}")
        if not all(holds(*pair, sizes) for pair in zip(results, outputs, strict=True)):
            ours = [[_inference.spell(f.shape) for f in x] for x in (facts, results)]
            real = [tuple(tensor.shape) for tensor in outputs]
            return Finding("wrong", f"{trial} gives {real}, but {ours[0]} {ours[1]}")
    return Finding("holds")


def _fact(item, vagueness, sizes, rng):
    """Part of the truth about an input. `sizes` gets the true size of each identity."""

    def blur(number, is_size=False):
        if rng.random() >= vagueness:
            return number
        if number < 0 or (not is_size and rng.random() < 0.2):
            return None
        same = [atom for atom, size in sizes.items() if size == number]
        if same and rng.random() < 0.6:
            return Symbol(1, (rng.choice(same),))
        symbol = new_symbol()
        sizes[symbol.atoms[0]] = number
        return symbol

    array = trials.array_of(item)
    shape = tuple(item.shape if array is None else array.shape)
    if isinstance(item, trials.Stored):
        held = tuple(None if rng.random() < vagueness else size for size in shape)
        return Fact.of_handle(held)
    if rng.random() < vagueness / 3:
        return Fact()
    if array is not None and rng.random() >= vagueness / 2:
        if array.dtype in (np.int32, np.int64) and is_small(shape):
            return Fact(shape, tuple(map(blur, array.ravel().tolist())))
        if array.dtype in (np.float32, np.float64) and not shape:
            return Fact((), real=float(array))
    return Fact(tuple(blur(size, is_size=True) for size in shape))


def holds(fact, tensor, sizes):
    def fits(claimed, actual):
        if claimed is None:
            return True
        return len(claimed) == len(actual) and all(map(is_size, claimed, actual))

    def is_size(claimed, actual):
        if isinstance(claimed, Symbol):
            values = [*map(sizes.get, claimed.atoms)]
            if values == [None] and claimed.factor == 1:
                sizes[claimed.atoms[0]] = actual
            return None in values or claimed.factor * math.prod(values) == actual
        return claimed in (None, actual)

    return fits(fact.shape, tuple(tensor.shape)) and (
        fact.value is None or fits(fact.value, np.ravel(tensor.numpy()).tolist())
    )


def walked(spec, rounds):
    """From unknown inputs to known ones, for any op. A step stays if both sides take it."""
    rng = _seeded(spec.name)
    for number in range(rounds):
        binding = made_up.binding(spec, rng, plain=number == 0)
        dtypes = [dtype for dtype, _ in oracle.input_dtypes(binding)]
        inputs = attempt = [Given(None)] * len(dtypes)
        for _ in range(min(1 + 8 * len(dtypes), 30)):
            finding, ours = _compared(binding, attempt)
            is_refused = finding.verdict in ("caught", "missed")
            if is_refused and attempt is inputs:
                break  # It is the attrs that TensorFlow refuses.
            yield finding
            inputs = inputs if is_refused or ours == REFUSED else attempt
            attempt = list(inputs)
            if dtypes:
                index = rng.randrange(len(dtypes))
                attempt[index] = made_up.given(dtypes[index], rng, inputs[index])

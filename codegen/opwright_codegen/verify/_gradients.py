"""Holds an op's gradient against finite differences.

Both are of one number: the sum of the float outputs, each element with a fixed weight.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from random import Random

import numpy as np

import opwright as ow
from opwright._inference import spell
from opwright_codegen.verify._call import Array, Call, Slot, slots
from opwright_codegen.verify._findings import Finding
from opwright_codegen.verify._judging import Judge, array_of, failure
from opwright_codegen.verify._programs import Side

_PRECISE = (ow.Float32, ow.Float64)
_STEP = 2.0**-8
_RELATIVE, _ABSOLUTE = 0.01, 0.001
# That of float32, in which kernels for float64 often do some of their work.
_ROUNDING = 4 * 2.0**-23
_WEIGHTS = (2.0, -1.0, 0.5, 1.5, -2.5, 3.0, 1.0)
_MOST_INPUTS, _MOST_ELEMENTS = 6, 6
_ABSENT = re.compile("cannot be differentiated|no gradient reaches")


@dataclass
class Comparison:
    """What one call's gradients came to.

    Attributes:
        agreed: The inputs whose gradient matched a slope.
        absent: The inputs that have no gradient.
    """

    finding: Finding | None = None
    agreed: set[str] = field(default_factory=set)
    absent: set[str] = field(default_factory=set)


def can_differentiate(judge: Judge, call: Call) -> bool:
    """Whether the call has floats going in and out, all precise enough for differences."""
    outputs = [slot.dtype for slot in slots(judge.op.spec.outputs, call.attrs)]
    inputs = [x.dtype for x in call.inputs if x.values.size]
    return all(
        (floats := {x for x in dtypes if x._kind == "float"}) and floats <= {*_PRECISE}
        for dtypes in (inputs, outputs)
    )


def compare_gradients(judge: Judge, call: Call, side: Side) -> Comparison:
    """A mismatch counts only if it is also there nearby, since a kink has no true slope."""
    comparison = _compare(judge, call, side)
    if comparison.finding and comparison.finding.kind == "gradient":
        random = np.random.default_rng(0)
        moved = {
            index: x.values + random.uniform(0.02, 0.06, x.values.shape)
            for index, x in enumerate(call.inputs)
            if x.is_float
        }
        if not _compare(judge, call.with_values(moved), side).finding:
            comparison.finding = None
    return comparison


def _compare(judge: Judge, call: Call, side: Side) -> Comparison:
    comparison = Comparison()
    outputs = _outputs(judge, call, side)
    if not outputs or not can_differentiate(judge, call):
        return comparison
    weights = {
        slot: Array(y.dtype, np.resize(np.roll(_WEIGHTS, -n), y.values.shape))
        for n, (slot, y) in enumerate(outputs.items())
    }
    places = slots(judge.op.spec.inputs, call.attrs)
    indices = [n for n, x in enumerate(call.inputs) if x.is_float and x.values.size]
    for index in indices[:_MOST_INPUTS]:
        place, shape = places[index], call.inputs[index].values.shape
        slopes: list[tuple[int, float, float]] | None = None
        for way, program in judge.programs.gradients(
            call, side, index, weights
        ).items():
            who = f"the {side}'s gradient for '{place}', by {way},"
            reply = judge.runner.run(program)
            if (
                reply.found == []
                or reply.classes[:1] == ["LookupError"]
                or reply.raised("NotImplementedError", "UnimplementedError")
                or _ABSENT.search(reply.message)
            ):
                comparison.absent.add(place.arg.label)
                continue
            if reply.raised("Crash", "Hang"):
                return Comparison(failure(reply, who, program))
            if reply.classes:
                problem = f"{who} raises an error"
                return _wrong(problem, program, "a gradient", reply.error)
            gradient = array_of(reply.found[0])
            if gradient is None or gradient.values.shape != shape:
                problem = f"{who} has another shape than that input"
                return _wrong(problem, program, spell(shape), spell(reply.found[0][1]))
            if slopes is None:
                slopes = list(_slopes(judge, call, side, index, outputs, weights))
            for element, slope, error in slopes:
                found = gradient.values.flat[element]
                if not abs(found - slope) <= error:
                    where = [*map(int, np.unravel_index(element, shape))]
                    problem = f"{who} differs from finite differences"
                    problem += f" at {where}" if where else ""
                    return _wrong(problem, program, f"{slope:.4g}", f"{found:.4g}")
                comparison.agreed.add(place.arg.label)
    return comparison


def _wrong(problem: str, program: str, expected: str, found: str) -> Comparison:
    return Comparison(Finding("gradient", problem, program, expected, found))


def _outputs(judge: Judge, call: Call, side: Side) -> dict[Slot, Array]:
    """The float outputs; none if the call fails, or any of them is not finite."""
    if not call.fits_rule(judge.op):
        return {}
    tensors = judge.runner.run(judge.programs.run(call, side)).found or ()
    outputs = {}
    places = slots(judge.op.spec.outputs, call.attrs)
    for slot, tensor in zip(places, tensors, strict=False):
        if slot.dtype._kind == "float":
            array = array_of(tensor)
            if array is None or not np.isfinite(array.values).all():
                return {}
            if array.values.size:
                outputs[slot] = array
    return outputs


def _slopes(
    judge: Judge,
    call: Call,
    side: Side,
    index: int,
    outputs: Mapping[Slot, Array],
    weights: Mapping[Slot, Array],
) -> Iterator[tuple[int, float, float]]:
    """For some elements of an input where the op is smooth: the slope, and its error."""

    def terms(found: Mapping[Slot, Array]) -> np.ndarray:
        products = [found[slot].values * w.values for slot, w in weights.items()]
        return np.concatenate([np.ravel(x) for x in products])

    def shapes(found: Mapping[Slot, Array]) -> list[tuple[int, ...]]:
        return [y.values.shape for y in found.values()]

    values, middle = call.inputs[index].values, terms(outputs)
    noise = _ABSOLUTE + _ROUNDING * abs(middle).sum() / _STEP
    count = min(values.size, _MOST_ELEMENTS)
    for element in sorted(Random(0).sample(range(values.size), count)):
        sides = []
        for step in (-_STEP, _STEP):
            moved = values.copy()
            moved.flat[element] += step
            found = _outputs(judge, call.with_values({index: moved}), side)
            if shapes(found) == shapes(outputs):
                sides.append((terms(found) - middle).sum() / step)
        if len(sides) == 2:
            slope, bend = sum(sides) / 2, abs(sides[0] - sides[1])
            if bend <= 0.1 * abs(slope) + noise:
                yield element, slope, bend + noise + _RELATIVE * abs(slope)

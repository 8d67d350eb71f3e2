"""Runs one call, and holds its results against the op and against each other."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, cast

import numpy as np

from opwright._inference import infer, spell
from opwright._schema import ALL_DTYPES, fits
from opwright_codegen.verify._call import Array, Call, slots
from opwright_codegen.verify._findings import Finding, Kind
from opwright_codegen.verify._process import Reply, Runner
from opwright_codegen.verify._programs import Programs, Side

DTYPES_BY_NAME = {dtype.name: dtype for dtype in ALL_DTYPES}

# The error that is allowed, as a share of the largest number that goes in or comes out.
_TOLERANCES = {"float64": 1e-9, "complex128": 1e-9, "float32": 1e-4, "complex64": 1e-4}
_TOLERANCES |= {"float16": 1e-2, "bfloat16": 5e-2}
_NARROW_TOLERANCE = 0.25
# What eager TensorFlow says of a kernel's output, in an InvalidArgumentError.
_OTHER_DTYPE = "Type mismatch: actual "
_NO_KERNEL = re.compile("Could not find device for node|No registered '.*' OpKernel")


class Refusal(NamedTuple):
    """A clean error in place of a result.

    Attributes:
        why: "invalid" blames the input, and the others the op.
    """

    side: Side
    why: Literal["invalid", "unimplemented", "no kernel", "other device"]
    error: str


@dataclass
class Outcome:
    """What one call came to.

    Attributes:
        ran: The sides that gave a result.
        compared: The comparisons that could be made.
    """

    finding: Finding | None = None
    refusal: Refusal | None = None
    ran: list[Side] = field(default_factory=list)
    compared: set[str] = field(default_factory=set)


class Judge:
    """Judges the calls of one op. The first of `sides` is what its wrapper uses."""

    def __init__(
        self, programs: Programs, runner: Runner, sides: Sequence[Side]
    ) -> None:
        self.programs, self.runner, self.sides = programs, runner, sides
        self.op = programs.op

    def judge(self, call: Call) -> Outcome:
        outcome, results = Outcome(), {}
        for side in self.sides:
            program = self.programs.run(call, side)
            reply = self.runner.run(program)
            if refusal := _refusal(reply, side):
                outcome.refusal = outcome.refusal or refusal
                if outcome.ran and refusal.why != "other device":
                    problem = "the function refuses a call that the kernel takes"
                    outcome.finding = Finding(
                        "refusal", problem, program, "a result", reply.error
                    )
                continue
            is_invalid = outcome.refusal and outcome.refusal.why == "invalid"
            if is_invalid and reply.classes and not reply.raised("Crash", "Hang"):
                continue  # The function may fail as it likes on what the kernel refuses.
            outcome.ran.append(side)
            results[side] = reply.found
            if reply.classes:
                outcome.finding = failure(reply, f"the {side}", program)
            elif side == self.sides[0] or not outcome.refusal:
                outcome.finding = self._declared(call, side, reply.found, outcome)
            if outcome.finding:
                return outcome
        if len(results) > 1 and not self.op.entry.op_def.is_stateful:
            outcome.finding = self._agreement(call, results, outcome)
        return outcome

    def _declared(
        self, call: Call, side: Side, tensors: Sequence[Any], outcome: Outcome
    ) -> Finding | None:
        """Holds results against the OpDef, the rule and the library's shape function."""
        op, program = self.op, self.programs.run(call, side)
        places = slots(op.spec.outputs, call.attrs)
        if len(tensors) != len(places):
            problem = f"the {side} gives another number of tensors than the op declares"
            return Finding(
                "count", problem, program, str(len(places)), str(len(tensors))
            )
        facts = infer(op.shape_rule, op.spec, call.attrs, call.facts)
        for place, fact, (dtype, shape, _) in zip(places, facts, tensors, strict=True):
            problem = f"the {side} gives '{place}' another %s than the %s"
            if dtype != place.dtype.name:
                problem %= ("dtype", "op declares")
                return Finding("dtype", problem, program, place.dtype.name, dtype)
            if not fits(shape, fact.static_shape):
                problem %= ("shape", "shape rule says")
                return Finding(
                    "shape", problem, program, spell(fact.shape), spell(shape)
                )
            if fact.shape is not None:
                outcome.compared.add("the shape rule")
        if side == "function":
            return None
        program = self.programs.trace(call)
        reply = self.runner.run(program)
        if reply.raised("Crash", "Hang"):
            return failure(reply, "the shape function", program)
        # A shape function may refuse what a lenient kernel takes.
        for place, traced, real in zip(
            places, reply.found or (), tensors, strict=False
        ):
            if traced[1] is None:
                continue
            if not fits(real[1], traced[1]):
                problem = (
                    f"the shape function gives '{place}' another shape than the kernel"
                )
                return Finding(
                    "shape function", problem, program, spell(real[1]), spell(traced[1])
                )
            outcome.compared.add("the shape function")
        return None

    def _agreement(
        self, call: Call, results: dict[Side, Any], outcome: Outcome
    ) -> Finding | None:
        places = slots(self.op.spec.outputs, call.attrs)
        for place, *pair in zip(places, *results.values(), strict=True):
            kernel, function = map(array_of, pair)
            if kernel is None or function is None:
                continue
            outcome.compared.add("values")
            if not self._agree(call, kernel, function):
                program = self.programs.run(call, "kernel") + "\nprint(result)\n"
                program += self.programs.run(call, "function")
                return Finding(
                    "values",
                    f"the kernel and the function give other values for '{place}'",
                    program,
                    f"{show(function)}, from the function",
                    f"{show(kernel)}, from the kernel",
                )
        return None

    def _agree(self, call: Call, a: Array, b: Array) -> bool:
        if a.values.shape != b.values.shape:
            return False
        if a.dtype._kind not in ("float", "complex"):
            return bool(np.array_equal(a.values, b.values))
        reals = [x for x in (a, *call.inputs) if x.dtype._kind in ("float", "complex")]
        share = max(_TOLERANCES.get(x.dtype.name, _NARROW_TOLERANCE) for x in reals)
        if "float" in self.op.spec.attr_kinds:  # A kernel gets such an attr in 32 bits.
            share = max(share, 1e-6)
        scale = max(abs(x.values[np.isfinite(x.values)]).max(initial=1) for x in reals)
        close = np.isclose(a.values, b.values, 0, share * scale, equal_nan=True)
        if share > _TOLERANCES["float32"]:  # A narrow float may overflow on the way.
            close |= ~(np.isfinite(a.values) & np.isfinite(b.values))
        return bool(np.all(close))


def array_of(tensor: Sequence[Any]) -> Array | None:
    """A tensor from the child, or None if it came without values."""
    name, shape, flat = tensor
    return None if flat is None else Array.of(DTYPES_BY_NAME[name], shape, flat)


def show(array: Array) -> str:
    values = array.values
    if not values.size:
        return f"an empty tensor of shape {list(values.shape)}"
    digits = 12 if _TOLERANCES.get(array.dtype.name) == _TOLERANCES["float64"] else 7
    formats: Any = {"float_kind": lambda x: f"{x:.{digits}g}"}
    text = np.array2string(values, separator=", ", threshold=40, formatter=formats)
    return " ".join(text.split())


def failure(reply: Reply, who: str, program: str) -> Finding:
    """The finding for a program that neither gave a result nor refused its input."""
    kind: Kind = "error"
    problem = "raises an error that is no refusal of its input"
    if reply.raised("Crash"):
        kind, problem = "crash", "crashes the process"
    elif reply.raised("Hang"):
        kind, problem = "hang", "does not end"
    elif _OTHER_DTYPE in reply.message:
        kind, problem = "dtype", "gives another dtype than the op declares"
    elif reply.raised("ResultError"):
        kind, problem = cast(Kind, reply.kind), "gives a result that the op rules out"
    return Finding(kind, f"{who} {problem}", program, "a result", reply.error)


def _refusal(reply: Reply, side: Side) -> Refusal | None:
    if reply.raised("ResultError", "InternalError") or _OTHER_DTYPE in reply.message:
        return None
    if side == "kernel" and _NO_KERNEL.search(reply.message):
        is_elsewhere = _has_kernel_elsewhere(reply.message)
        return Refusal(
            side, "other device" if is_elsewhere else "no kernel", reply.error
        )
    # A function learns in these ways that one of its own ops lacks the dtype.
    lacks_dtype = side == "function" and (
        reply.raised("ArgumentError", "NotFoundError")
        or "not in the list of allowed values" in reply.message
    )
    if lacks_dtype or reply.raised("UnimplementedError", "NotImplementedError"):
        return Refusal(side, "unimplemented", reply.error)
    if reply.raised("OpError", "ValueError"):
        return Refusal(side, "invalid", reply.error)
    return None


def _has_kernel_elsewhere(message: str) -> bool:
    """Whether TensorFlow's list of kernels has one for the call on a GPU or the like."""
    given = dict(re.findall(r"(\w+)=(DT_\w+)", message))
    return any(
        all(
            given.get(name, allowed) in [*allowed.split(", "), allowed]
            for name, allowed in re.findall(r"(\w+) in \[(.*?)\]", constraints)
        )
        for constraints in re.findall(r"device='(?!CPU|XLA_)\w+'(.*)", message)
    )

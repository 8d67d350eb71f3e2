"""Valid calls of several hundred ops, for tests that compare ways to run them.

This needs NumPy and `opwright_tf`, but no TensorFlow. No case touches a file or the
network, and each gives the same values on every run:

    for case in cases():
        operands = build(case.call, Ops(environment).scope)
"""

import inspect
import uuid
import zlib
from dataclasses import dataclass
from functools import cache

import ml_dtypes
import numpy as np

import opwright as ow
import opwright_tf
from tests.support.op_cases_table import FAMILIES
from tests.support.op_cases_values import FRESH_NAME, Output, Random, Recipe, Then


@dataclass(frozen=True, eq=False)
class Call:
    """An op with its arguments, by the OpDef's names.

    An input is an array, a Python literal, an `Output` of another call, or a list of
    those. `after` holds the calls whose effects must come first.
    """

    op: str
    inputs: dict
    attrs: dict
    after: tuple


@dataclass(frozen=True)
class Case:
    """`call` gives the results: it is `op` itself, or an op that reads its effect."""

    op: str
    call: Call


@cache
def cases():
    return cases_of(FAMILIES)


def cases_of(families):
    return tuple(_case(op, values) for op, values in families)


def _case(op, values):
    values = dict(values)
    then = values.pop("then", None)
    drawn = _Drawing(np.random.default_rng(zlib.crc32(op.encode())))
    call = drawn.call(Recipe(op, values))
    if isinstance(then, Then):
        subject = Output(call, 0) if then.reads is None else call.inputs[then.reads]
        after = () if then.reads is None else (call,)
        reader = Recipe(then.recipe.op, {**then.recipe.values, then.into: subject})
        call = drawn.call(reader, after)
    return Case(op, call)


class _Drawing:
    """Turns recipes into calls, with new random numbers for each argument."""

    def __init__(self, rng):
        self._rng = rng

    def call(self, recipe, after=()):
        op_def = opwright_tf.op_class(recipe.op).op_def()
        values = recipe.values
        inputs = {
            arg.name: self._value(values[arg.name if arg.name in values else "other"])
            for arg in op_def.input_arg
        }
        implied = {
            name
            for arg in op_def.input_arg
            for name in (arg.type_attr, arg.number_attr, arg.type_list_attr)
        }
        attrs = {
            attr.name: values[attr.name]
            for attr in op_def.attr
            if attr.name in values and attr.name not in implied
        }
        return Call(recipe.op, inputs, attrs, after)

    def _value(self, value):
        if isinstance(value, Random):
            return value.draw(self._rng)
        if isinstance(value, Recipe):
            return Output(self.call(value), 0)
        if isinstance(value, Then):
            effect = self.call(value.recipe)
            handle = {"input": effect.inputs[value.reads]}
            return Output(Call("Identity", handle, {}, (effect,)), 0)
        if isinstance(value, list):
            return [self._value(item) for item in value]
        return value


def evaluate(call, apply):
    """The call's output tensors, with each call that it needs made once.

    Args:
        apply: Takes an op's name, its inputs, its attrs, and what it returned for the
            calls that must come first. Returns its result, nested as TensorFlow's is.
    """
    done = {}

    def result(call):
        if call not in done:
            after = [result(earlier) for earlier in call.after]
            inputs = {name: value(item) for name, item in call.inputs.items()}
            attrs = {
                name: uuid.uuid4().hex if item is FRESH_NAME else item
                for name, item in call.attrs.items()
            }
            done[call] = apply(call.op, inputs, attrs, after)
        return done[call]

    def value(item):
        if isinstance(item, Output):
            return _flat(result(item.call))[item.index]
        return [value(x) for x in item] if isinstance(item, list) else item

    return _flat(result(call))


def _flat(result):
    if isinstance(result, list | tuple):
        return [tensor for item in result for tensor in _flat(item)]
    return [] if result is None or isinstance(result, ow.Operation) else [result]


def build(call, scope):
    """The call's output operands, built through the generated wrappers."""

    def apply(op, inputs, attrs, after):
        op_class = opwright_tf.op_class(op)
        spec = op_class._spec
        labels = {x.name: x.label for x in (*spec.inputs, *spec.attrs.values())}
        given = {labels[name]: value for name, value in {**inputs, **attrs}.items()}
        parameters = inspect.signature(op_class.create).parameters.values()
        ordered = [p.name for p in parameters if p.kind <= p.POSITIONAL_OR_KEYWORD]
        positional = [given.pop(name) for name in ordered[1:]]
        keywords = {p.name: given.pop(p.name) for p in parameters if p.name in given}
        options = [op_class.Options(**given)] if given else []
        waiting = scope.with_control_dependencies(after)
        return op_class.create(waiting, *positional, *options, **keywords)

    return evaluate(call, apply)


def ops_in(call):
    """The names of the ops that run for a call."""
    names = set()

    def note(op, inputs, attrs, after):
        names.add(op)
        return [object()]

    evaluate(call, note)
    return names


# Outputs that hold nothing, and to which oneDNN's kernels give another shape.
_FILLERS = {
    "FusedBatchNormV3": {5},
    **{f"FusedBatchNormGrad{version}": {3, 4} for version in ("", "V2", "V3")},
}


def difference(actual, expected, op=None):
    """How two lists of arrays differ in dtype, shape or values; "" if in nothing.

    Dtypes, shapes, integers, bools and strings must be the same. Floats may differ by
    rounding: where oneDNN is on, a graph and an eager call get different kernels.
    """
    if len(actual) != len(expected):
        return f"{len(actual)} outputs, not {len(expected)}"
    for index, (a, b) in enumerate(zip(actual, expected, strict=True)):
        if index in _FILLERS.get(op, ()) and a.dtype == b.dtype:
            continue
        same = a.dtype == b.dtype and a.shape == b.shape
        if same and a.dtype == object:
            same = a.tolist() == b.tolist()
        elif same:
            same = a.tobytes() == b.tobytes() or _differ_by_rounding(a, b)
        if not same:
            return f"output {index} is {a!r}, not {b!r}"
    return ""


def _differ_by_rounding(a, b):
    if a.dtype.kind not in "fc" and a.dtype != ml_dtypes.bfloat16:
        return False
    # Narrow floats are summed in float32, and rounded once.
    steps = 2 if a.dtype.itemsize == 2 else 16
    error = steps * float(ml_dtypes.finfo(a.dtype).eps)
    a, b = a.astype(np.complex128), b.astype(np.complex128)
    # A sum's error goes with its terms, for which the largest result stands in.
    largest = np.abs(b[np.isfinite(b)]).max(initial=0)
    # By parts, since NumPy 1 takes a complex NaN for an infinity.
    return all(
        np.allclose(part(a), part(b), rtol=0, atol=error * largest, equal_nan=True)
        for part in (np.real, np.imag)
    )

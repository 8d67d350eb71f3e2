"""Runs the examples in an op's docstring, and takes their calls as further inputs."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from opwright._schema import ArgSpec, AttrSpec, Literal, Misfit
from opwright_codegen.op_model import Op
from opwright_codegen.verify._call import Array, Call, slots
from opwright_codegen.verify._findings import Finding
from opwright_codegen.verify._judging import DTYPES_BY_NAME, array_of, failure
from opwright_codegen.verify._process import Runner
from opwright_codegen.verify._programs import Programs


class Examples(NamedTuple):
    """How many statements ran, any fault, and the calls of the op that they made."""

    statements: int = 0
    finding: Finding | None = None
    calls: Sequence[Call] = ()


def run_examples(programs: Programs, runner: Runner) -> Examples:
    op = programs.op
    if ">>>" not in op.description:
        return Examples()
    reply = runner.run(programs.examples, has_examples=True)
    if reply.classes:
        return Examples(finding=failure(reply, "an example in the docstring", ""))
    statements, report, recorded = reply.found
    calls = []
    for inputs, attrs in recorded:
        # An example may show a wrong call, or pass a handle.
        with suppress(Misfit, LookupError, TypeError, ValueError):
            calls.append(_call(op, inputs, attrs))
    finding = None
    if report:
        first = report.split("Failed example:")[1].rstrip("*\n").partition("\n*****")[0]
        # The frames are doctest's and the wrapper's.
        first = re.sub(r"(?m)^    Traceback .*\n(      .*\n)*", "", first)
        finding = Finding("example", f"an example in the docstring fails:{first}")
    return Examples(statements, finding, [x for x in calls if x.fits_rule(op)])


def _call(op: Op, inputs: Sequence[Any], given: Mapping[str, Any]) -> Call:
    """The call for recorded arguments, in which a tuple is a tensor and the rest literals."""
    spec = op.spec
    attrs = {x: _attr(spec.attrs[x], y) for x, y in given.items() if y is not None}
    pairs = [
        (arg, value if arg.is_list else [value])
        for arg, value in zip(spec.inputs, inputs, strict=True)
    ]
    for arg, items in pairs:
        if arg.number_attr:
            attrs[arg.number_attr] = len(items)
        if arg.type_list_attr:
            attrs[arg.type_list_attr] = tuple(map(_dtype, items))
        if arg.type_attr:
            attrs[arg.type_attr] = _type_attr(spec.attrs[arg.type_attr], pairs)
    attrs = {x: attrs.get(x, attr.default) for x, attr in spec.attrs.items()}
    if None in attrs.values():
        raise Misfit("an attr is missing")
    arrays = []
    flat = [item for _, items in pairs for item in items]
    for slot, item in zip(slots(spec.inputs, attrs), flat, strict=True):
        if isinstance(item, tuple):
            array = array_of(item)
        else:
            values = Literal(item).to_tensor(slot.dtype).to_array()
            values = values[values.dtype.names[0]] if values.dtype.names else values
            array = Array.of(slot.dtype, values.shape, np.ravel(values).tolist())
        if array is None or array.dtype is not slot.dtype:
            raise Misfit("a tensor has no values, or another dtype")
        arrays.append(array)
    return Call(tuple(arrays), attrs)


def _attr(attr: AttrSpec, value: Any) -> Any:
    if attr.kind == "type" and attr.is_list:
        return attr.check([DTYPES_BY_NAME[name] for name in value])
    return attr.check(DTYPES_BY_NAME[value] if attr.kind == "type" else value)


def _type_attr(attr: AttrSpec, pairs: Sequence[tuple[ArgSpec, Sequence[Any]]]) -> Any:
    items = [x for arg, each in pairs if arg.type_attr == attr.name for x in each]
    items.sort(key=lambda item: not isinstance(item, tuple))
    dtype = _dtype(items[0])
    is_like_default = attr.default and attr.default._kind == dtype._kind
    is_literal = not isinstance(items[0], tuple)
    return attr.check(attr.default if is_literal and is_like_default else dtype)


def _dtype(item: Any) -> Any:
    is_tensor = isinstance(item, tuple)
    return DTYPES_BY_NAME[item[0]] if is_tensor else Literal(item).natural_dtype

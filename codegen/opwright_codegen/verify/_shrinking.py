"""Finds the smallest call that still shows a fault."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opwright._schema import AttrSpec
from opwright_codegen.op_model import Op
from opwright_codegen.verify._call import Array, Call, slots
from opwright_codegen.verify._findings import Finding

_MOST_TRIALS = 400
# Each hang takes the whole timeout, and each crash a new process.
_MOST_STEPS = {"hang": 4, "crash": 25}
_SIMPLEST: dict[str, tuple[Any, ...]] = {"string": (b"", b"a"), "bool": (False,)}


def shrink(
    op: Op, call: Call, finding: Finding, test: Callable[[Call], Finding | None]
) -> Finding:
    """Returns the finding of the same kind for the smallest call that has one."""
    trials, steps = _MOST_TRIALS, _MOST_STEPS.get(finding.kind, _MOST_TRIALS)
    tried: set[str] = set()
    while trials and steps:
        for smaller in _smaller(op, call):
            arrays = [(x.values.shape, x.values.tolist()) for x in smaller.inputs]
            key = repr([smaller.attrs, arrays])
            if key in tried or not smaller.fits_rule(op):
                continue
            tried.add(key)
            found, trials = test(smaller), trials - 1
            if found and found.kind == finding.kind:
                call, finding, steps = smaller, found, steps - 1
                break
            if not trials:
                break
        else:
            break
    return finding


def _smaller(op: Op, call: Call) -> Iterator[Call]:
    """Calls that are a step simpler, the largest steps first."""
    everything = range(len(call.inputs))
    groups = [everything, *([index] for index in everything if len(everything) > 1)]
    for indices in groups:
        for cut in _cuts([call.inputs[index].values for index in indices]):
            changed = {n: np.asarray(cut(call.inputs[n].values)) for n in indices}
            if any(x.shape != call.inputs[n].values.shape for n, x in changed.items()):
                yield call.with_values(changed)
    for attr in op.spec.attrs.values():
        for value in _simpler_attrs(attr, call.attrs[attr.name]):
            yield _with_attr(op, call, attr.name, value)
    for index, array in enumerate(call.inputs):
        for values in _simpler_values(array):
            yield call.with_values({index: values})


def _cuts(arrays: list[NDArray[Any]]) -> Iterator[Callable[[NDArray[Any]], Any]]:
    """Ways to drop axes or shorten them, alike in all the arrays."""
    yield lambda x: x[(0,) * x.ndim + (...,)] if x.size else x
    yield _filled
    for axis in range(max((x.ndim for x in arrays), default=0)):
        for at in (axis, -1 - axis):
            for end in (0, -1):
                yield lambda x, at=at, end=end: _without_axis(x, at, end)  # type: ignore[misc]
    sizes = {size for x in arrays for size in x.shape if size > 1}
    for size in sorted(sizes, reverse=True):
        for length in dict.fromkeys([1, size // 2, max(size - 2, 1), size - 1]):
            for part in (slice(length), slice(-length, None)):
                yield lambda x, size=size, part=part: x[  # type: ignore[misc]
                    (*(part if n == size else slice(None) for n in x.shape), ...)
                ]


def _filled(array: NDArray[Any]) -> NDArray[Any]:
    """Zeros in place of an empty array of floats, which should stay only if it matters."""
    if array.size or array.dtype == object:
        return array
    return np.zeros([size or 1 for size in array.shape], array.dtype)


def _without_axis(array: NDArray[Any], axis: int, end: int) -> Any:
    if not -array.ndim <= axis < array.ndim or not array.shape[axis]:
        return array
    return array.take([end], axis).squeeze(axis)


def _simpler_attrs(attr: AttrSpec, value: Any) -> Iterator[Any]:
    if value == attr.default or (attr.kind == "type" and not attr.is_list):
        return
    if attr.default is not None and attr.kind != "type":
        yield attr.default
    if attr.is_list and len(value) > (attr.minimum or 0):
        yield value[:-1]
    elif attr.kind in ("int", "float") and not attr.is_list:
        for number in (0, 1, value - 1):
            is_allowed = attr.minimum is None or number >= attr.minimum
            if is_allowed and abs(number) < abs(value) and value == int(value):
                yield type(value)(number)


def _with_attr(op: Op, call: Call, name: str, value: Any) -> Call:
    """The call with another attr, and its lists of inputs cut to match."""
    attrs = {**call.attrs, name: value}
    places = slots(op.spec.inputs, call.attrs)
    old = {(x.arg, x.position): y for x, y in zip(places, call.inputs, strict=True)}
    wanted = [(x.arg, x.position) for x in slots(op.spec.inputs, attrs)]
    if not old.keys() >= set(wanted):
        return call
    return replace(call, attrs=attrs, inputs=tuple(old[key] for key in wanted))


def _simpler_values(array: Array) -> Iterator[NDArray[Any]]:
    values, simplest = array.values, _SIMPLEST.get(array.dtype._kind, (0, 1))

    def simpler(value: Any) -> list[Any]:
        if value in simplest:
            return [*simplest[: simplest.index(value)]]
        if array.dtype._kind not in ("int", "float") or not np.isfinite(float(value)):
            return [*simplest]
        whole = [round(value), int(value / 2), int(value) - int(np.sign(value))]
        return [*simplest, *(x for x in whole if x != value)]

    flat = values.ravel().tolist()
    for simple in simplest:
        if all(x == simple or simple in simpler(x) for x in flat) and {*flat} - {
            simple
        }:
            yield np.full(values.shape, simple, values.dtype)
    for element, value in enumerate(flat):
        for simple in simpler(value):
            changed = values.copy()
            changed.flat[element] = simple
            yield changed

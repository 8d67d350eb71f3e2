"""What a docstring promises of a CPU, and the calls that could bear each promise out.

A promise is broken only if every such call fails, so the calls vary whatever else could
be at fault: the other dtypes and enums, the inputs' values, and the order of their axes.
"""

import itertools
from dataclasses import replace
from typing import NamedTuple

import numpy as np

import opwright as ow
from opwright._schema import DTYPES_BY_ENUM
from opwright_codegen.registry import type_attrs
from tests.registry.cpu_calls import op_def
from tests.support.op_docs import ours

_OPAQUE = frozenset([ow.Resource.enum, ow.Variant.enum])
_DTYPES = frozenset(DTYPES_BY_ENUM) - _OPAQUE
_INDEX_DTYPES = (ow.Int32.enum, ow.Int64.enum)
_PER_AXIS = {"ksize", "strides", "dilations", "input_sizes", "orig_input_shape"}
_MOST_PAIRINGS = 40


class Promise(NamedTuple):
    """That the op runs with a dtype, a string, or ints above one; with no attr, at all."""

    op: str
    attr: str = ""
    kind: str = ""
    value: int | str = 0


def promises(op):
    entry = ours()[op]
    yield Promise(op)
    for attr in type_attrs(entry.op_def):
        for dtype in sorted(entry.kernels.dtypes("cpu", attr) & _DTYPES):
            yield Promise(op, attr.name, "dtype", dtype)
    for attr in entry.op_def.attr:
        for value in attr.allowed_values.list.s:
            yield Promise(op, attr.name, "value", value.decode())
        if attr.name == "dilations":
            yield Promise(op, attr.name, "above", 1)


def opaque_promises(op, attr_name):
    """Those of Resource and Variant. Their fate often depends on what they hold, so
    they are worth trying only for a kernel that is seen to pick among dtypes."""
    entry = ours()[op]
    attr = next(attr for attr in entry.op_def.attr if attr.name == attr_name)
    dtypes = entry.kernels.dtypes("cpu", attr) & _OPAQUE
    return [Promise(op, attr_name, "dtype", dtype) for dtype in sorted(dtypes)]


def calls(promise, cases):
    """Each as its nodes, the likeliest to run first. `cases` holds the cases' nodes."""
    if not promise.attr:
        return iter(cases)
    vary = _with_dtype if promise.kind == "dtype" else _with_setting
    rounds = itertools.zip_longest(*(vary(nodes, promise) for nodes in cases))
    return filter(None, itertools.chain.from_iterable(rounds))


def _with_dtype(nodes, promise):
    *before, node = nodes
    if node.attrs[promise.attr] == []:
        return
    pairings = _pairings(node, promise.attr, promise.value)
    for index, dtypes in enumerate(itertools.islice(pairings, _MOST_PAIRINGS)):
        changed = _retyped(node, dtypes)
        if before:
            yield (*(_following(each, node, dtypes) for each in before), changed)
        yield (*before, changed)
        if index == 0:
            ones = (
                np.ones(x.shape) if _has_attr(node, i, promise.attr) else x
                for i, x in enumerate(node.inputs)
            )
            yield (*before, replace(changed, inputs=tuple(ones)))
            for other in _other_enums(changed, promise.attr):
                yield (*before, other)


def _pairings(node, name, dtype):
    """Values for all type attrs that hold this one, and that some kernel is listed for."""
    entry = ours()[node.op]
    attrs = [a for a in type_attrs(entry.op_def) if node.attrs[a.name] != []]

    def likeliest_first(attr):
        now, listed = _dtype(node, attr.name), entry.kernels.dtypes("cpu", attr)
        return sorted(listed & _DTYPES, key=lambda x: (x != now, x != dtype, x))

    choices = {attr.name: likeliest_first(attr) for attr in attrs} | {name: [dtype]}
    ranked = itertools.product(*(enumerate(each) for each in choices.values()))
    for pairs in sorted(ranked, key=lambda pairs: sum(rank for rank, _ in pairs)):
        dtypes = dict(zip(choices, (x for _, x in pairs), strict=True))
        if not entry.kernels.lacks("cpu", {a: [x] for a, x in dtypes.items()}):
            yield dtypes


def _dtype(node, name):
    value = node.attrs[name]
    return value[0] if isinstance(value, list) else value


def _retyped(node, dtypes):
    return node.with_attrs(
        **{
            name: [x] * len(old) if isinstance(old := node.attrs[name], list) else x
            for name, x in dtypes.items()
        }
    )


def _following(earlier, node, dtypes):
    """A node that makes a variable, a list or the like, in the dtypes that `node` gets."""
    changes = {
        _dtype(node, name): dtype
        for name, dtype in dtypes.items()
        if dtype != _dtype(node, name)
    }
    followed = {}
    for attr in type_attrs(op_def(earlier.op)):
        allowed = attr.allowed_values.list.type
        is_index = allowed and set(allowed) <= set(_INDEX_DTYPES)
        if earlier.attrs[attr.name] != [] and (not is_index or attr.name in dtypes):
            old = _dtype(earlier, attr.name)
            followed[attr.name] = changes.get(old, old)
    return _retyped(earlier, followed)


def _has_attr(node, index, attr):
    args = {arg.name: arg for arg in op_def(node.op).input_arg}
    arg = args[[*node.tensors(args.values())][index][0]]
    is_array = isinstance(node.inputs[index], np.ndarray)
    return is_array and attr in (arg.type_attr, arg.type_list_attr)


def _with_setting(nodes, promise):
    *before, node = nodes
    if promise.kind == "above":
        spatial = len(node.attrs["strides"]) - 2
        changed = node.with_attrs(dilations=[1, *[2] * spatial, 1])
    else:
        changed = _with_enum(node, promise.attr, promise.value)
    yield (*before, changed)
    for other in _other_enums(changed, promise.attr):
        yield (*before, other)
    if promise.value == "NCHW_VECT_C" and "T" in node.attrs:
        yield (*before, changed.with_attrs(T=ow.QInt8.enum))


def _other_enums(node, name):
    for attr in op_def(node.op).attr:
        # A caller chooses the layout for its data, and never to make an option work.
        if attr.name not in (name, "data_format"):
            for value in attr.allowed_values.list.s:
                if value != node.attrs[attr.name]:
                    yield _with_enum(node, attr.name, value.decode())


def _with_enum(node, name, value):
    if node.attrs[name] == value.encode():
        return node
    changed = node.with_attrs(**{name: value.encode()})
    if name == "data_format" and value.startswith(("NC", "CHANNELS_FIRST")):
        return _channels_first(changed, value)
    if name == "padding" and "explicit_paddings" in node.attrs:
        # As much as "SAME" gives to the cases' windows of 2.
        spatial = [0, 1] * (len(node.attrs["strides"]) - 2)
        amounts = [0, 0, *spatial, 0, 0] if value == "EXPLICIT" else []
        return changed.with_attrs(explicit_paddings=amounts)
    return changed


def _channels_first(node, layout):
    rank = 5 if "D" in layout else 4
    order = [0, rank - 1, *range(1, rank - 1)]

    def moved(name, item):
        if name in _PER_AXIS and len(item) == rank:
            return np.asarray(item)[order]
        if name == "filter" or not isinstance(item, np.ndarray) or item.ndim != rank:
            return item
        item = item.transpose(order)
        if layout == "NCHW_VECT_C":
            return np.stack([item] * 4, axis=-1)
        return item

    names = (name for name, _ in node.tensors(op_def(node.op).input_arg))
    inputs = tuple(map(moved, names, node.inputs))
    attrs = {
        name: [value[axis] for axis in order]
        for name, value in node.attrs.items()
        if name in _PER_AXIS and len(value) == rank
    }
    if amounts := node.attrs.get("explicit_paddings"):
        attrs["explicit_paddings"] = (
            np.reshape(amounts, (-1, 2))[order].ravel().tolist()
        )
    return replace(node, inputs=inputs).with_attrs(**attrs)

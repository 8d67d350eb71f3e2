"""Random attrs and inputs for any op, from its OpDef alone."""

import numpy as np

import opwright as ow
from opwright._schema import Literal
from opwright._schema._binding import Binding
from opwright_proto.attr_value_pb2 import NameAttrList
from tests.shapes.oracle import Given

_WINDOWS = {"strides", "ksize", "ksizes", "rates", "dilations"}
_TEXTS = {
    "equation": [b"ab,bc->ac", b"...ab,...b->...a", b"aa,b->ab", b"a...,...->..."],
    "data_format": [b"NHWC", b"NCHW"],
}
_INDEX_TYPES = (ow.Int32, ow.Int64)


def binding(spec, rng, *, plain=False):
    """The op with random attrs; if `plain`, with the defaults where there are any."""
    args = (*spec.inputs, *spec.outputs)
    counts = {name for arg in args for name in (arg.number_attr, arg.type_list_attr)}
    length = 2 if plain else rng.choice([1, 2, 2])
    attrs = {}
    for name, attr in spec.attrs.items():
        size = max(length, attr.minimum or 0)
        is_free = name in counts or (attr.kind == "shape" and attr.is_list)
        if attr.default is not None and not is_free and (plain or rng.random() < 0.6):
            attrs[name] = attr.default
        elif name in _WINDOWS and attr.is_list and attr.kind == "int":
            axes = 3 if "3D" in spec.name or "Volume" in spec.name else 2
            attrs[name] = (1, *(rng.choice([1, 1, 2]) for _ in range(axes)), 1)
        elif attr.is_list and attr.kind == "int" and attr.default is not None:
            attrs[name] = attr.default
        elif attr.is_list:
            attrs[name] = tuple(_value(attr, rng, plain) for _ in range(size))
        else:
            attrs[name] = size if name in counts else _value(attr, rng, plain)
    return Binding(spec, attrs)


def _value(attr, rng, plain):
    if attr.kind == "type":
        allowed = attr.allowed or (ow.Float32,)
        return next(
            (d for d in (ow.Float32, *_INDEX_TYPES) if d in allowed), allowed[0]
        )
    if attr.kind == "string":
        choices = attr.allowed or _TEXTS.get(attr.name) or [attr.default or b"a"]
        return choices[0] if plain else rng.choice(choices)
    if attr.kind == "int":
        least = 0 if attr.minimum is None or attr.is_list else attr.minimum
        return max(least, 2 if plain else rng.choice([0, 1, 2, 3]))
    if attr.kind == "shape":
        return (2, 3) if plain else rng.choice([(2, 3), (3,), (None, 2), ()])
    if attr.kind == "tensor":
        return Literal([1.0, 2.0]).to_tensor(ow.Float32)
    if attr.kind == "func":
        return NameAttrList(name="f")
    return rng.random() < 0.5 if attr.kind == "bool" else 1.5


def given(dtype, rng, before):
    """A random input, which often tells more than `before` and agrees with it."""
    shape = before.shape
    if shape is None or rng.random() < 0.15:
        shape = (None,) * rng.choice([0, 0, 1, 1, 1, 2, 2, 3, 4, 4, 5])
        if rng.random() < 0.5:
            return Given(shape)
    sizes = [1, 2, 2, 3, 4, 4, 6]
    shape = tuple(
        rng.choice(sizes) if size is None and rng.random() < 0.7 else size
        for size in shape
    )
    if dtype in _INDEX_TYPES and None not in shape and np.prod(shape) <= 12:
        numbers = [rng.choice([0, 1, 1, 2, 2, 3, 4]) for _ in np.ndindex(shape)]
        return Given(shape, np.array(numbers, dtype.name).reshape(shape))
    return Given(shape)

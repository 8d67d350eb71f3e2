"""Draws calls that fit an op's OpDef and its shape rule.

An input grows one choice at a time: its rank, each size, and each of a few integers. The
rule sees every step with the rest unknown, so it steers the choices whatever its form.
"""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from random import Random
from typing import Any

import numpy as np

import opwright as ow
from opwright._inference import UNKNOWN, Fact
from opwright._schema import DTYPE_FAMILIES, AttrSpec, DType, in_order
from opwright_codegen.op_model import Op
from opwright_codegen.verify._call import Array, Call, rule_test, slots

_ATTEMPTS = 30
_MOST_ELEMENTS = 20_000
_MOST_STEERED = 12  # Integer inputs of more elements are seldom shapes or axes.
_RANKS = (0, 1, 1, 1, 2, 2, 2, 3, 3, 4)
_SIZES = (1, 2, 2, 2, 3, 3, 3, 4, 4, 5)
_LONG = 19  # Past a vector register's width, with a remainder.
# No slash, dot or colon, so that none names a host or a file outside the scratch folder.
_WORDS = (b"", b"a", b"b", b"ab", b"Hello world", b"12", b"3", "né".encode())
_USUAL_DTYPES = in_order(
    {ow.Bool, ow.String}
    | DTYPE_FAMILIES["RealNumber"]
    | DTYPE_FAMILIES["ComplexFloating"]
)
# Eighths are exact in every usual dtype, and meet ties and bounds.
_REALS: Sequence[Callable[[Random], float]] = (
    lambda random: random.randint(-24, 24) / 8,
    lambda random: round(random.uniform(-3, 3), 3),
    lambda random: random.randint(1, 24) / 8,
    lambda random: random.randint(1, 15) / 16,
    lambda random: random.randint(-20, 20) / 2,
)
_INTEGER_RANGES = ((0, 1), (0, 2), (1, 3), (0, 0), (1, 1), (-2, 3), (-9, 9))


def obstacle(op: Op) -> str:
    """Why no call of the op can be drawn; empty if one may be."""
    for arg in (*op.spec.inputs, *op.spec.outputs):
        if arg.is_ref:
            return f"'{arg.label}' is a reference, which exists only in a graph"
    for arg in op.spec.inputs:
        if arg.dtype and arg.dtype._kind == "opaque":
            return (
                f"'{arg.label}' is a {arg.dtype.name}, which only another op can make"
            )
    for attr in op.spec.attrs.values():
        if attr.kind == "func" and attr.default is None:
            return f"'{attr.label}' is a function"
        if attr.allowed is not None and not attr.is_list and not choices(attr):
            return f"'{attr.label}' allows no value that can be drawn"
    return ""


def choices(attr: AttrSpec) -> Sequence[Any]:
    """The dtypes or strings that the attr may hold; empty for any other attr."""
    if attr.kind != "type":
        return attr.allowed or ()
    allowed = _USUAL_DTYPES if attr.allowed is None else attr.allowed
    return [dtype for dtype in allowed if dtype._kind != "opaque"]


class Drawer:
    """Draws the calls of one op."""

    def __init__(self, op: Op, random: Random) -> None:
        self._op, self._random = op, random
        self._stated = [int(x) for x in re.findall(r"\b\d+", op.shape_rule)]

    def draw(
        self,
        like: Call | None = None,
        keep: float = 0.0,
        fixed: Mapping[str, Any] | None = None,
    ) -> Call | None:
        """Returns a call, or None if the rule refused every attempt.

        Args:
            like: A call to take attrs, shapes and integers from.
            keep: The chance that each is taken.
            fixed: Attrs that the call must have.
        """
        for _ in range(1 if keep == 1 else _ATTEMPTS):
            attrs = {
                name: like.attrs[name] if like and self._may(keep) else self._attr(attr)
                for name, attr in self._op.spec.attrs.items()
            }
            attrs.update(fixed or {})
            inputs = self._inputs(attrs, like.inputs if like else (), keep)
            if inputs is not None:
                return Call(tuple(inputs), attrs)
        return None

    def _may(self, chance: float) -> bool:
        return self._random.random() < chance

    def _attr(self, attr: AttrSpec) -> Any:
        random, has_choices = self._random, bool(choices(attr))
        is_opaque = attr.kind in ("string", "tensor") and not has_choices
        chance = 1 if attr.kind == "func" else 0.9 if is_opaque else 0.5
        if attr.default is not None and self._may(0.2 if has_choices else chance):
            return attr.default
        if not attr.is_list:
            return attr.check(self._item(attr, attr.minimum))
        length = (attr.minimum or 0) + random.randint(0, 2)
        if attr.kind == "int":  # Often a window or its strides, with 1 at each end.
            length = max(length, random.randint(0, 5))
            inner = [random.randint(1, 2) for _ in range(length - 2)]
            if inner and self._may(0.7):
                return (1, *inner, 1)
        if attr.allowed is not None and not has_choices:
            length = 0
        return attr.check([self._item(attr, None) for _ in range(length)])

    def _item(self, attr: AttrSpec, minimum: int | None) -> Any:
        random = self._random
        if allowed := choices(attr):
            return random.choice(allowed)
        if attr.kind == "int" and minimum is not None:
            return minimum + random.randint(0, 3)
        if attr.kind == "shape":
            return self._shape()
        if attr.kind == "tensor":
            return self._values(ow.Float32, self._shape()).values.astype(np.float32)
        pools: dict[str, Sequence[Any]] = {
            "int": (-1, 0, 1, 1, 2, 2, 3, 4),
            "float": (-1.5, -0.5, 0.0, 0.25, 0.5, 1.0, 2.0),
            "bool": (False, True),
            "string": _WORDS,
        }
        return random.choice(pools[attr.kind])

    def _shape(self) -> tuple[int, ...]:
        sizes = self._random.choices(_SIZES, k=self._random.choice(_RANKS))
        if sizes and self._may(0.2):
            sizes[self._random.randrange(len(sizes))] = self._random.choice((0, _LONG))
        return tuple(sizes)

    def _inputs(
        self, attrs: Mapping[str, Any], like: Sequence[Array], keep: float
    ) -> list[Array] | None:
        places = slots(self._op.spec.inputs, attrs)
        facts = [UNKNOWN] * len(places)
        takes = rule_test(self._op, attrs)
        if not takes(facts):
            return None
        common, are_alike = self._shape(), self._may(0.4)
        inputs: list[Array] = []

        def fits(fact: Fact) -> bool:
            facts[len(inputs)] = fact
            return takes(facts)

        for index, place in enumerate(places):
            if place.dtype._kind == "opaque":
                return None
            model = like[index] if index < len(like) and self._may(keep) else None
            others = [common, (), (), common[-1:], common[:1], self._shape()]
            wish = common if are_alike or not index else self._random.choice(others)
            shape = self._steered_shape(model.values.shape if model else wish, fits)
            if shape is None or math.prod(shape) > _MOST_ELEMENTS:
                return None
            array = self._values(place.dtype, shape, model)
            if not fits(array.fact):
                steered = self._steered_integers(array, fits)
                if steered is None:
                    return None
                array = steered
            inputs.append(array)
        return inputs

    def _steered_shape(
        self, wish: tuple[int, ...], fits: Callable[[Fact], bool]
    ) -> tuple[int, ...] | None:
        if fits(Fact(wish)):
            return wish
        for rank in dict.fromkeys([len(wish), *self._shuffled(range(5)), *range(5, 9)]):
            if fits(Fact((None,) * rank)):
                fresh = self._random.choices(_SIZES, k=rank)
                sizes = self._steered([*fresh, *wish][-rank:], lambda x: fits(Fact(x)))
                return sizes if rank else ()
        return None

    def _steered_integers(
        self, array: Array, fits: Callable[[Fact], bool]
    ) -> Array | None:
        shape, wish = array.values.shape, array.fact.value
        if not wish or len(wish) > _MOST_STEERED or array.dtype is ow.Bool:
            return None
        values = self._steered(wish, lambda x: fits(Fact(shape, x)))
        return None if values is None else Array.of(array.dtype, shape, values)

    def _steered(
        self, wish: Sequence[Any], fits: Callable[[tuple[Any, ...]], bool]
    ) -> tuple[int, ...] | None:
        """Numbers that fit, each the wished one where it can be."""
        numbers: list[Any] = [None] * len(wish)
        for index, wished in enumerate(wish):
            small = self._shuffled(range(1, 6))
            for number in chain([wished], small, [0], self._stated, range(6, 65)):
                numbers[index] = number
                if fits(tuple(numbers)):
                    break
            else:
                return None
        return tuple(numbers)

    def _shuffled(self, numbers: Iterable[int]) -> list[int]:
        return sorted(numbers, key=lambda _: self._random.random())

    def _values(
        self, dtype: type[DType], shape: tuple[int, ...], model: Array | None = None
    ) -> Array:
        random, kind = self._random, dtype._kind
        real = random.choice(_REALS)
        low, high = random.choice(_INTEGER_RANGES)
        # The narrowest integers have two bits.
        bits = min(int(re.sub(r"\D", "", dtype.name) or 8), 64) - 1
        least, most = 0 if "uint" in dtype.name else -(2**bits), 2**bits - 1
        is_alike = model and (model.dtype._kind, model.values.shape) == (kind, shape)
        if model and is_alike and (kind == "int" or model.dtype is dtype):
            flat = model.values.ravel().tolist()
        else:
            draws: dict[str, Callable[[], Any]] = {
                "float": lambda: real(random),
                "complex": lambda: complex(real(random), real(random)),
                "bool": lambda: self._may(0.5),
                "string": lambda: random.choice(_WORDS),
            }
            draw = draws.get(kind, lambda: random.randint(low, high))
            flat = [draw() for _ in range(math.prod(shape))]
        if kind in ("int", "quantized"):
            flat = [min(max(number, least), most) for number in flat]
        return Array.of(dtype, shape, flat)

"""One call of an op, as plain data, and what the op declares about it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from opwright._inference import Fact, Mismatch, constant, prepare
from opwright._schema import ArgSpec, DType, OpSpec, Tensor, group
from opwright_codegen.op_model import Op

# The NumPy dtype that holds the values of every dtype of a kind.
_WIDEST = {"float": np.float64, "complex": np.complex128, "bool": np.bool_}


class Array(NamedTuple):
    """A tensor. Its values are Python's objects, or NumPy's widest of their kind."""

    dtype: type[DType]
    values: NDArray[Any]

    @classmethod
    def of(cls, dtype: type[DType], shape: Sequence[int], flat: Any) -> "Array":
        return cls(
            dtype, np.array(flat, _WIDEST.get(dtype._kind, object)).reshape(shape)
        )

    @property
    def is_float(self) -> bool:
        return self.dtype._kind == "float"

    @property
    def fact(self) -> Fact:
        """What a shape rule knows of a constant with these values."""
        if self.dtype.name not in ("bool", "int32", "int64", "float32", "float64"):
            return Fact(self.values.shape)
        with np.errstate(over="ignore"):
            values = self.values.astype(self.dtype.name)
        return constant(Tensor.of_array(values, self.dtype))


class Slot(NamedTuple):
    """The place of one tensor among an op's inputs or outputs."""

    arg: ArgSpec
    position: int
    dtype: type[DType]

    def __str__(self) -> str:
        return self.arg.label + (f"[{self.position}]" if self.arg.is_list else "")


def slots(args: Iterable[ArgSpec], attrs: Mapping[str, Any]) -> list[Slot]:
    """A slot for each tensor of the args, with lists flattened."""
    return [
        Slot(arg, position, dtype)
        for arg in args
        for position, dtype in enumerate(_dtypes(arg, attrs))
    ]


def _dtypes(arg: ArgSpec, attrs: Mapping[str, Any]) -> Sequence[type[DType]]:
    if arg.type_list_attr:
        return tuple(attrs[arg.type_list_attr])
    count: int = attrs[arg.number_attr] if arg.number_attr else 1
    return [arg.dtype or attrs[arg.type_attr]] * count


def rule_test(op: Op, attrs: Mapping[str, Any]) -> Callable[[Sequence[Fact]], bool]:
    """A test of whether the op's shape rule takes inputs of which this much is known."""
    infer = prepare(op.shape_rule, op.spec, attrs)

    def takes(facts: Sequence[Fact]) -> bool:
        try:
            infer(tuple(facts))
        except Mismatch:
            return False
        return True

    return takes


@dataclass(frozen=True, eq=False)
class Call:
    """The arguments of one call.

    Attributes:
        inputs: In the OpDef's order, with lists flattened.
        attrs: All of them, inferred ones too, by the OpDef's names and in checked form.
    """

    inputs: tuple[Array, ...]
    attrs: Mapping[str, Any]

    @property
    def facts(self) -> list[Fact]:
        return [array.fact for array in self.inputs]

    def fits_rule(self, op: Op) -> bool:
        return rule_test(op, self.attrs)(self.facts)

    def with_values(self, changed: Mapping[int, NDArray[Any]]) -> "Call":
        """The call with other values for the inputs at these indices."""
        inputs = (
            Array(x.dtype, np.asarray(changed.get(index, x.values), x.values.dtype))
            for index, x in enumerate(self.inputs)
        )
        return replace(self, inputs=tuple(inputs))

    def grouped(self, spec: OpSpec, items: Sequence[Any]) -> list[Any]:
        """Turns an item for each input tensor into an item or a tuple for each input."""
        sizes = [
            len(_dtypes(arg, self.attrs)) if arg.is_list else None
            for arg in spec.inputs
        ]
        return group(items, sizes)

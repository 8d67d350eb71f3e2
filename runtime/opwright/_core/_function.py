"""A function, as the value of a `func` attr."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, TypeAlias

from typing_extensions import ParamSpec, TypeVar

from opwright._schema._attr_values import FunctionValue
from opwright._schema._dtypes import BY_ENUM, DType
from opwright_proto.attr_value_pb2 import NameAttrList
from opwright_proto.function_pb2 import FunctionDef

if TYPE_CHECKING:
    from opwright._core._operand import Operand
    from opwright._core._operation import Operation

    # A trace's inputs, its operations in order, and its outputs.
    Steps = tuple[Sequence[Operand[Any]], Sequence[Operation], Sequence[Operand[Any]]]

_P = ParamSpec("_P", default=...)
_R_co = TypeVar("_R_co", covariant=True, default=Any)


class Function(FunctionValue, Generic[_P, _R_co]):
    """A `FunctionDef` and those that it calls. `ops.function` makes one.

    Attributes:
        name: Its name in a graph's function library.
        captures: The outer operands that its body uses. They are its last inputs.
    """

    def __init__(
        self,
        name: str,
        definitions: Mapping[str, FunctionDef],
        captures: tuple[Operand[Any], ...] = (),
        layout: object = (),
        steps: Steps | None = None,
    ) -> None:
        self.name = name
        self.captures = captures
        # Callees come before their callers.
        self._definitions = definitions
        # How a call's outputs are arranged: see `_nesting`.
        self._layout = layout
        self._steps = steps

    @cached_property
    def input_dtypes(self) -> tuple[type[DType], ...]:
        """The dtypes of its parameters, without those of its captures."""
        args = self._definitions[self.name].signature.input_arg
        return tuple(BY_ENUM[a.type] for a in args[: len(args) - len(self.captures)])

    @cached_property
    def output_dtypes(self) -> tuple[type[DType], ...]:
        """The dtypes of its results, as attrs such as `output_types` take them."""
        args = self._definitions[self.name].signature.output_arg
        return tuple(BY_ENUM[arg.type] for arg in args)

    @property
    def is_stateful(self) -> bool:
        """Whether its body holds a stateful op."""
        return self._definitions[self.name].signature.is_stateful

    def to_function_def(self) -> FunctionDef:
        """A copy of its definition."""
        return FunctionDef.FromString(self._definitions[self.name].SerializeToString())

    def __repr__(self) -> str:
        return f"<Function {self.name}>"


FunctionLike: TypeAlias = Function | NameAttrList

"""A function, as the value of a `func` attr."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Self, TypeAlias

from typing_extensions import ParamSpec, TypeVar

from opwright._core._environment import Unpicklable
from opwright._schema._attr_values import FunctionValue
from opwright._schema._dtypes import BY_ENUM, DType
from opwright._schema._walk import walk
from opwright_proto.attr_value_pb2 import NameAttrList
from opwright_proto.function_pb2 import FunctionDef

if TYPE_CHECKING:
    from opwright._core._operand import Operand
    from opwright.graph._body import FunctionBody

_P = ParamSpec("_P", default=...)
_R_co = TypeVar("_R_co", covariant=True, default=Any)


class Function(FunctionValue, Unpicklable, Generic[_P, _R_co]):
    """A body of nodes with inputs and results. `ops.function` makes one.

    Attributes:
        name: Its name in a graph's function library.
        captures: The outer operands that its body uses. They are its last inputs.
    """

    def __init__(
        self,
        definition: FunctionDef,
        body: FunctionBody,
        captures: tuple[Operand[Any], ...] = (),
        nesting: object = (),
    ) -> None:
        self.name = definition.signature.name
        self.captures = captures
        self._definition = definition
        self._body = body
        # How a call's outputs are arranged: see `_nesting`.
        self._nesting = nesting

    @cached_property
    def input_dtypes(self) -> tuple[type[DType], ...]:
        """The dtypes of its parameters, without those of its captures."""
        args = self._definition.signature.input_arg
        return tuple(BY_ENUM[a.type] for a in args[: len(args) - len(self.captures)])

    @cached_property
    def output_dtypes(self) -> tuple[type[DType], ...]:
        """The dtypes of its results, as attrs such as `output_types` take them."""
        return tuple(BY_ENUM[arg.type] for arg in self._definition.signature.output_arg)

    @property
    def is_stateful(self) -> bool:
        """Whether its body holds a stateful op."""
        return self._definition.signature.is_stateful

    def to_function_def(self) -> FunctionDef:
        """A copy of its definition."""
        return FunctionDef.FromString(self._definition.SerializeToString())

    def _callees(self) -> Sequence[Function]:
        return [*self._body._functions.values()]

    @cached_property
    def _definitions(self) -> Mapping[str, FunctionDef]:
        """Its own and all that it needs. Callees come before their callers."""
        roots: list[Function] = [self]
        return {f.name: f._definition for f in walk(roots, lambda f: f._callees())}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<Function {self.name}>"


FunctionLike: TypeAlias = Function | NameAttrList

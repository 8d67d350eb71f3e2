"""A function, as the value of a `func` attr."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeAlias

from typing_extensions import ParamSpec, TypeVar

from opwright._ir._environment import Unpicklable
from opwright._ir._nesting import FLAT
from opwright._ir._op_kinds import MUST_COMPILE
from opwright._schema._attr_values import FunctionValue
from opwright._schema._dtypes import BY_ENUM, DType
from opwright._schema._shapes import Shape
from opwright._schema._spec import OpSpec
from opwright._schema._walk import walk
from opwright_proto.attr_value_pb2 import NameAttrList

if TYPE_CHECKING:
    from opwright._ir._body import FunctionBody
    from opwright._ir._operand import Operand
    from opwright._ir._operation import Operation
    from opwright_proto.function_pb2 import FunctionDef

_P = ParamSpec("_P", default=...)
_R_co = TypeVar("_R_co", covariant=True, default=Any)


class TracedFor(NamedTuple):
    """The call that a model's saved function was traced for.

    Attributes:
        text: Such as "__call__(x: float32[?, 3], training=False)".
        shapes: The shape that the function takes for each parameter.
    """

    text: str
    shapes: Sequence[Shape]


class Function(FunctionValue, Unpicklable, Generic[_P, _R_co]):
    """A body of nodes with inputs and results. `ops.function` makes one, and `ops.call` calls it.

    Attributes:
        name: The function's name in a graph's library.
        captures: The outer operands that the body uses. They are the function's last inputs.
    """

    def __init__(
        self,
        definition: FunctionDef,
        body: FunctionBody | Callable[[], FunctionBody],
        captures: tuple[Operand[Any], ...] = (),
        nesting: object = FLAT,
        traced_for: TracedFor | None = None,
    ) -> None:
        self.name = definition.signature.name
        self.captures = captures
        self._definition = definition
        self._source_of_body = body
        # How a call's outputs are arranged: see `_nesting`.
        self._nesting = nesting
        self._traced_for = traced_for

    @cached_property
    def _body(self) -> FunctionBody:
        """The function's nodes. Those of a loaded one are read on first use."""
        source = self._source_of_body
        body: FunctionBody = vars(self).setdefault(
            "_body", source() if callable(source) else source
        )
        return body

    @cached_property
    def _spec(self) -> OpSpec:
        """Describes the function as an op, for a node that calls it directly."""
        return OpSpec(self._definition.signature)

    @property
    def _must_compile(self) -> bool:
        """Whether it was traced with `jit_compile=True`."""
        attrs = self._definition.attr
        return MUST_COMPILE in attrs and attrs[MUST_COMPILE].b

    @cached_property
    def _is_generic(self) -> bool:
        """Whether its caller's attrs decide the number or the dtypes of its args."""
        signature = self._definition.signature
        args = [*signature.input_arg, *signature.output_arg]
        return any(arg.type not in BY_ENUM or arg.number_attr for arg in args)

    @cached_property
    def _all_input_dtypes(self) -> tuple[type[DType], ...]:
        """The dtypes of its parameters, and then of its captures."""
        return tuple(BY_ENUM[arg.type] for arg in self._definition.signature.input_arg)

    @cached_property
    def input_dtypes(self) -> tuple[type[DType], ...]:
        """The dtype of each parameter. Captures are not among the parameters."""
        dtypes = self._all_input_dtypes
        return dtypes[: len(dtypes) - len(self.captures)]

    @cached_property
    def output_dtypes(self) -> tuple[type[DType], ...]:
        """The dtype of each result, as attrs such as `output_types` take them."""
        return tuple(BY_ENUM[arg.type] for arg in self._definition.signature.output_arg)

    @property
    def is_stateful(self) -> bool:
        """Whether the body holds a stateful op, such as a variable's read."""
        return self._definition.signature.is_stateful

    def to_function_def(self) -> FunctionDef:
        """Returns a copy of the function's `FunctionDef`."""
        return type(self._definition).FromString(self._definition.SerializeToString())

    def _callees(self) -> Sequence[Function]:
        return functions_called_by(self._body.operations)

    @cached_property
    def _definitions(self) -> Mapping[str, FunctionDef]:
        """The definitions of this function and all that it calls, each before its callers."""
        roots: list[Function] = [self]
        return {f.name: f._definition for f in walk(roots, lambda f: f._callees())}

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self

    def __repr__(self) -> str:
        return f"<Function {self._traced_for.text if self._traced_for else self.name}>"


FunctionLike: TypeAlias = Function | NameAttrList


def functions_called_by(operations: Iterable[Operation]) -> list[Function]:
    """The functions that these nodes call or name, each of them once."""
    return [*{function: None for op in operations for function in op._functions()}]

"""An op that was built, and its inputs and attrs by name."""

from __future__ import annotations

import builtins
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from typing import TYPE_CHECKING, Any, TypeVar

from opwright._core._environment import Unpicklable
from opwright._core._equality import is_tensor_like, refuse_comparison
from opwright._schema import _origin
from opwright._schema._binding import group
from opwright._schema._errors import ArgumentError

if TYPE_CHECKING:
    from opwright._calls._results import OpClass
    from opwright._core._environment import Environment
    from opwright._core._function import Function
    from opwright._core._operand import Operand
    from opwright._core._scope import Scope
    from opwright._inference import Fact, Mismatch
    from opwright._schema._binding import Binding
    from opwright._schema._origin import Origin

_OpClassT = TypeVar("_OpClassT", bound="OpClass")
_T = TypeVar("_T")


class Operation(Unpicklable):
    """One use of an op: a node of a graph, or a call that has run."""

    # `apply` sets the first three, and the environment what it keeps of the rest.
    _binding: Binding
    _scope: Scope
    _name: str | None
    _inputs: Sequence[Operand[Any]] | None = None
    _outputs: tuple[Operand[Any], ...] | None = None
    _origin: Origin | None = None
    # More of its `NodeDef`, such as attrs that its op does not declare.
    _extra = b""
    # In a graph: what is known of its outputs, once asked, and what did not fit.
    _facts: tuple[Fact, ...] | None = None
    _mismatch: Mismatch | None = None
    # Whether a gradient took its value for granted, and what stands for it in functions.
    _is_value_used = False
    _stand_ins: tuple[Operand[Any], ...] = ()

    @property
    def name(self) -> str:
        """Its full name, which in a graph is unique."""
        if self._inputs is not None and self._name:
            return self._name
        return self._wanted_name()

    def _wanted_name(self) -> str:
        scope = self._scope
        return scope._prefix + (self._name or scope._name or self._binding.spec.name)

    @property
    def type(self) -> str:
        """The graph op's name, such as "AddV2"."""
        return self._binding.spec.name

    @property
    def device(self) -> str:
        return self._scope._device

    @property
    def control_inputs(self) -> tuple[Operation, ...]:
        return self._scope._control_inputs

    @property
    def inputs(self) -> Fields:
        """Its inputs by their Python names. Only a graph keeps them."""
        return Fields(self._inputs_by_name())

    @property
    def attrs(self) -> Fields:
        """Its attrs by their Python names, inferred ones and defaults included."""
        return Fields(self._attrs_by_name())

    @property
    def outputs(self) -> tuple[Operand[Any], ...]:
        """Its output tensors, lists flattened. Only a graph keeps them."""
        return self._kept(self._outputs)

    def expect(self, op_class: builtins.type[_OpClassT]) -> _OpClassT:
        """This node as an object of its op class, with typed outputs, inputs and attrs.

        Raises:
            ArgumentError: If it is another op.
        """
        if self.type != op_class.OP_NAME:
            raise ArgumentError(
                f"Expected the op {op_class.OP_NAME}, but '{self.name}' is {self.type}."
            )
        return op_class._view(self)

    def _take_history(self, original: Operation) -> None:
        """Makes a copy of a node know where that was built, and who used its value."""
        self._origin = original._origin
        if original._is_value_used or original._stand_ins:
            self._is_value_used = original._is_value_used
            self._stand_ins = original._stand_ins

    def _where(self) -> str:
        """The node, for a message."""
        place = f", built at {_origin.describe(self._origin)}" if self._origin else ""
        return f"'{self.name}' ({self.type}){place}"

    def _graph_of(self) -> Environment:
        return self._scope._environment

    def _sources(self) -> list[Operation]:
        """The nodes that it reads or waits for."""
        return [*(x.op for x in self._inputs or ()), *self._scope._control_inputs]

    def _functions(self) -> list[Function]:
        """The functions that it calls."""
        binding, find = self._binding, self._scope._environment._function
        names = [
            f.name for f in binding.values_of("func") if f not in binding.functions
        ]
        return [*binding.functions, *filter(None, map(find, [self.type, *names]))]

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Operation):
            return vars(self) is vars(other)  # A view shares its node's fields.
        if is_tensor_like(other):
            refuse_comparison(f"{self!r}, which is no tensor", "Compare an operand")
        return NotImplemented

    __hash__ = object.__hash__

    def __deepcopy__(self, memo: dict[int, Any]) -> Operation:
        environment: Any = self._scope._environment
        copy = deepcopy(environment, memo)
        return self if copy is environment else copy.operation(self.name)

    def _kept(self, operands: _T | None) -> _T:
        if operands is None:
            raise RuntimeError(
                f"{self!r} has run, and has let go of its operands to free their "
                "memory. Only a Graph keeps them."
            )
        return operands

    def _inputs_by_name(self) -> dict[str, Any]:
        binding = self._binding
        inputs = group(self._kept(self._inputs), binding.input_sizes)
        return {a.label: x for a, x in zip(binding.spec.inputs, inputs, strict=True)}

    def _attrs_by_name(self) -> dict[str, Any]:
        return {
            attr.label: attr.for_reading(self._binding.attrs[name])
            for name, attr in self._binding.spec.attrs.items()
        }

    def __repr__(self) -> str:
        return f"<Operation '{self.name}' {self.type}>"


class Fields:
    """Values by name: `fields["x"]`, or `fields.x`, which an op class types."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        vars(self).update(values)

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def __iter__(self) -> Iterator[str]:
        return iter(vars(self))

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"Fields({fields})"

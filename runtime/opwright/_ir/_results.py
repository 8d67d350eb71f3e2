"""The bases of op classes: one for each form that an op's outputs can take."""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from functools import cache
from typing import Any, ClassVar, Self, cast

from typing_extensions import TypeVar

from opwright._ir._equality import are_same, is_tensor_like, refuse_comparison
from opwright._ir._operand import AnyKind, Operand
from opwright._ir._operation import Fields, Operation
from opwright._ir._scope import Scope
from opwright._schema._binding import Binding, group
from opwright._schema._dtypes import DType
from opwright._schema._spec import OpSpec
from opwright_proto.op_def_pb2 import OpDef

_T = TypeVar("_T", bound=DType)
_Kind_co = TypeVar("_Kind_co", covariant=True, default=AnyKind)
_new = object.__new__


class OpClass:
    """What every op class has.

    Attributes:
        OP_NAME: The graph op's name.
    """

    __slots__ = ()

    OP_NAME: ClassVar[str] = ""
    _spec: ClassVar[OpSpec]
    _operation_class: ClassVar[type[Operation]] = Operation

    def __init__(self) -> None:
        name = type(self).__name__
        raise TypeError(f"Build this op with {name}.create(scope, ...).")

    @classmethod
    def op_def(cls) -> OpDef:
        """A copy of the op's registry entry, without its prose."""
        return OpDef.FromString(cls._spec.op_def.SerializeToString())

    @classmethod
    def _result(cls, op: Operation, values: Sequence[Any]) -> Self:
        """The result of a new operation, given what its environment returned."""
        raise NotImplementedError

    @classmethod
    def _view(cls, op: Operation) -> Self:
        """An object of this class for a node that a graph already holds."""
        raise NotImplementedError


class _ReadBack:
    __slots__ = ()

    @property
    def inputs(self) -> Fields:
        """The op's inputs by name. Only a graph keeps them."""
        op = cast("Operand[Any]", self).op
        binding = op._binding_in_place_of(cast(Any, type(self)))
        return op._inputs_as(binding or op._binding)

    @property
    def attrs(self) -> Fields:
        """The op's attrs by name."""
        op = cast("Operand[Any]", self).op
        binding = op._binding_in_place_of(cast(Any, type(self)))
        return Fields((binding or op._with_functions()).readable_attrs())


class NoOutput(Operation, OpClass):
    """An op without outputs: its result is the operation."""

    def __init__(self) -> None:
        OpClass.__init__(self)

    def __init_subclass__(cls) -> None:
        cls._operation_class = cls
        # A wrapper's own only add types, and would reach those of `Operation`.
        for name in "inputs", "attrs":
            setattr(cls, name, getattr(_ReadBack, name))

    @property
    def op(self) -> Operation:
        return self

    @classmethod
    def _result(cls, op: Operation, values: Sequence[Any]) -> Self:
        op._outputs = ()
        return cast(Self, op)

    @classmethod
    def _view(cls, op: Operation) -> Self:
        return cast(Self, _take_class(op, cls))


class OneOutput(OpClass, _ReadBack, Operand[_T, _Kind_co]):
    """An op with one output tensor: its result is that operand."""

    __slots__ = ()

    @classmethod
    def _result(cls, op: Operation, values: Sequence[Any]) -> Self:
        result: Any = _new(cls)
        result.op = op
        result.dtype = op._binding.output_dtypes[0]
        result._index = 0
        result._value = values[0]
        result._environment = environment = op._scope._environment
        if environment._keeps_operands:
            op._outputs = (result,)
        return result  # type: ignore[no-any-return]

    @classmethod
    def _view(cls, op: Operation) -> Self:
        return cast(Self, _take_class(op.outputs[0], cls))


def _take_class(item: Any, op_class: Any) -> object:
    """A node or a tensor has one object, so a typed view of it changes that object's class."""
    if not isinstance(item, op_class):
        item.__class__ = _with_base(op_class, item.__class__)
    return item


@cache
def _with_base(op_class: Any, old: type) -> Any:
    """The op class, joined with the one that another package has for the same op."""
    if old in (Operand, Operation):
        return op_class
    return type(op_class.__name__, (op_class, old), {"__slots__": ()})


class Outputs(OpClass, _ReadBack):
    """An op with several outputs: its result is a tuple with an item for each.

    Attributes:
        op: The operation that made them.
    """

    op: Operation

    @classmethod
    def _result(cls, op: Operation, values: Sequence[Any]) -> Self:
        return cls._holding(op, op._binding, make_outputs(op, values))

    @classmethod
    def _view(cls, op: Operation) -> Self:
        if binding := op._binding_in_place_of(cls):
            return cls._holding(op, binding, op.outputs[: len(binding.output_dtypes)])
        return cls._holding(op, op._binding, op.outputs)

    @classmethod
    def _holding(
        cls, op: Operation, binding: Binding, operands: Sequence[Operand[Any]]
    ) -> Self:
        items = cls._items(binding, operands)
        result = cast(Self, tuple.__new__(cast(Any, cls), items))
        result.op = op
        return result

    def __eq__(self, other: object) -> bool:
        if isinstance(other, tuple) and _holds_operands(other):
            return are_same(self, other)
        if is_tensor_like(other):
            subject = f"the tuple that {self.op.type} gives"
            refuse_comparison(subject, "Compare one of its operands")
        return NotImplemented

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return tuple.__hash__(cast(Any, self))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        op = deepcopy(self.op, memo)
        return self if op is self.op else self._view(op)

    @staticmethod
    def _items(binding: Binding, operands: Sequence[Operand[Any]]) -> Sequence[Any]:
        return group(operands, binding.output_sizes)


def _holds_operands(items: tuple[object, ...]) -> bool:
    return all(isinstance(item, Operand | tuple) for item in items)


class ListOutput(Outputs):
    """An op whose one output is a list: its result is a tuple of those operands."""

    @staticmethod
    def _items(binding: Binding, operands: Sequence[Operand[Any]]) -> Sequence[Any]:
        return operands


class FlatOutputs(ListOutput, tuple[Operand[Any], ...]):
    """The result of any op, for code that treats all ops alike."""


def op_class_for(spec: OpSpec) -> Any:
    """An op class with no factory or options, for an op with no wrapper at hand."""
    base: type
    if len(spec.outputs) == 1:
        base = ListOutput if spec.outputs[0].is_list else OneOutput
    else:
        base = Outputs if spec.outputs else NoOutput
    bases = (base, tuple) if issubclass(base, Outputs) else (base,)
    return type(
        spec.name, bases, {"OP_NAME": spec.name, "_spec": spec, "__slots__": ()}
    )


def make_outputs(op: Operation, values: Sequence[Any]) -> tuple[Operand[Any], ...]:
    """Gives a new operation a plain operand for each output tensor."""
    outputs = op._new_operands(values)
    if op._scope._environment._keeps_operands:
        op._outputs = outputs
    return outputs


def result_of_run(
    op_class: Any, binding: Binding, scope: Scope, name: str | None, value: Any
) -> Any:
    """The result of an op with one output that has run. It is `_result` with fewer calls."""
    op = _new(Operation)
    op._scope = scope
    op._name = name
    op._binding = binding
    result = _new(op_class)
    result.op = op
    result.dtype = binding.output_dtypes[0]
    result._index = 0
    result._value = value
    result._environment = scope._environment
    return result


def new_operation(
    op_class: type[OpClass], binding: Binding, scope: Scope, name: str | None
) -> Operation:
    """An operation for a call. That of an op without outputs is of the op's class."""
    op = _new(op_class._operation_class)
    Operation.__init__(op, scope, name, binding)
    return op

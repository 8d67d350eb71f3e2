"""The one path on which an op is applied, once its arguments are checked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from opwright._ir import _builtin_ops
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._results import OpClass, new_operation
from opwright._ir._scope import Scope
from opwright._schema._binding import Binding
from opwright._schema._dtypes import DType
from opwright._schema._errors import ArgumentError
from opwright._schema._literals import Literal, shared_literal

_OpClassT = TypeVar("_OpClassT", bound=OpClass)


@dataclass(frozen=True, slots=True)
class Constant:
    """A `Const` that is added only together with the op that takes it.

    Attributes:
        label: Its name under that of the op. With none, it is named and ordered alone.
    """

    binding: Binding
    label: str | None = None
    # Unlike an operand, it has no node yet.
    op = None

    @classmethod
    def of(
        cls, value: object, dtype: type[DType] | None, label: str | None = None
    ) -> Constant:
        """The constant for a literal, or a `Misfit`."""
        literal = (
            value
            if isinstance(value, Literal)
            else shared_literal(value) or Literal(value)
        )
        dtype = dtype or literal.natural_dtype
        if dtype not in literal.constants:
            attrs = {"value": literal.to_tensor(dtype), "dtype": dtype}
            literal.constants[dtype] = Binding(_builtin_ops.get("Const")._spec, attrs)
        return cls(literal.constants[dtype], label)

    @property
    def _dtype(self) -> type[DType]:
        return self.binding.output_dtypes[0]

    def add(
        self, scope: Scope, name: str | None = None, *, checks: bool = True
    ) -> Operand[Any]:
        result: Operand[Any] = apply(
            _builtin_ops.get("Const"), self.binding, scope, (), name, checks=checks
        )
        return result


def apply(
    op_class: type[_OpClassT],
    binding: Binding,
    scope: Scope,
    inputs: Sequence[Any],
    name: str | None = None,
    constants: Sequence[tuple[int, Constant]] = (),
    *,
    checks: bool = True,
) -> _OpClassT:
    """Adds an op to the scope's environment, or runs it there.

    Args:
        inputs: An operand of that environment for each input tensor, lists flattened.
        constants: What stands at some positions of `inputs` instead.
        checks: Whether to report shapes and handles that cannot fit.
    """
    environment = scope._environment
    for control in scope._control_inputs:
        if control._scope._environment is not environment:
            raise ArgumentError(
                f"{binding.spec}: the control dependency {control!r} "
                f"{environment._is_elsewhere}."
            )
    is_plain = op_class._operation_class is Operation
    op = (
        Operation(scope, name, binding)
        if is_plain
        else new_operation(op_class, binding, scope, name)
    )
    if constants:
        inputs = [*inputs]
        for index, constant in constants:
            inputs[index] = constant
    if checks and (
        environment._check(environment, op, inputs)
        if environment._check
        else binding.has_handles and environment._follow_handles(op, inputs)
    ):
        from opwright._ir._shapes import report

        report(scope, op, inputs)
    if constants:
        inputs = add_constants(binding, scope, inputs, name, constants)
    return op_class._result(op, environment._run(op, inputs))


def add_constants(
    binding: Binding,
    scope: Scope,
    inputs: Sequence[Any],
    name: str | None,
    constants: Sequence[tuple[int, Constant]],
) -> list[Operand[Any]]:
    """A call's inputs, with a new `Const` in the place of each constant."""
    operands = [*inputs]
    for index, constant in constants:
        if constant.label is None:
            operands[index] = constant.add(scope._for_operators, checks=False)
        else:
            own_name = f"{name or scope._name or binding.spec.name}/{constant.label}"
            operands[index] = constant.add(scope, own_name, checks=False)
    return operands

"""Turns a call's inputs into operands: lists, literals, and values from elsewhere."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from opwright._calls._apply import Constant
from opwright._ir._equality import SameVariable, are_same
from opwright._ir._function import Function
from opwright._ir._operand import Operand
from opwright._ir._scope import Scope
from opwright._schema import _attr_values
from opwright._schema._binding import Binding, bind
from opwright._schema._dtypes import DType
from opwright._schema._errors import ArgumentError, Misfit, brief, one_of
from opwright._schema._literals import Literal, choose_dtype, shared_literal
from opwright._schema._spec import ArgSpec, OpSpec


@dataclass(slots=True)
class _Slot:
    """One input tensor. `value` is an operand, a `Constant`, or a literal on its way."""

    arg: ArgSpec
    index: int
    value: Any
    dtype: type[DType] | None = None

    @property
    def label(self) -> str:
        return f"{self.arg.label}[{self.index}]" if self.arg.is_list else self.arg.label

    @property
    def type_variable(self) -> tuple[str, int]:
        """Equal for slots that must have one dtype."""
        if self.arg.type_list_attr:
            return self.arg.type_list_attr, self.index
        return self.arg.type_attr, 0


def resolve(
    spec: OpSpec,
    scope: Scope,
    inputs: Sequence[Any],
    given: Mapping[str, Any],
) -> tuple[Binding, list[Any], list[tuple[int, Constant]]]:
    """The call's binding, input tensors and constants, as `apply` takes them."""
    by_arg = [_slots(spec, a, x) for a, x in zip(spec.inputs, inputs, strict=True)]
    slots = [slot for arg_slots in by_arg for slot in arg_slots]
    literals, reason = [], ""
    try:
        for slot in slots:
            _classify(slot, scope)
            if slot.dtype is None:
                literals.append(slot)
        if literals:
            known = {s.type_variable: s.dtype for s in reversed(slots) if s.dtype}
            by_name = {s.arg.name: s.value for s in slots} if spec.reads_handles else {}
            for slot in literals:
                variable = slot.type_variable
                dtype = slot.arg.dtype or known.get(variable)
                reason = ""
                if dtype is None and spec.reads_handles:
                    from opwright._calls._implied import held_dtype

                    dtype, reason = held_dtype(spec, variable, by_name)
                if dtype is None:
                    peers = [s.value for s in literals if s.type_variable == variable]
                    dtype = known[variable] = _choose(spec, slot, peers)
                slot.dtype = dtype
                slot.value = Constant.of(slot.value, dtype, _constant_label(slot.arg))
    except Misfit as misfit:
        problem = f"{misfit}, and {reason}" if reason else misfit
        raise spec.error(slot.label, problem) from None

    dtypes = [
        tuple([slot.dtype for slot in arg_slots]) if arg.is_list else arg_slots[0].dtype
        for arg, arg_slots in zip(spec.inputs, by_arg, strict=True)
    ]
    values = [slot.value for slot in slots]
    if "func" in spec.attr_kinds:
        _check_captures(spec, given, inputs)
    if spec.reads_handles and (omitted := omitted_attrs(spec, given)):
        from opwright._calls._implied import bind_with_implied

        binding = bind_with_implied(spec, scope, dtypes, given, omitted, values)
    else:
        binding = bind(spec, dtypes, given)
    return binding, values, [x for x in enumerate(values) if isinstance(x[1], Constant)]


def omitted_attrs(spec: OpSpec, given: Mapping[str, Any]) -> list[str]:
    """The attrs that a call leaves to follow from its other arguments."""
    from opwright._inference import equations_of

    implied = equations_of(spec.shape_rule, spec).implied
    return [name for name in implied if name not in given]


def to_input(
    scope: Scope, value: object, dtype: type[DType] | None, label: str | None = None
) -> Operand[Any] | Constant:
    """One value as `build` takes it, with its dtype settled, or a `Misfit`."""
    operand = _own_operand(value, scope)
    if operand is None:
        return Constant.of(_literal(value), dtype, label)
    if dtype not in (None, operand.dtype):
        raise Misfit(f"it must be {dtype}, but got {operand.dtype}")
    return operand


def _check_captures(
    spec: OpSpec, attrs: Mapping[str, Any], inputs: Sequence[Any]
) -> None:
    """Checks that what each function captured stands where the op hands it on."""
    pairs = zip(spec.inputs, inputs, strict=True)
    lists = {arg.label: list(value) for arg, value in pairs if arg.type_list_attr}
    items = (
        x for each in attrs.values() for x in (each if type(each) is tuple else [each])
    )
    for function in (item for item in items if isinstance(item, Function)):
        captures = [*function.captures]
        start, place = -len(captures), "at the end of"
        # This op's list goes on with the output gradients.
        if spec.name == "SymbolicGradient":
            start = len(function.input_dtypes)
            place = "after the function's arguments in"
        found = (each[start:][: len(captures)] for each in lists.values())
        if captures and not any(are_same(tuple(x), function.captures) for x in found):
            names = ", ".join(f"'{x.name}'" for x in captures)
            remedy = (
                f"Pass its `captures` {place} {one_of(map(repr, lists))}"
                if lists
                else "This op cannot pass them on: build them inside the function"
            )
            raise ArgumentError(
                f"{spec}: the function {function.name} uses the outer values {names}. "
                f"{remedy}."
            )


def _own_operand(value: object, scope: Scope) -> Operand[Any] | None:
    environment = scope._environment
    operand = value if isinstance(value, Operand) else environment._adopt(value, scope)
    if operand is not None and operand._environment is not environment:
        return environment._capture(operand)
    return operand


def _literal(value: object) -> Literal:
    if isinstance(getattr(value, "handle", None), Operand):
        read = "`read()` or its " if hasattr(value, "read") else ""
        raise Misfit(f"{value!r} is no operand. Pass its {read}`handle`")
    if isinstance(value, SameVariable):
        raise Misfit("`==` of two variables compares no values. Compare their `read()`")
    return shared_literal(value) or Literal(value)


def _slots(spec: OpSpec, arg: ArgSpec, value: Any) -> list[_Slot]:
    if not arg.is_list:
        return [_Slot(arg, 0, value)]
    if not _attr_values.is_list(value):
        raise spec.error(arg.label, f"it must be a list, but got {brief(value)}")
    return [_Slot(arg, index, item) for index, item in enumerate(value)]


def _classify(slot: _Slot, scope: Scope) -> None:
    """Makes the slot's value an operand of this environment, or a `Literal`."""
    value = slot.value
    if isinstance(value, Constant):
        slot.dtype = value._dtype
        return
    operand = _own_operand(value, scope)
    if slot.arg.is_ref and (operand is None or not operand._is_ref):
        raise Misfit(
            "it must be a reference, such as the output of `core.VariableV2`, "
            f"but got {brief(value)}"
        )
    if operand is None:
        slot.value = _literal(value)
    else:
        slot.value, slot.dtype = operand, operand._dtype


def _choose(spec: OpSpec, slot: _Slot, literals: Sequence[Literal]) -> type[DType]:
    name, index = slot.type_variable
    attr = spec.attrs[name]
    default = attr.default
    if attr.is_list:
        default = default[index] if default and index < len(default) else None
    return choose_dtype(literals, default, attr.allowed)


def _constant_label(arg: ArgSpec) -> str:
    # An arg's name is free text, and a node's name is not.
    return arg.name if arg.name.isascii() and arg.name.isidentifier() else "Const"

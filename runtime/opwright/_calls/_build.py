"""Checks a call, or finds that one like it was checked before, and applies its op."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from opwright._calls._apply import Constant, apply
from opwright._calls._inputs import omitted_attrs, resolve
from opwright._calls._options import OpOptions
from opwright._ir._environment import Environment
from opwright._ir._operand import Operand
from opwright._ir._results import OpClass
from opwright._ir._scope import Scope
from opwright._schema._binding import Binding, attrs_key, keep
from opwright._schema._errors import ArgumentError, brief
from opwright._schema._literals import shared_literal
from opwright._schema._spec import OpSpec

_OpClassT = TypeVar("_OpClassT", bound=OpClass)


@dataclass(slots=True)
class Plan:
    """What calls share that have the same dtypes, literals and attrs.

    Attributes:
        foreign: The positions of the environment's own tensors, which are no operands.
        shortcut: Stands in for `apply`, or declines with None.
    """

    binding: Binding
    constants: Sequence[tuple[int, Constant]]
    foreign: Sequence[int]
    shortcut: Callable[[Any, Scope, Sequence[Any], str | None], Any] | None = None


def build(
    op_class: type[_OpClassT],
    scope: Scope,
    inputs: Sequence[Any] = (),
    attrs: Mapping[str, object] | None = None,
    options: Sequence[OpOptions] = (),
    name: str | None = None,
) -> _OpClassT:
    """Builds an op in a scope's environment.

    Args:
        op_class: The op to build, and the class of the result.
        scope: Where to build it.
        inputs: A value for each input arg, in the OpDef's order.
        attrs: Values by the OpDef's names. They win over `options`, unless None.
        options: Later ones win.
        name: Replaces the scope's name.
    """
    spec = op_class._spec
    if not isinstance(scope, Scope):
        problem = f"it must be a Scope such as `ops.scope`, but got {brief(scope)}"
        raise spec.error("scope", problem)
    if name is not None:
        try:
            scope._checked_name(name)
        except ArgumentError as error:
            raise spec.error("name", str(error).rstrip(".")) from None
    given = checked_attrs(spec, attrs, options) if attrs or options else None
    if spec.guard is not None and not scope._is_exact:
        scope, inputs, given, name = spec.guard(spec, scope, inputs, given or {}, name)
    environment = scope._environment

    # Most calls pass one or two operands. Beside a small op, each step shows in the time.
    tensors = inputs
    key: Any = None
    if spec.takes_plain_tensors and not given and 0 < len(inputs) < 3:
        x, y = inputs[0], inputs[-1]
        if (
            isinstance(x, Operand)
            and isinstance(y, Operand)
            and x._environment is y._environment is environment
        ):
            key = (x.dtype, y.dtype) if len(inputs) == 2 else (x.dtype,)
    if key is None:
        tensors, key = _describe(spec, environment, inputs, given)

    plan = spec.plans.get(key)
    if plan is not None:
        if plan.shortcut is not None:
            result: _OpClassT | None = plan.shortcut(op_class, scope, tensors, name)
            if result is not None:
                return result
        if not plan.foreign and (plan.shortcut or not environment._shortcut):
            return apply(op_class, plan.binding, scope, tensors, name, plan.constants)

    binding, operands, constants = resolve(spec, scope, inputs, given or {})
    if spec.implementation and not spec.libraries:
        if scope._is_exact:
            key = None  # A plan would give later calls the plain node too.
        elif spec.implementation.find():
            from opwright._calls._implemented import apply_function

            spec.take_gradient_from("function")
            return apply_function(op_class, binding, scope, operands, name, constants)
    result = apply(op_class, binding, scope, operands, name, constants)
    if spec.reads_handles and _implies_beyond_key(spec, environment, given or {}):
        return result
    if plan is None and key is not None:
        foreign = [i for i in range(len(tensors)) if type(key[i]) is int]
        keep(spec.plans, key, Plan(binding, constants, foreign))
    elif plan is not None and environment._shortcut and not plan.shortcut:
        shortcut = environment._shortcut(plan)
        if binding.gives_handles:
            from opwright._ir._handles import noting_handles

            shortcut = noting_handles(shortcut, cast(Any, result).op)
        plan.shortcut = shortcut
    return result


def _implies_beyond_key(
    spec: OpSpec, environment: Environment, given: Mapping[str, Any]
) -> bool:
    """Whether a left-out attr may follow from shapes or values that a plan's key lacks."""
    from opwright._inference import equations_of

    reads_tensors = equations_of(spec.shape_rule, spec).reads_tensors
    is_keyed = not (reads_tensors or environment._keeps_operands)
    return not is_keyed and bool(omitted_attrs(spec, given))


def _describe(
    spec: OpSpec,
    environment: Environment,
    inputs: Sequence[Any],
    given: Mapping[str, Any] | None,
) -> tuple[Sequence[Any], Any]:
    """The inputs with lists flattened, and their plan's key; None if they share none."""
    rest = attrs_key(spec, given) if given else ()
    if rest is None or spec.has_refs:
        return inputs, None
    if not spec.has_plain_inputs:
        pairs = zip(spec.inputs, inputs, strict=True)
        lists = [value if arg.is_list else (value,) for arg, value in pairs]
        if not all(isinstance(each, list | tuple) for each in lists):
            return inputs, None
        inputs, rest = [x for each in lists for x in each], (*map(len, lists), *rest)
    key: list[object] = []
    for value in inputs:
        if isinstance(value, Operand):
            part: object = value._environment is environment and value.dtype
            # Calls share their checks and literals only if their handles hold the same.
            if spec.reads_handles and part:
                if environment._keeps_operands:
                    part = part, _held_dtypes(value)
                elif facts := value.op._facts:
                    part = part, facts[value._index]
        else:
            part = environment._kind_of(value) or shared_literal(value)
        if not part:
            return inputs, None
        key.append(part)
    return inputs, (*key, *rest)


def _held_dtypes(operand: Operand[Any]) -> object:
    """A graph checks each node anyway, and its shapes would give every call a plan."""
    if operand._dtype._kind != "opaque":
        return None
    from opwright._ir._facts import fact_of

    holds = fact_of(operand).holds
    return holds and holds.dtypes


def checked_attrs(
    spec: OpSpec, attrs: Mapping[str, object] | None, options: Sequence[OpOptions]
) -> dict[str, Any]:
    """The attrs that a call gives, in their checked form."""
    given: dict[str, Any] = {}
    for option in options:
        if not isinstance(option, OpOptions) or option._spec is not spec:
            raise spec.error(
                "options",
                f"it must be {spec.path}.Options, but got {brief(option)}. "
                "Pass the value of an option by keyword",
            )
        given.update(option._values)
    if attrs:
        for name, value in attrs.items():
            if value is not None:
                given[name] = spec.check_attr(name, value)
    return given

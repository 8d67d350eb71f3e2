"""The path that every call takes: check, bind, and hand over to the environment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Protocol, TypeVar

from opwright._calls import _constants, _inputs
from opwright._calls._options import OpOptions
from opwright._calls._results import OpClass
from opwright._core._operand import Operand
from opwright._core._scope import Scope
from opwright._schema._binding import _MOST_BINDINGS_PER_OP, Binding, bind
from opwright._schema._errors import ArgumentError, brief
from opwright._schema._spec import OpSpec

_OpClassT = TypeVar("_OpClassT", bound=OpClass)
_new = object.__new__


class Shortcut(Protocol):
    """Does the rest of `build` for one binding in a single step, or declines with None.

    It is kept under this class in `Binding.prepared`.
    """

    def __call__(
        self, op_class: Any, scope: Scope, inputs: Sequence[Any], name: str | None, /
    ) -> Any: ...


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
    environment = scope._environment
    given = _given_attrs(spec, attrs, options) if attrs or options else None

    # Most calls pass one or two of this environment's operands, with dtypes seen
    # before. Beside a small op, each further step here shows in the time.
    binding = None
    if spec.has_plain_inputs and not given:
        try:
            if len(inputs) == 2:
                x, y = inputs
                if x._environment is y._environment is environment:
                    binding = spec.bindings[x.dtype, y.dtype]
            elif len(inputs) == 1 and inputs[0]._environment is environment:
                binding = spec.bindings[inputs[0].dtype,]
        except (AttributeError, KeyError):
            pass
    if binding is None:
        binding, inputs = _bind(spec, scope, inputs, given or {}, name)
    if (shortcut := binding.prepared.get(Shortcut)) is not None:
        result: _OpClassT | None = shortcut(op_class, scope, inputs, name)
        if result is not None:
            return result

    op = _new(op_class._operation_class)
    op._binding = binding
    op._scope = scope
    op._name = name
    return op_class._result(op, environment._run(op, inputs))


def _bind(
    spec: OpSpec,
    scope: Scope,
    inputs: Sequence[Any],
    given: Mapping[str, Any],
    name: str | None,
) -> tuple[Binding, Sequence[Operand[Any]]]:
    """What `_inputs.resolve` gives, but sooner for operands and Python's numbers."""
    if not spec.has_plain_inputs:
        return _inputs.resolve(spec, scope, inputs, given, name)
    key: tuple[Any, ...] = ()
    has_numbers = False
    for value in inputs:
        if isinstance(value, Operand) and value._environment is scope._environment:
            key += (value.dtype,)
        elif type(value) in _constants._SCALARS and not given:
            key += (_constants.literal(value),)
            has_numbers = True
        else:
            return _inputs.resolve(spec, scope, inputs, given, name)
    if not has_numbers:
        return bind(spec, key, given), inputs

    binding = spec.bindings.get(key)
    if binding is None:
        binding, operands = _inputs.resolve(spec, scope, inputs, {}, name)
        if len(spec.bindings) >= _MOST_BINDINGS_PER_OP:
            spec.bindings.clear()
        spec.bindings[key] = binding
        return binding, operands
    operands = list(inputs)
    for index, arg in enumerate(spec.inputs):
        if not isinstance(operands[index], Operand):
            constant = key[index].constants[arg.dtype or binding.attrs[arg.type_attr]]
            own_name = _inputs._constant_name(name or scope._name or spec.name, arg)
            operands[index] = _constants.emit(scope, constant, own_name)
    return binding, operands


def _given_attrs(
    spec: OpSpec, attrs: Mapping[str, object] | None, options: Sequence[OpOptions]
) -> dict[str, Any]:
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

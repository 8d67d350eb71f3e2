"""The path that every call takes: check, bind, and hand over to the environment."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

from opwright import _inputs
from opwright._binding import bind
from opwright._errors import ArgumentError, brief
from opwright._operand import Operand
from opwright._options import OpOptions
from opwright._results import OpClass
from opwright._scope import Scope
from opwright._spec import OpSpec

_OpClassT = TypeVar("_OpClassT", bound=OpClass)
_new = object.__new__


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

    # Most calls pass only this environment's operands, with dtypes seen before.
    binding = None
    if spec.has_plain_inputs:
        dtypes: tuple[Any, ...] = ()
        for value in inputs:
            if not isinstance(value, Operand) or value._environment is not environment:
                break
            dtypes += (value.dtype,)
        else:
            binding = None if given else spec.bindings.get(dtypes)
            if binding is None:
                binding = bind(spec, dtypes, given or {})
    if binding is None:
        binding, inputs = _inputs.resolve(spec, scope, inputs, given or {}, name)

    op = _new(op_class._operation_class)
    op._binding = binding
    op._scope = scope
    op._name = name
    return op_class._result(op, environment._run(op, inputs))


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

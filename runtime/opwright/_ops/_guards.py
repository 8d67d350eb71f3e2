"""Changes the calls whose plain node would give a wrong result in silence.

A wrapper's call passes through its op's guard, unless `exact.begin` made its scope.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from opwright._calls import _resources
from opwright._calls._apply import Constant
from opwright._calls._build import build
from opwright._calls._inputs import to_input
from opwright._ir import _builtin_ops
from opwright._ir._graph import BaseGraph
from opwright._ir._operand import Operand
from opwright._ir._scope import Scope
from opwright._ir._storage import AFTER_ITS_NODE
from opwright._ir._trace import OpenBody
from opwright._model._variable import held_to_shape
from opwright._schema._dtypes import Int64
from opwright._schema._errors import Misfit
from opwright._schema._spec import OpSpec

# A call's scope, inputs, attrs and name.
_Call: TypeAlias = tuple[Scope, Sequence[Any], Mapping[str, Any], str | None]


class GuardedSpec(OpSpec):
    """The `OpSpec` of a generated wrapper."""

    def __init__(self, op_def: Any, **facts: Any) -> None:
        super().__init__(op_def, **facts)
        if self.makes_resource:
            self.guard = _resource_of_its_own
            self.defaults = {key: attr.default for key, attr in self.attrs.items()}
            self.needs_name = _resources.needs_name(self)
        elif self.name == "AssignVariableOp":
            self.guard = _assignment_of_the_declared_shape
        elif self.name == "DestroyResourceOp":
            self.guard = _destruction_that_lets_go


def _resource_of_its_own(spec: GuardedSpec, *call: Any) -> _Call:
    """Makes one resource for one call, even in a function that runs many times."""
    scope, inputs, attrs, name = call
    if not _resources.is_unnamed(spec.defaults | attrs):
        return call
    while isinstance(body := scope._environment, OpenBody) and body._is_open:
        inputs = [
            _outside(spec, body, *x) for x in zip(spec.inputs, inputs, strict=True)
        ]
        scope = body._outer._for_operators._replace(
            _prefix=body._outer._prefix + scope._prefix,
            _name=scope._name,
            _device=scope._device or body._outer._device,
        )
    if spec.needs_name and isinstance(scope._environment, BaseGraph):
        attrs = {**attrs, "shared_name": AFTER_ITS_NODE}
    return scope, inputs, attrs, name


def _outside(spec: OpSpec, body: OpenBody, arg: Any, value: object) -> object:
    """An input of a resource that is made around a function's body."""
    if not isinstance(value, Operand) or value._environment is not body:
        return value
    if value.op.type == "Const":
        return Constant(value.op._binding)
    raise spec.error(
        arg.label,
        "a resource is made once, outside its function, so it cannot take a value that "
        "the function computes. Make it outside, or give it a `shared_name`",
    )


def _assignment_of_the_declared_shape(spec: OpSpec, *call: Any) -> _Call:
    from opwright._calls._implied import held_dtype
    from opwright._ir._facts import fact_of

    scope, (handle, value), attrs, name = call
    if not isinstance(handle, Operand) or attrs.get("validate_shape"):
        return call
    # The op's rule refuses another kind or an operand of another dtype, and says why.
    fact = fact_of(handle)
    if fact.holds and fact.holds.kind not in ("", "Variable"):
        return call
    dtype, _ = held_dtype(spec, ("dtype", 0), {"resource": handle})
    try:
        wanted = None if isinstance(value, Operand) else dtype
        value = to_input(scope, value, wanted, spec.inputs[1].name)
    except Misfit as misfit:
        raise spec.error(spec.inputs[1].label, misfit) from None
    value = held_to_shape(scope, handle.op.name, fact.held_shape, value)
    return scope, (handle, value), attrs, name


def _destruction_that_lets_go(spec: OpSpec, *call: Any) -> _Call:
    """Points a counted handle at an empty resource, since the op would pass it over."""
    scope, (handle,), _, _ = call
    if not isinstance(handle, Operand) or not _resources.is_counted(handle.op):
        return call
    maker, attrs = "VarHandleOp", handle.op._binding.attrs
    if handle.op.type != maker:
        maker = "HashTableV2"
        attrs = {"shared_name": "destroyed", "container": "opwright"}
        attrs |= {"key_dtype": Int64, "value_dtype": Int64}
    empty = build(_builtin_ops.get(maker), handle.op._scope._for_operators, attrs=attrs)
    home = handle._environment
    if scope._environment is not home or home._why_no_value(empty):
        raise spec.error(
            spec.inputs[0].label,
            "a function cannot destroy a resource that is freed with its last handle. "
            "Destroy it outside, or give it a `shared_name`",
        )
    handle._point_at(empty)
    return call

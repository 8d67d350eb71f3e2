"""Applies an op that is a Python function, with the checks and the result of any op.

In a graph the function is traced, and one call node stands for the op. That node takes
the op's name, device and control dependencies, and orders the function's effects.
Elsewhere the function simply runs.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any, TypeVar

from opwright._calls._apply import Constant, add_constants
from opwright._calls._build import build, checked_attrs
from opwright._calls._inputs import resolve
from opwright._inference import UNKNOWN, Fact, Mismatch, narrowed, spell
from opwright._ir import _builtin_ops
from opwright._ir._facts import fact_of, hand_on_fact, infer_new_node, note_handles
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._results import OpClass, new_operation
from opwright._ir._scope import Scope
from opwright._ir._shapes import report
from opwright._ir._trace import Trace, captures_of
from opwright._ir._undo import all_or_nothing
from opwright._schema._binding import Binding, group
from opwright._schema._errors import ArgumentError
from opwright._schema._shapes import fits
from opwright._schema.implementations import ResultError

_OpClassT = TypeVar("_OpClassT", bound=OpClass)


def build_from_function(
    op_class: type[_OpClassT],
    scope: Scope,
    inputs: Sequence[Any],
    attrs: Mapping[str, object],
) -> _OpClassT:
    """`build`, with the op's function even if it has a library."""
    given = checked_attrs(op_class._spec, attrs, ())
    binding, values, constants = resolve(op_class._spec, scope, inputs, given)
    return apply_function(op_class, binding, scope, values, None, constants)


def apply_function(
    op_class: type[_OpClassT],
    binding: Binding,
    scope: Scope,
    inputs: Sequence[Any],
    name: str | None,
    constants: Sequence[tuple[int, Constant]],
) -> _OpClassT:
    """`apply` for an op that is its function. After an error, a graph is as it was."""
    spec, environment = binding.spec, scope._environment
    if spec.has_refs:
        raise ArgumentError(
            f"{spec} takes or gives a reference, which its function "
            f"{spec.implementation} cannot. Declare a resource, or give it a library."
        )
    op = new_operation(op_class, binding, scope, name)
    declared = _declared_facts(op, inputs)
    with all_or_nothing():
        inputs = add_constants(binding, scope, inputs, name, constants)
        if environment._keeps_operands:
            return op_class._view(_add_call(op, inputs, declared))
        results = _run(binding, scope._replace(_name=None), inputs, declared)
    if binding.gives_handles:
        note_handles(op, map(fact_of, results))
    return op_class._result(op, [result._value for result in results])


def _declared_facts(op: Operation, inputs: Sequence[Any]) -> Sequence[Fact] | None:
    """Holds the inputs against the op's shape rule, and gives what it says of the outputs.

    It gives None in code that cannot run, where shapes are not checked.
    """
    environment = op._scope._environment
    if environment._keeps_operands and not environment._checks_shapes:
        return None
    if infer_new_node(environment, op, inputs):
        report(op._scope, op, inputs)
    return op._facts or [UNKNOWN] * len(op._binding.output_dtypes)


def _add_call(
    op: Operation, inputs: Sequence[Operand[Any]], declared: Sequence[Fact] | None
) -> Operation:
    scope, binding = op._scope, op._binding
    trace = Trace(scope, binding.spec.name, [x._dtype for x in inputs])
    for operand, parameter in zip(inputs, trace.parameters, strict=True):
        hand_on_fact(operand, parameter)
    with trace.tracing():
        results = _run(binding, trace.scope, trace.parameters, declared)
    trace.returns(tuple(results))
    function = trace.to_function(captures_of(trace))
    call = "StatefulPartitionedCall" if function.is_stateful else "PartitionedCall"
    node: Operation = build(
        _builtin_ops.get(call),
        scope,
        ([*inputs, *function.captures],),
        {"f": function, "Tout": function.output_dtypes},
        name=op._name or scope._name or binding.spec.name,
    ).op
    node._stand_for(binding)
    return node


def _run(
    binding: Binding,
    scope: Scope,
    inputs: Sequence[Operand[Any]],
    declared: Sequence[Fact] | None,
) -> list[Operand[Any]]:
    """Calls the function, and gives its checked results with lists flattened."""
    spec, implementation = binding.spec, binding.spec.implementation
    assert implementation
    attrs = binding.readable_attrs()
    labels = [spec.attrs[name].label for name in spec.inferred]
    inferred = {label: attrs.pop(label) for label in labels}
    arguments = [
        list(x) if isinstance(x, tuple) else x
        for x in group(inputs, binding.input_sizes)
    ]
    ops = import_module("opwright_tf").Ops(scope)
    returned = implementation.call(spec, [ops], arguments, attrs, inferred)
    outputs = [
        (arg.label, [*dtypes] if arg.is_list else dtypes[0])
        for arg in spec.outputs
        for dtypes in [binding.dtypes(arg)]
    ]
    results = implementation.results(spec, returned, outputs, _dtype_of)
    return [
        _held_to(declared[index] if declared else UNKNOWN, x, binding, index, scope)
        for index, x in enumerate(results)
    ]


def _dtype_of(value: object) -> object:
    return value.dtype if isinstance(value, Operand) else None


def _held_to(
    declared: Fact, result: Operand[Any], binding: Binding, index: int, scope: Scope
) -> Operand[Any]:
    """The result, with a check at run time for what only the shape rule knows."""
    found = fact_of(result)
    try:
        narrowed(found, declared.static_shape)
    except Mismatch:
        spec, (arg, _) = binding.spec, binding.output_at(index)
        raise ResultError(
            f"{spec}: its function {spec.implementation} returned the shape "
            f"{spell(found.shape)} for '{arg.label}', but its shape rule says "
            f"{spell(declared.shape)}.",
            "shape",
        ) from None
    if result._environment is scope._environment and fits(
        found.static_shape, declared.static_shape
    ):
        return result
    attrs = {"shape": declared.static_shape}
    checked: Operand[Any] = build(
        _builtin_ops.get("EnsureShape"), scope, [result], attrs
    )
    return checked

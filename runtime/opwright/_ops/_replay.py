"""Runs a traced call, branch or loop one op at a time, for a gradient tape to record.

TensorFlow has no gradient for these ops when they run eagerly. Replaying the trace, and
not calling the Python function again, keeps its meaning the same with and without a tape.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from opwright._calls._results import make_outputs
from opwright._core._function import Function
from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright._core._scope import Scope
from opwright.eager import Eager

_Operands = Sequence[Operand[Any]]


def replay_if_recorded(
    scope: Scope, op_name: str, attrs: Mapping[str, Any], inputs: _Operands
) -> _Operands | None:
    """The op's outputs, or None if it should run as one op."""
    environment = scope._environment
    if not isinstance(environment, Eager):
        return None
    import tensorflow as tf

    from opwright.eager._adapter import is_recording

    functions = [value for value in attrs.values() if isinstance(value, Function)]
    if not functions or not all(f._steps and f.output_dtypes for f in functions):
        return None
    if any(operand._environment is not environment for operand in inputs):
        return None
    if not is_recording([operand._value for operand in inputs]):
        return None
    if op_name in ("PartitionedCall", "StatefulPartitionedCall"):
        return _call(scope, attrs["f"], inputs)
    if not tf.executing_eagerly():
        return None
    if op_name in ("If", "StatelessIf"):
        branch = attrs["then_branch" if inputs[0] else "else_branch"]
        return _call(scope, branch, inputs[1:])
    if op_name in ("While", "StatelessWhile"):
        while _call(scope, attrs["cond"], inputs)[0]:
            inputs = _call(scope, attrs["body"], inputs)
        return inputs
    return None


def _call(scope: Scope, function: Function, arguments: _Operands) -> _Operands:
    parameters, operations, results = function._steps or ((), (), ())
    values: dict[Operation, _Operands] = {
        parameter.op: [argument]
        for parameter, argument in zip(parameters, arguments, strict=True)
    }
    for traced in operations:
        if traced not in values:
            inputs = [values[x.op][x._index] for x in traced._inputs or ()]
            values[traced] = _run(scope, traced, inputs)
    return [values[result.op][result._index] for result in results]


def _run(scope: Scope, traced: Operation, inputs: _Operands) -> _Operands:
    binding = traced._binding
    scope = scope.with_device(traced.device) if traced.device else scope
    if binding.functions:
        outputs = replay_if_recorded(scope, traced.type, binding.attrs, inputs)
        if outputs is not None:
            return outputs
    op = Operation()
    op._binding, op._scope, op._name = binding, scope, traced.name
    return make_outputs(op, scope._environment._run(op, inputs))

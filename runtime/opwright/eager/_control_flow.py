"""Calls, branches and loops, in the forms that TensorFlow runs and differentiates well.

It has no gradient for these ops when they run eagerly, and in a trace its gradients expect
what `tf.cond` and `tf.while_loop` write. So their bodies are applied op by op. Doing that,
and not calling the Python function again, keeps the meaning the same either way.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeAlias

import tensorflow as tf

from opwright._calls._replay import replay_function
from opwright._ir._function import Function
from opwright._ir._op_kinds import CALL, CASE, CONTROL_FLOW, IF, OLD_CONTROL_FLOW, WHILE
from opwright._ir._operation import Operation
from opwright._ir._scope import Scope
from opwright._schema._binding import Binding
from opwright.eager import _adapter, _functions, _operands
from opwright.eager._errors import advising

_Tensors: TypeAlias = list[Any]


def applies_to(binding: Binding) -> bool:
    """Whether the op is control flow, and we have the body of each function it calls."""
    is_known = binding.spec.name in CONTROL_FLOW
    return is_known and len(binding.functions) == len(binding.values_of("func"))


def run(op: Operation, tensors: _Tensors) -> _Tensors:
    """Runs the op eagerly."""
    binding, scope = op._binding, Scope(op._scope._environment)
    form = _FORMS[CONTROL_FLOW[op.type]]
    # A branch runs once, so applying it is quicker than having TensorFlow prepare it.
    if (form in (_branch, _case) or _adapter.is_recording(tensors)) and _can_inline(
        binding
    ):
        return form(binding, scope, tensors)
    if form is _call and not any(binding.values_of("string")):
        with advising(op):
            return _functions.call(binding.attrs["f"], tensors)
    with advising(op):
        return _functions.call(_functions.of_op(op, binding), tensors)


def needs_tensorflows_form(binding: Binding) -> bool:
    """Whether the op, in a trace, gives something that may need a gradient."""
    kinds = {dtype._kind for dtype in binding.output_dtypes}
    is_inexact = not kinds.isdisjoint(("float", "complex"))
    return applies_to(binding) and is_inexact and _can_inline(binding)


def trace(op: Operation, tensors: _Tensors) -> _Tensors:
    """Adds the op to a trace, in a function of its own, which keeps effects in order."""
    form = partial(
        _FORMS[CONTROL_FLOW[op.type]], op._binding, Scope(op._scope._environment)
    )
    with tf.name_scope(op.name):
        return list(tf.function(lambda *xs: form([*xs]), autograph=False)(*tensors))


def _can_inline(binding: Binding) -> bool:
    # Only TensorFlow's executor knows what to do with a branch that was not taken.
    return not any(
        op.type in OLD_CONTROL_FLOW
        or op._binding.spec.has_refs
        or function._body._function(op.type)
        for function in binding.functions
        for op in function._body.steps
    )


def _inline(function: Function, scope: Scope, tensors: Sequence[Any]) -> _Tensors:
    arguments = [_operands.wrap(tensor, scope) for tensor in tensors]
    return [result._value for result in replay_function(function, scope, arguments)]


def _call(binding: Binding, scope: Scope, tensors: _Tensors) -> _Tensors:
    return _inline(binding.attrs["f"], scope, tensors)


def _branch(binding: Binding, scope: Scope, tensors: _Tensors) -> _Tensors:
    pred, *rest = tensors
    then, other = (
        partial(_inline, binding.attrs[name], scope, rest)
        for name in ("then_branch", "else_branch")
    )
    if tf.executing_eagerly():
        return then() if _truth(pred) else other()
    return list(tf.compat.v1.cond(_truth(pred), then, other, strict=True))


def _case(binding: Binding, scope: Scope, tensors: _Tensors) -> _Tensors:
    index, *rest = tensors
    branches = [partial(_inline, f, scope, rest) for f in binding.attrs["branches"]]
    if tf.executing_eagerly():
        return branches[int(index) if 0 <= int(index) < len(branches) else -1]()
    return list(tf.nest.flatten(tf.switch_case(index, branches)))


def _loop(binding: Binding, scope: Scope, tensors: _Tensors) -> _Tensors:
    cond, body = binding.attrs["cond"], binding.attrs["body"]
    # What the body hands on untouched stays outside, and so keeps its shape.
    pairs = enumerate(zip(body._body.inputs, body._body.outputs, strict=True))
    moving = [index for index, (before, after) in pairs if before is not after.op]

    def merged(values: _Tensors) -> _Tensors:
        by_index = dict(zip(moving, values, strict=True))
        return [by_index.get(index, x) for index, x in enumerate(tensors)]

    def step(values: _Tensors) -> list[_Tensors]:
        results = _inline(body, scope, merged(values))
        return [[results[index] for index in moving]]

    (values,) = tf.while_loop(
        lambda values: _truth(*_inline(cond, scope, merged(values))),
        step,
        [[tensors[index] for index in moving]],
        shape_invariants=[[tf.TensorShape(None)] * len(moving)],
    )
    return merged(values)


def _truth(tensor: Any) -> Any:
    is_plain = tensor.dtype == tf.bool and tensor.shape.rank in (0, None)
    return tensor if is_plain else tf.raw_ops.ToBool(input=tensor)


_FORMS = {CALL: _call, IF: _branch, CASE: _case, WHILE: _loop}

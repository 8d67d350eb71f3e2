"""Functions, calls, branches and loops, in any environment."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, get_args, get_origin

from opwright._calls import _builtin_ops, _inputs
from opwright._calls._build import build
from opwright._core import _nesting
from opwright._core._function import Function
from opwright._core._operand import Operand
from opwright._core._scope import Scope
from opwright._ops._replay import replay_if_recorded
from opwright._schema import _dtypes
from opwright._schema._attr_values import CHECKS, is_list
from opwright._schema._dtypes import Bool, DType
from opwright._schema._errors import ArgumentError, Misfit, blaming, brief
from opwright._schema._shapes import UNKNOWN_RANK
from opwright.graph._body import Trace, captures_of


def function(ops: Any, fn: Callable[..., object], input_dtypes: object) -> Function:
    with blaming("function", "input_dtypes"):
        dtypes = _input_dtypes(fn, input_dtypes)
    with blaming("function", "fn"):
        trace = _trace(ops, fn, dtypes)
    return trace.to_function(captures_of(trace))


def call(ops: Any, callee: Function, args: Sequence[object]) -> Any:
    if not isinstance(callee, Function):
        raise ArgumentError(
            "call, argument 'function': it must be a function made by `ops.function`, "
            f"but got {brief(callee)}."
        )
    if len(args) != len(callee.input_dtypes):
        raise ArgumentError(
            f"call: {callee.name} takes {list(callee.input_dtypes)}, "
            f"but got {len(args)} arguments."
        )
    operands = []
    for index, dtype in enumerate(callee.input_dtypes):
        with blaming("call", f"args[{index}]"):
            operands.append(_inputs.to_operand(ops._scope, args[index], dtype))
    return _apply(
        "StatefulPartitionedCall" if callee.is_stateful else "PartitionedCall",
        ops._scope,
        ([*operands, *callee.captures],),
        {"f": callee, "Tout": callee.output_dtypes},
        callee._layout,
    )


def cond(
    ops: Any,
    pred: object,
    if_true: Callable[..., object],
    if_false: Callable[..., object],
) -> Any:
    with blaming("cond", "pred"):
        pred = _inputs.to_operand(ops._scope, pred, Bool)
    with blaming("cond", "if_true"):
        true_trace = _trace(ops, if_true, ())
    with blaming("cond", "if_false"):
        false_trace = _trace(ops, if_false, ())
        _check_layout(false_trace, true_trace.layout, ", as 'if_true' does")
    captures = captures_of(true_trace, false_trace)
    then, otherwise = true_trace.to_function(captures), false_trace.to_function(
        captures
    )
    return _apply(
        _op_for("If", then, otherwise),
        ops._scope,
        (pred, captures),
        {"then_branch": then, "else_branch": otherwise, "Tout": then.output_dtypes},
        true_trace.layout,
    )


def while_loop(
    ops: Any, cond: Callable[..., object], body: Callable[..., object], initial: object
) -> Any:
    is_single = not isinstance(initial, tuple | list)
    values = []
    for index, value in enumerate(
        initial if isinstance(initial, tuple | list) else [initial]
    ):
        with blaming("while_loop", "initial" if is_single else f"initial[{index}]"):
            values.append(_inputs.to_operand(ops._scope, value, None))
    dtypes = tuple(value._dtype for value in values)
    layout = dtypes[0] if is_single else _nesting.Nest(tuple, dtypes)
    with blaming("while_loop", "cond"):
        cond_trace = _trace(ops, cond, dtypes)
        _check_layout(cond_trace, Bool, "")
    with blaming("while_loop", "body"):
        body_trace = _trace(ops, body, dtypes)
        if len(dtypes) != 1 or body_trace.layout is not dtypes[0]:
            _check_layout(body_trace, layout, ", like 'initial'")
    captures = captures_of(cond_trace, body_trace)
    test = cond_trace.to_function(captures)
    step = body_trace.to_function(captures, returns_captures=True)
    # Left empty, this would promise TensorFlow that no value changes its shape.
    shapes = [UNKNOWN_RANK] * len(step.output_dtypes)
    return _apply(
        _op_for("While", test, step),
        ops._scope,
        ([*values, *captures],),
        {"cond": test, "body": step, "output_shapes": shapes},
        layout,
    )


def _apply(
    op_name: str,
    scope: Scope,
    inputs: Sequence[Any],
    attrs: Mapping[str, object],
    layout: object,
) -> Any:
    """Builds an op whose last input is a list, and arranges its outputs."""
    if outputs := replay_if_recorded(
        scope, op_name, attrs, [*inputs[:-1], *inputs[-1]]
    ):
        return _nesting.put_together(layout, outputs, outputs[0].op)
    result = build(_builtin_ops.get(op_name), scope, inputs, attrs)
    return _nesting.put_together(layout, result, result.op)


def _op_for(name: str, *functions: Function) -> str:
    is_stateful = any(function.is_stateful for function in functions)
    return name if is_stateful else f"Stateless{name}"


def _trace(ops: Any, fn: Callable[..., object], dtypes: Sequence[type[DType]]) -> Trace:
    if not callable(fn):
        raise Misfit(f"it must be a Python function, but got {brief(fn)}")
    try:
        inspect.signature(fn).bind(ops, *dtypes)
    except TypeError:
        operands = f" and then operands of {list(dtypes)}" if dtypes else ""
        raise Misfit(f"it must take an `Ops`{operands}") from None
    return Trace(ops, fn, dtypes)


def _check_layout(trace: Trace, expected: object, reason: str) -> None:
    if trace.layout != expected:
        raise Misfit(f"it must return {expected}{reason}, but returned {trace.layout}")


def _input_dtypes(fn: Callable[..., object], given: Any) -> list[type[DType]]:
    annotated = _annotated_dtypes(fn) if callable(fn) else {}
    if given is None:
        for name, dtype in annotated.items():
            if dtype is None:
                raise Misfit(
                    f"it is needed, since the parameter '{name}' has no annotation "
                    "such as Operand[Float32]"
                )
        return [dtype for dtype in annotated.values() if dtype]
    if not is_list(given):
        raise Misfit(f"it must be a tuple of dtypes, but got {brief(given)}")
    dtypes = [CHECKS["type"](dtype) for dtype in given]
    for (name, declared), dtype in zip(annotated.items(), dtypes, strict=False):
        if declared not in (None, dtype):
            raise Misfit(f"it has {dtype} for '{name}', an Operand[{declared}]")
    return dtypes


def _annotated_dtypes(fn: Callable[..., object]) -> dict[str, type[DType] | None]:
    """For each required parameter after the `Ops`, the dtype that it declares."""
    namespace = getattr(inspect.unwrap(fn), "__globals__", {})
    return {
        parameter.name: _declared_dtype(parameter.annotation, namespace)
        for parameter in list(inspect.signature(fn).parameters.values())[1:]
        if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
        and parameter.default is parameter.empty
    }


def _declared_dtype(annotation: Any, namespace: dict[str, Any]) -> type[DType] | None:
    if isinstance(annotation, str):
        # One at a time, since the `Ops` may have been imported for checkers only.
        try:
            annotation = eval(annotation, namespace)
        except NameError:
            return None
    dtype = get_args(annotation)[0] if get_origin(annotation) is Operand else None
    return dtype if _dtypes.is_dtype(dtype) else None

"""Functions, calls, branches and loops, in any environment."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any, get_args, get_origin

from opwright._calls._apply import Constant
from opwright._calls._build import build
from opwright._calls._inputs import to_input
from opwright._ir import _builtin_ops, _nesting
from opwright._ir._function import Function, TracedFor
from opwright._ir._graph import BaseGraph
from opwright._ir._op_kinds import MUST_COMPILE
from opwright._ir._operand import Operand
from opwright._ir._scope import Scope
from opwright._ir._trace import Trace, captures_of
from opwright._schema import _dtypes
from opwright._schema._attr_values import CHECKS, is_list
from opwright._schema._dtypes import Bool, DType, Int32
from opwright._schema._errors import ArgumentError, Misfit, blaming, brief
from opwright._schema._shapes import UNKNOWN_RANK, Shape, fits


def function(
    ops: Any, fn: Callable[..., object], input_dtypes: object, input_shapes: object
) -> Function:
    with blaming("function", "input_dtypes"):
        dtypes = _input_dtypes(fn, input_dtypes)
    with blaming("function", "input_shapes"):
        shapes = _input_shapes(input_shapes, len(dtypes))
    with blaming("function", "fn"):
        trace = _trace(ops, fn, dtypes, shapes)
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
            operands.append(to_input(ops._scope, args[index], dtype))
    if traced := callee._traced_for:
        operands = _held_to_trace(ops._scope, traced, operands)
    op_name = "StatefulPartitionedCall" if callee.is_stateful else "PartitionedCall"
    attrs = {"f": callee, "Tout": callee.output_dtypes}
    inputs = [*operands, *callee.captures]
    result = build(_builtin_ops.get(op_name), ops._scope, (inputs,), attrs)
    if callee._must_compile and isinstance(graph := ops._scope._environment, BaseGraph):
        graph._change_attrs(result.op, {MUST_COMPILE: True})
    return _nesting.put_together(callee._nesting, result, result.op)


def _held_to_trace(
    scope: Scope, traced: TracedFor, arguments: Sequence[Any]
) -> list[Any]:
    """Checks arguments against the shapes of a saved function, whose body assumes them."""
    from opwright._inference import Mismatch, narrowed, spell
    from opwright._ir._facts import input_fact

    pairs = [*zip(arguments, traced.shapes, strict=True)]
    for index, (x, shape) in enumerate(pairs):
        try:
            narrowed(input_fact(x), shape)
        except Mismatch:
            raise ArgumentError(
                f"call, argument 'args[{index}]': it has the shape "
                f"{spell(input_fact(x).shape)}, but the function was traced for {traced.text}."
            ) from None
    ensure, scope = _builtin_ops.get("EnsureShape"), scope._for_operators
    return [
        (
            x
            if fits(input_fact(x).static_shape, shape)
            else build(ensure, scope, (x,), {"shape": shape})
        )
        for x, shape in pairs
    ]


def cond(
    ops: Any,
    pred: object,
    if_true: Callable[..., object],
    if_false: Callable[..., object],
) -> Any:
    with blaming("cond", "pred"):
        pred = to_input(ops._scope, pred, Bool)
    known = _known_truth(ops._scope, pred)
    with blaming("cond", "if_true"):
        true_trace = _trace(ops, if_true, (), may_run=known != 0)
    with blaming("cond", "if_false"):
        false_trace = _trace(ops, if_false, (), may_run=known != 1)
        _check_nesting(false_trace, true_trace.nesting, ", as 'if_true' does")
    captures = captures_of(true_trace, false_trace)
    then, other = true_trace.to_function(captures), false_trace.to_function(captures)
    attrs = {"then_branch": then, "else_branch": other, "Tout": then.output_dtypes}
    branch = _builtin_ops.get(_op_for("If", then, other))
    result = _with_shapes(branch, ops._scope, (pred, captures), attrs)
    return _nesting.put_together(true_trace.nesting, result, result.op)


def _known_truth(scope: Scope, pred: object) -> object:
    """1 or 0 for a condition that a graph's constants and shapes decide, or else None."""
    from opwright._ir._facts import input_fact

    return (
        input_fact(pred).number if isinstance(scope._environment, BaseGraph) else None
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
            values.append(to_input(ops._scope, value, None))
    dtypes = tuple(value._dtype for value in values)
    nesting = dtypes[0] if is_single else _nesting.Nest(tuple, dtypes)
    with blaming("while_loop", "cond"):
        cond_trace = _trace(ops, cond, dtypes, loop_values=values)
        _check_nesting(cond_trace, Bool, "")
    with blaming("while_loop", "body"):
        body_trace = _trace(ops, body, dtypes, loop_values=values)
        if len(dtypes) != 1 or body_trace.nesting is not dtypes[0]:
            _check_nesting(body_trace, nesting, ", like 'initial'")
    counter, maximum = body_trace.parameters[:2]
    add = _builtin_ops.get("AddV2")
    body_trace.results[:0] = (
        build(add, body_trace.scope, (counter, 1), name="count"),
        maximum,
    )
    captures = captures_of(cond_trace, body_trace)
    test = cond_trace.to_function(captures)
    step = body_trace.to_function(captures, returns_captures=True)
    # Left empty, this would promise TensorFlow that no value changes its shape.
    shapes = [(), (), *[UNKNOWN_RANK] * (len(step.output_dtypes) - 2)]
    attrs = {"cond": test, "body": step, "output_shapes": shapes}
    op_name, scope = _op_for("While", test, step), ops._scope
    name = scope._name or op_name
    # TensorFlow's gradient takes the first two values for a counter and its limit.
    inputs: list[Any] = [
        Constant.of(0, Int32, "counter"),
        Constant.of(-1, Int32, "maximum"),
    ]
    inputs += [*values, *captures]
    loop = _with_shapes(
        _builtin_ops.get(op_name), scope, (inputs,), attrs, f"{name}/loop"
    )
    if len(loop) > 2:
        loop = build(
            _builtin_ops.get("IdentityN"), scope._for_operators, (loop[2:],), name=name
        )
    return _nesting.put_together(nesting, loop, loop.op)


def _with_shapes(
    op_class: Any,
    scope: Scope,
    inputs: Sequence[Any],
    attrs: dict[str, Any],
    name: str | None = None,
) -> Any:
    """Builds a branch or a loop, and states in `output_shapes` what was inferred."""
    from opwright._ir._noted_shapes import note_shapes

    result = build(op_class, scope, inputs, attrs, name=name)
    note_shapes(result.op)
    return result


def _op_for(name: str, *functions: Function) -> str:
    is_stateful = any(function.is_stateful for function in functions)
    return name if is_stateful else f"Stateless{name}"


def _trace(
    ops: Any,
    fn: Callable[..., object],
    dtypes: Sequence[type[DType]],
    shapes: Sequence[Shape] | None = None,
    *,
    loop_values: Sequence[Any] | None = None,
    may_run: bool = True,
) -> Trace:
    """Traces a function, with `shapes`, or else a branch or a part of a loop."""
    if not callable(fn):
        raise Misfit(f"it must be a Python function, but got {brief(fn)}")
    try:
        inspect.signature(fn).bind(ops, *dtypes)
    except TypeError:
        operands = f" and then operands of {list(dtypes)}" if dtypes else ""
        raise Misfit(f"it must take an `Ops`{operands}") from None
    own = () if loop_values is None else (Int32, Int32)
    trace = Trace(ops._scope, getattr(fn, "__name__", ""), (*own, *dtypes))
    if not may_run:
        trace.skip_checks()
    elif shapes is None and not isinstance(ops._scope._environment, BaseGraph):
        # The shapes are those of this one call, which may be why it skips this body.
        trace.skip_shape_checks()
    arguments = trace.parameters[len(own) :]
    for index, value in enumerate(loop_values or ()):
        if value._dtype._kind == "opaque":
            from opwright._ir._facts import hand_on_kind

            hand_on_kind(value, arguments[index])
    for index, shape in enumerate(shapes or ()):
        if shape is not UNKNOWN_RANK:
            # Not only declared but checked, so that it holds whatever a caller passes.
            ensure, name = _builtin_ops.get("EnsureShape"), f"input_shapes/{index}"
            arguments[index] = build(
                ensure, trace.scope, (arguments[index],), {"shape": shape}, name=name
            )
    with trace.tracing():
        result = fn(type(ops)(trace.scope), *arguments)
    trace.returns(result)
    return trace


def _check_nesting(trace: Trace, expected: object, reason: str) -> None:
    if trace.nesting != expected:
        raise Misfit(f"it must return {expected}{reason}, but returned {trace.nesting}")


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


def _input_shapes(given: Any, count: int) -> list[Shape]:
    if given is None:
        return []
    if not is_list(given) or len(given) != count:
        raise Misfit(
            f"it must hold a shape for each of the {count} inputs, but got {brief(given)}"
        )
    return [CHECKS["shape"](shape) for shape in given]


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

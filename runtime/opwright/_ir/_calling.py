"""How a call, a branch or a loop is connected to its functions."""

from __future__ import annotations

from collections.abc import Sequence

from opwright._ir._edge import Edge
from opwright._ir._function import Function
from opwright._ir._op_kinds import CASE, CONTROL_FLOW, MUST_COMPILE, ControlFlow
from opwright._ir._operation import Operation


def flow_of(op: Operation) -> ControlFlow | None:
    """How a node calls, or None. A node whose op is a function calls with no attr."""
    if flow := CONTROL_FLOW.get(op.type):
        return flow
    return _DIRECT_CALL if op._scope._environment._function(op.type) else None


_DIRECT_CALL = ControlFlow("call", ())


def arguments_of(op: Operation) -> Sequence[Edge]:
    """The inputs that a node hands to its functions. Other nodes have none."""
    flow = flow_of(op)
    return op._input_edges()[flow.first_argument :] if flow else ()


def callees(op: Operation) -> Sequence[Function] | None:
    """The function of a call, each branch, or a loop's `cond` and then its `body`.

    Returns:
        None if the node is none of those, or a function is missing or generic.

    Raises:
        ValueError: If the node does not fit its functions.
    """
    if (flow := flow_of(op)) is None:
        return None
    library = op._graph._library
    values = op._binding.values_of("func") if flow.functions else []
    found = [*map(library.resolve, values)] or [library.function(op.type)]
    functions = [each for each in found if isinstance(each, Function)]
    if len(functions) < len(found) or any(f._is_generic for f in functions):
        return None
    binding, arguments = op._binding, arguments_of(op)
    dtypes = tuple(d for arg in binding.spec.inputs for d in binding.dtypes(arg))
    op._require_all_inputs()
    for function in functions:
        signature = function._definition.signature
        takes = [arg.type for arg in signature.input_arg]
        gives = [arg.type for arg in signature.output_arg]
        is_cond = flow.kind == "loop" and function is not functions[-1]
        if takes != [x.enum for x in dtypes[len(dtypes) - len(arguments) :]] or not (
            is_cond or gives == [x.enum for x in binding.output_dtypes]
        ):
            raise op._error(
                f"its inputs or outputs do not fit its function {function.name}"
            )
    return functions


def function_attrs(op: Operation, functions: Sequence[Function]) -> dict[str, object]:
    """The attrs that make a call, a branch or a loop use these functions."""
    flow = CONTROL_FLOW[op.type]
    values: Sequence[object] = [[*functions]] if flow is CASE else functions
    return dict(zip(flow.functions, values, strict=True))


def set_callees(op: Operation, functions: Sequence[Function]) -> None:
    """Makes a node call these functions, given in the order of `callees`."""
    if op.type in CONTROL_FLOW:
        op._graph._change_attrs(op, function_attrs(op, functions))
    else:
        op._graph._change_functions(op, {op.type: functions[0]})


def is_compiled(op: Operation) -> bool:
    """Whether a node is a call that XLA compiles."""
    flow = flow_of(op)
    if flow is None or flow.kind != "call":
        return False
    if (own := op._attr(MUST_COMPILE, "bool")) is not None:
        return bool(own)
    return any(function._must_compile for function in op._functions())

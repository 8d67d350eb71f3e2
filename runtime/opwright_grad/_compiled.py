"""What XLA needs of a gradient, in order to compile it as it does the forward call."""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

from opwright import DType, Function, Int32, Operation, Variant
from opwright._ir._calling import arguments_of, callees, flow_of
from opwright._ir._edge import Edge
from opwright._ir._facts import fact_of_edge
from opwright._ir._op_kinds import CALL, CONTROL_FLOW, FORWARDERS, VARIABLE_READS, WHILE
from opwright._ir._walks import unforwarded, upstream
from opwright._schema._walk import walk


def can_compile_gradient(op: Operation) -> bool:
    """Whether a compiled call's gradient can be compiled too.

    Running a function again is right only if it has no effects. And XLA must know how many
    turns of a loop to keep room for.
    """
    if not must_run_again(op):
        return True
    nodes = _nodes_in(op)
    loops = (x for x in nodes if CONTROL_FLOW.get(x.type) is WHILE)
    return all(map(_is_repeatable, nodes)) and all(map(turn_limit, loops))


def must_run_again(op: Operation) -> bool:
    """Whether a compiled call cannot put out what its gradient reads.

    No TensorList may leave XLA, and both sides of a branch must give the same shapes.
    """
    return any(
        CONTROL_FLOW.get(x.type, CALL) is not CALL
        or Variant in x._binding.output_dtypes
        for x in _nodes_in(op)
        if x._find_spec()
    )


def turn_limit(loop: Operation) -> Edge | None:
    """The `maximum_iterations` of a loop, where TensorFlow's Python has given it one."""
    functions, inputs = callees(loop), loop._input_edges()
    if functions is None or loop._binding.output_dtypes[:2] != (Int32, Int32):
        return None
    body = functions[1]._body
    counter, limit = map(unforwarded, body.outputs[:2])
    is_counted = (
        counter.op.type in ("Add", "AddV2") and body.inputs[0] in counter.op._sources()
    )
    if not is_counted or limit.op is not body.inputs[1]:
        return None
    # XLA must be able to work it out before it runs anything.
    is_late = any(CONTROL_FLOW.get(x.type) is WHILE for x in upstream([inputs[1].op]))
    return None if is_late or fact_of_edge(inputs[1]).number == -1 else inputs[1]


def dtype_of_variable(function: Function, position: int) -> type[DType] | None:
    """The dtype with which a function reads the handle at an input, if it reads it at all."""

    def onward(edge: Edge) -> Iterator[Edge]:
        for op in edge.op._graph._readers_of_edge(edge):
            if op.type in FORWARDERS:
                yield Edge(op)
            for index in (n for n, x in enumerate(arguments_of(op)) if x == edge):
                yield from (Edge(f._body.inputs[index]) for f in callees(op) or ())

    for edge in walk([Edge(function._body.inputs[position])], onward):
        for op in edge.op._graph._readers_of_edge(edge):
            if op.type in VARIABLE_READS and (dtype := op._attr("dtype", "type")):
                return cast("type[DType]", dtype)
    return None


def _nodes_in(op: Operation) -> list[Operation]:
    functions = walk(op._functions(), Function._callees)
    return [node for function in functions for node in function._body.operations]


def _is_repeatable(op: Operation) -> bool:
    # XLA leaves out an Assert.
    is_harmless = op.type in VARIABLE_READS or op.type == "Assert" or flow_of(op)
    return bool(is_harmless) or not op._is_stateful()

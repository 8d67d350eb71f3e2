"""Prepares stored gradients for an export that has lost the model's Python objects.

TensorFlow finds a gradient's captures only through those objects. So a gradient that only
saves memory, as that of `silu` does, is left out, and TensorFlow differentiates the forward
ops. Any other stays for us to use, and is marked so that TensorFlow refuses it.
"""

from __future__ import annotations

import cmath
import operator
from collections.abc import Callable, Mapping, Sequence

from opwright._ir._body import FunctionBody
from opwright._ir._edge import Edge
from opwright._ir._facts import fact_of_edge
from opwright._ir._function import Function
from opwright._ir._graph import BaseGraph
from opwright._ir._operation import Operation
from opwright._ir._rewriting import rewrite_functions
from opwright._ir._stored_gradients import (
    bound_gradient,
    capture_count,
    unbind,
    was_bound_on_reading,
)
from opwright._schema._walk import walk

# The old name might be that of another gradient in the process that loads the export.
_NOT_FOR_TENSORFLOW = b"a custom gradient that only opwright_grad can apply"
# Two formulas of these ops that agree at a few arbitrary points agree everywhere.
_ANALYTIC: Mapping[str, Callable[..., complex]] = {
    "AddV2": operator.add,
    "Exp": cmath.exp,
    "Identity": operator.pos,
    "Mul": operator.mul,
    "Neg": operator.neg,
    "Sigmoid": lambda x: 1 / (1 + cmath.exp(-x)),
    "Square": lambda x: x * x,
    "Sub": operator.sub,
    "Tanh": cmath.tanh,
}
_POINTS = (-2.173, -0.319, 0.587, 1.741)
_STEP = 1e-20


def export_stored_gradients(graph: BaseGraph) -> None:
    """Changes the graph and its functions."""

    def edit(function: Function, body: FunctionBody) -> bool:
        _prepare(body)
        return was_bound_on_reading(function._body)

    if graph._header.library.registered_gradients:
        rewrite_functions(graph, edit)
    _prepare(graph)


def _prepare(graph: BaseGraph) -> None:
    for op in graph.operations:
        if op.type != "IdentityN" or not (stored := bound_gradient(op)):
            continue
        if _is_derivative(op, *stored):
            unbind(op)
        elif capture_count(op) or not isinstance(graph, FunctionBody):
            graph._change_attrs(op, {"_gradient_op_type": _NOT_FOR_TENSORFLOW})


def _is_derivative(op: Operation, function: Function, positions: Sequence[int]) -> bool:
    """Whether the node has one result and one input, and the derivative as its gradient."""
    inputs, body = op._input_edges(), function._body
    count = len(inputs) - capture_count(op)
    varying = [n for n in positions if inputs[n].op.type != "Const"]
    if [*positions] != [*range(1, count)] or len(varying) != 1:
        return False
    x, slope = inputs[varying[0]], body.outputs[varying[0] - 1]
    try:
        for point, g in zip(_POINTS, reversed(_POINTS), strict=True):
            # The imaginary part of f(x + ih) is h times the derivative.
            expected = g * _evaluate(inputs[0], {x: complex(point, _STEP)}).imag / _STEP
            given = {
                Edge(body.inputs[n]): _evaluate(inputs[n], {x: point})
                for n in range(count, len(inputs))
            }
            if not cmath.isclose(
                _evaluate(slope, {Edge(body.inputs[0]): g, **given}),
                expected,
                rel_tol=1e-12,
            ):
                return False
    except (ArithmeticError, LookupError):
        return False
    return True


def _evaluate(result: Edge, given: Mapping[Edge, complex]) -> complex:
    """Computes a formula of one element. Raises `KeyError` for an op that is not analytic."""

    def inputs(edge: Edge) -> Sequence[Edge]:
        return (
            ()
            if edge in given or edge.op.type not in _ANALYTIC
            else edge.op._input_edges()
        )

    values = dict(given)
    for edge in walk([result], inputs):
        if edge in values:
            continue
        if edge.op.type == "Const" and (real := fact_of_edge(edge).real) is not None:
            values[edge] = real
        else:
            formula = _ANALYTIC[edge.op.type]
            edge.op._require_all_inputs()
            values[edge] = formula(*(values[each] for each in inputs(edge)))
    return values[result]

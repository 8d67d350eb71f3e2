"""The two halves of a function's gradient, as bodies that are open at the same time.

The backward half reads tensors of the forward half as if it were nested in it. Those
become further outputs of the node that calls the function, so no op runs twice.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, TypeAlias

from opwright import UNKNOWN_RANK, Function, Operand, Operation, Scope
from opwright._inference import join, named
from opwright._ir._calling import function_attrs, is_compiled
from opwright._ir._clone import clone, clone_body
from opwright._ir._edge import Edge
from opwright._ir._facts import fact_of, infer, set_fact
from opwright._ir._op_kinds import CONTROL_FLOW, MUST_COMPILE
from opwright._ir._trace import Trace
from opwright_grad import _nodes
from opwright_grad._compiled import can_compile_gradient
from opwright_grad._registry import NoFormula
from opwright_tf import Ops

_Tensor: TypeAlias = Operand[Any]

# What TensorFlow or we put around a function's own name.
_DECORATION = re.compile(r"^__inference_|_[0-9a-f]+$")


def stem_of(function: Function) -> str:
    """A function's name, short of what TensorFlow or we have put around it."""
    return _DECORATION.sub("", function.name)


def is_in_compiled(scope: Scope) -> bool:
    """Whether a scope is in a body that XLA will compile."""
    return isinstance(body := scope.environment, Body) and body.is_compiled


class Body(Trace):
    """An open function, whose parameters and results may be added to and rearranged.

    Attributes:
        is_compiled: Whether XLA will compile it, alone or with a function around it.
    """

    def __init__(self, outer: Scope, name: str, is_compiled: bool = False) -> None:
        super().__init__(outer, name)
        self.ops = Ops(self.scope)
        self.is_compiled: bool = is_compiled or is_in_compiled(outer)

    def add_body_of(
        self, function: Function, arguments: Sequence[_Tensor]
    ) -> list[_Tensor]:
        """Copies a function's nodes so that they read these operands, and returns its results."""
        results, copies = clone_body(function, self.scope, [*map(Edge.of, arguments)])
        for copy in copies.values():
            # A copy may get other shapes than its original, as in the turns of a loop.
            if copy._attr("_output_shapes", "list(shape)") is not None:
                self._change_attrs(copy, {"_output_shapes": None})
        return [edge.operand for edge in results]

    def add_input(self, dtype: Any) -> _Tensor:
        return self.add_parameter(dtype, f"arg_{len(self.parameters)}")

    def add_like(self, x: _Tensor) -> _Tensor:
        """A parameter that will be given `x`."""
        parameter = self.add_input(x.dtype)
        _nodes.take_facts(parameter, x)
        return parameter

    def add_shaped_like(self, x: _Tensor) -> _Tensor:
        """A parameter that will be given the gradient of `x`."""
        parameter = self.add_input(x.dtype)
        _nodes.take_shape(parameter, x)
        return parameter

    def close(self, results: Iterable[_Tensor]) -> Function:
        self.returns([*results])
        return self.to_function(())


class Forward(Body):
    """A copy of one of the functions that a node calls.

    Args:
        arguments: The node's input for each parameter.
        varying: The positions of the parameters that change, in a loop.

    Attributes:
        given: For each of the other parameters, its argument.
    """

    def __init__(
        self,
        op: Operation,
        function: Function,
        arguments: Sequence[_Tensor],
        varying: Collection[int] = (),
    ) -> None:
        super().__init__(op._scope, stem_of(function))
        outer = op._scope.environment
        self._copied: tuple[Function, ...] = (function,)
        if isinstance(outer, Forward):
            if function in outer._copied:
                raise NoFormula("its function calls itself")
            self._copied += outer._copied
        self.given = {self.add_like(x): x for x in arguments}
        if varying:
            # The outputs' own facts may hold for the last turn alone.
            firsts = tuple(map(fact_of, arguments))
            lasts, _ = infer(outer, op._binding, firsts)
            for index in varying:
                parameter = self.parameters[index]
                set_fact(parameter, named(join(firsts[index], lasts[index])))
                del self.given[parameter]
        self.results = self.add_body_of(function, self.parameters)


class Backward(Body):
    """The gradient of a `Forward`.

    Attributes:
        taken: For each tensor from outside that it reads, its own operand.
    """

    def __init__(self, forward: Forward) -> None:
        super().__init__(forward.scope, f"{forward._stem}_gradient")
        self.forward = forward
        self.taken: dict[_Tensor, _Tensor] = {}
        self._constants: dict[_Tensor, _Tensor] = {}

    def outside(self, x: _Tensor) -> _Tensor | None:
        """What has the value of `x` beside the node; None if only its function has."""
        return self.forward.given.get(x) if x._environment is self.forward else x

    def take(self, x: _Tensor) -> _Tensor:
        return self.add_like(x)

    def _capture(self, operand: _Tensor) -> _Tensor:
        if operand._environment is self.forward:
            operand = source(operand)
            if operand.op.type == "Const":
                if operand not in self._constants:
                    op = operand.op
                    waits = dict.fromkeys(op.control_inputs, ())
                    (self._constants[operand],) = clone([op], self.scope, waits=waits)[
                        op
                    ].outputs
                return self._constants[operand]
        if operand not in self.taken:
            self.taken[operand] = self.take(operand)
        return self.taken[operand]


def source(x: _Tensor) -> _Tensor:
    """The tensor that `x` is a plain copy of."""
    while x.op.type == "Identity" and x.op._inputs:
        x = x.op._inputs[0]
    return x


def beside(ops: Ops, x: _Tensor) -> Ops:
    """Where to measure `x`, so that a function need not keep it for its size alone."""
    body = x._environment
    return (
        body.ops if isinstance(body, Forward) and source(x) not in body.given else ops
    )


def before(op: Operation) -> Ops:
    """Where to build further inputs for a node."""
    return Ops(op._scope._for_operators)


def grow(
    op: Operation, functions: Sequence[Function], inputs: Sequence[_Tensor] = ()
) -> Sequence[_Tensor]:
    """Makes a node call functions that take and give more. Returns its new outputs."""
    count, dtypes = len(op.outputs), functions[-1].output_dtypes
    attrs = function_attrs(op, functions)
    attrs[CONTROL_FLOW[op.type].output_dtypes] = [*dtypes]
    if (shapes := op._binding.attrs.get("output_shapes")) is not None:
        attrs["output_shapes"] = [
            *shapes,
            *[UNKNOWN_RANK] * (len(dtypes) - len(shapes)),
        ]
    if is_compiled(op):
        # The mark may have been on the function that it no longer calls.
        attrs[MUST_COMPILE] = can_compile_gradient(op)
    op._graph._grow(op, attrs, [*map(Edge.of, inputs)])
    return op.outputs[count:]

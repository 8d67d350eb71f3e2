"""What this package reads of a node, beyond the runtime's public names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from opwright import Function, Operand, Operation, Resource
from opwright._ir._calling import callees
from opwright._ir._facts import fact_of, hand_on_fact, set_fact, settle
from opwright._ir._op_kinds import CALL, CONTROL_FLOW
from opwright._ir._stored_gradients import gradient_type
from opwright._ir._trace import OpenBody
from opwright._ir._walks import upstream
from opwright._schema import _origin, walk
from opwright._schema._spec import OpSpec
from opwright.wrapper import OpClass

_Tensor: TypeAlias = Operand[Any]


def inputs_of(op: Operation) -> Sequence[_Tensor]:
    """An op's input tensors, lists flattened."""
    return op._inputs or ()


def position(y: _Tensor) -> int:
    """The index of a tensor among its op's outputs."""
    return y._index


def input_sizes(op: Operation) -> Sequence[int | None]:
    """The length of each input that is a list, and None for the others."""
    return op._binding.input_sizes


def output_sizes(op: Operation) -> Sequence[int | None]:
    return op._binding.output_sizes


def variable_handle(op: Operation) -> _Tensor | None:
    """The handle that a `VarHandleOp` gives, or that a function has captured from one."""
    if (outer := captured(op)) is not None:
        return outer if outer.op.type == "VarHandleOp" else None
    return op._outputs[0] if op.type == "VarHandleOp" and op._outputs else None


def names_storage(op: Operation) -> bool:
    return "shared_name" in op._binding.attrs


def earlier_effects(environment: object) -> list[Operation]:
    """The stateful nodes of the functions around this one, which run before its call."""
    effects: list[Operation] = []
    while isinstance(environment, OpenBody):
        environment = environment._outer.environment
        effects[:0] = getattr(environment, "effects", ())
    return effects


def captured(op: Operation) -> _Tensor | None:
    """The outer operand that this node stands for, in the body of a function."""
    body = op._scope.environment
    if op.type != "Placeholder" or not isinstance(body, OpenBody):
        return None
    return next((x for x, own in body.stand_ins.items() if own.op is op), None)


def is_visible(x: _Tensor, environment: object) -> bool:
    """Whether ops that are built in an environment may take `x`."""
    own = x._environment
    is_nested = isinstance(environment, OpenBody) and environment._is_inside(own)
    return is_nested or own is environment


def ends(function: Function) -> tuple[Sequence[_Tensor], Sequence[_Tensor]]:
    """The parameters and the results of a function, as operands of its body."""
    return function._body.operands()


def steps(function: Function) -> Sequence[Operation]:
    """The nodes of a function's body, each after those that it reads or waits for."""
    return upstream(function._body.operations)


def sources(op: Operation) -> list[Operation]:
    """The nodes that it reads or waits for, or the outer one that it stands for."""
    outer = captured(op)
    return op._sources() if outer is None else [outer.op]


def is_readable(op: Operation) -> bool:
    """Whether a node's inputs, outputs and functions can be read.

    They cannot for an op that has run, nor for an op that no package has.
    """
    try:
        if op.type in CONTROL_FLOW:
            for function in callees(op) or ():
                ends(function)
        return op._inputs is not None and op._outputs is not None
    except ValueError:
        return False


def has_custom_gradient(op: Operation) -> bool:
    """Whether TensorFlow's Python gave this node another gradient than its op's."""
    # It marks each call so, for a gradient that is the usual one.
    return CONTROL_FLOW.get(op.type) is not CALL and gradient_type(op) is not None


def fits(op: Operation, op_class: type[OpClass]) -> bool:
    """Whether its inputs and attrs have the Python names that this class gives them."""
    spec, other = op._binding.spec, op_class._spec
    return spec is other or _labels(spec) == _labels(other)


def _labels(spec: OpSpec) -> list[str]:
    return [*(x.label for x in spec.inputs), *(x.label for x in spec.attrs.values())]


def cannot_run(ys: Sequence[_Tensor]) -> bool:
    """Whether they need a node whose shapes cannot fit, as in a branch that is never taken."""
    needed = walk((y.op for y in ys), lambda op: (x.op for x in inputs_of(op)))
    settle(needed)
    return any(op._mismatch for op in needed)


def take_facts(copy: _Tensor, x: _Tensor) -> None:
    """Records that `copy` has the value of `x`, which shape inference cannot see."""
    hand_on_fact(x, copy)


def take_shape(g: _Tensor, x: _Tensor) -> None:
    """Records that `g` is the gradient of `x`, and so has its shape."""
    fact = fact_of(x)
    shape = fact.held if x.dtype is Resource else fact.shape
    if shape is not None and g._environment._keeps_operands:
        set_fact(g, fact_of(g)._replace(shape=shape))


def where_built(op: Operation) -> str:
    return f"built at {_origin.describe(op._origin)}" if op._origin else "loaded"

"""What this package reads of a node, beyond the runtime's public names."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any, TypeAlias

from opwright import Function, Operand, Operation, Resource
from opwright._core._environment import ANONYMOUS
from opwright._schema import _origin, walk
from opwright._schema._spec import OpSpec
from opwright.graph._body import FunctionBody
from opwright.graph._copying import with_functions
from opwright.graph._facts import fact_of, hand_on_fact, set_fact, settle
from opwright.graph._undo import on_undo
from opwright.wrapper import OpClass
from opwright_proto.node_def_pb2 import NodeDef

_Tensor: TypeAlias = Operand[Any]

CALLS = ("PartitionedCall", "StatefulPartitionedCall")
BRANCHES = ("If", "StatelessIf", "Case", "StatelessCase")
LOOPS = ("While", "StatelessWhile")
CONTROL_FLOW = frozenset([*CALLS, *BRANCHES, *LOOPS])
_OVERRIDE = "_gradient_op_type"


def inputs_of(op: Operation) -> Sequence[_Tensor]:
    """An op's input tensors, lists flattened."""
    return op._inputs or ()


def position(y: _Tensor) -> int:
    """Which of its op's outputs it is."""
    return y._index


def input_sizes(op: Operation) -> Sequence[int | None]:
    """The length of each input that is a list, and None for the others."""
    return op._binding.input_sizes


def output_sizes(op: Operation) -> Sequence[int | None]:
    return op._binding.output_sizes


def storage(op: Operation) -> Hashable:
    """Equal for the nodes that stand for one variable, table or staging area."""
    attrs = op._binding.attrs
    name = attrs.get("shared_name", b"")
    # In a graph as TensorFlow wrote it, the empty name is a variable's name too.
    is_named = name or (op.type == "VarHandleOp" and op._graph_of()._keeps_operands)
    if not is_named or name == ANONYMOUS.encode():
        return op
    return attrs.get("container"), name, op.device


def variable_handle(op: Operation) -> _Tensor | None:
    """The handle that a `VarHandleOp` gives, or that a function has captured from one."""
    if (outer := captured(op)) is not None:
        return outer if outer.op.type == "VarHandleOp" else None
    return op._outputs[0] if op.type == "VarHandleOp" and op._outputs else None


def names_storage(op: Operation) -> bool:
    return "shared_name" in op._binding.attrs


def is_handle(x: _Tensor) -> bool:
    """Whether state is read and written through it: a resource, or an old reference."""
    return x.dtype is Resource or x._is_ref


def earlier_effects(environment: object) -> list[Operation]:
    """The stateful nodes of the functions around this one, which run before its call."""
    effects: list[Operation] = []
    while isinstance(environment, FunctionBody):
        environment = environment._outer.environment
        effects[:0] = getattr(environment, "effects", ())
    return effects


def captured(op: Operation) -> _Tensor | None:
    """The outer operand that this node stands for, in the body of a function."""
    body = op._scope.environment
    if op.type != "Placeholder" or not isinstance(body, FunctionBody):
        return None
    return next((x for x, own in body.stand_ins.items() if own.op is op), None)


def is_visible(x: _Tensor, environment: object) -> bool:
    """Whether ops that are built in an environment may take `x`."""
    own = x._environment
    is_nested = isinstance(environment, FunctionBody) and environment._is_inside(own)
    return is_nested or own is environment


def callees(op: Operation) -> Sequence[Function] | None:
    """The function of a call, each branch, or a loop's `cond` and `body`.

    None if one is only a name.
    """
    binding = with_functions(op)
    is_whole = len(binding.functions) == len(binding.values_of("func"))
    return binding.functions if is_whole else None


def ends(function: Function) -> tuple[Sequence[_Tensor], Sequence[_Tensor]]:
    """The parameters and the results in its body."""
    return function._body.parameters, function._body.results


def steps(function: Function) -> Sequence[Operation]:
    """The nodes of its body, each after those that it reads or waits for."""
    return walk(function._body.operations, lambda op: op._sources())


def sources(op: Operation) -> list[Operation]:
    """The nodes that it reads or waits for, or the outer one that it stands for."""
    outer = captured(op)
    return op._sources() if outer is None else [outer.op]


def is_open_to_us(op: Operation) -> bool:
    """Whether its inputs, outputs and functions can be read.

    Those of an op that has run cannot, nor those of an op that no package has.
    """
    try:
        if op.type in CONTROL_FLOW:
            for function in callees(op) or ():
                ends(function)
        return op._inputs is not None and op._outputs is not None
    except (KeyError, ValueError):
        return False


def has_custom_gradient(op: Operation) -> bool:
    """Whether TensorFlow's Python gave this node another gradient than its op's."""
    # It marks each call so, for a gradient that is the usual one.
    if op.type in CALLS or _OVERRIDE.encode() not in op._extra:
        return False
    return _OVERRIDE in NodeDef.FromString(op._extra).attr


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


def rely_on_value(x: _Tensor) -> None:
    """Records that a gradient holds only for the static value of `x`: no feed may change it."""
    on_undo(setattr, x.op, "_is_value_used", x.op._is_value_used)
    x.op._is_value_used = True


def where_built(op: Operation) -> str:
    return f"built at {_origin.describe(op._origin)}" if op._origin else "loaded"

"""What this package reads of a node, beyond the runtime's public names."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from opwright import Function, Operand, Operation, Resource
from opwright._inference import Fact
from opwright._schema import _origin
from opwright._schema._spec import OpSpec
from opwright.graph._body import FunctionBody
from opwright.graph._copying import with_functions
from opwright.graph._facts import fact_of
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


def take_facts(copy: _Tensor, x: _Tensor) -> None:
    """Records that `copy` has the value of `x`, which shape inference cannot see."""
    _set_fact(copy, fact_of(x))


def take_shape(g: _Tensor, x: _Tensor) -> None:
    """Records that `g` is the gradient of `x`, and so has its shape."""
    fact = fact_of(x)
    shape = fact.held if x.dtype is Resource else fact.shape
    if shape is not None and g._environment._keeps_operands:
        _set_fact(g, fact_of(g)._replace(shape=shape))


def _set_fact(x: _Tensor, fact: Fact) -> None:
    fact_of(x)
    facts = x.op._facts or ()
    x.op._facts = (*facts[: x._index], fact, *facts[x._index + 1 :])


def where_built(op: Operation) -> str:
    return f"built at {_origin.describe(op._origin)}" if op._origin else "loaded"

"""Splits an op's calls into cases, so that no output's static type can lie.

A literal has no static dtype, so a TypeVar that only literals meet falls back on its
default, `Any`. That leaves two reasons for overloads. An output's dtype may be optional,
with a default of its own. Or the inputs are lists: with a default, mypy would let their
items differ. Each exact case then asks for operands in one input, and a last one gives `Any`.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from opwright import Float32, Int32, Int64, String
from opwright._schema import ArgSpec, DType
from opwright_codegen.op_model._annotations import takes_literals
from opwright_codegen.op_model._op import Attr, Op, Role

# Past this, checkers slow down and their messages stop helping.
_MOST_OVERLOADS = 40
# mypy infers a list that mixes operands and literals only for a dtype that is spelt out.
_MIXED_LIST_DTYPES = (Int32, Int64, Float32, String)


@dataclass(frozen=True)
class Case:
    """How one type attr appears in one overload.

    Attributes:
        attr: Its name in the OpDef.
        dtype: A dtype that stands in place of its TypeVar.
        is_exact: Whether outputs get that dtype or TypeVar, and not Any.
        operand: The input that must be an operand.
        literals: The inputs that must be literals.
        is_given: For an output type with a default: whether the caller passes it.
    """

    attr: str
    dtype: type[DType] | None = None
    is_exact: bool = True
    operand: str = ""
    literals: frozenset[str] = frozenset()
    is_given: bool | None = None


def overloads(op: Op) -> list[Sequence[Case]]:
    """For each overload, a case for each type attr."""
    attrs = [a for a in op.attrs if a.spec.kind == "type" and not a.spec.is_list]
    in_lists = {
        arg.type_attr
        for arg in op.spec.inputs
        if arg.number_attr and arg.type_attr and takes_literals(op, arg)
    }
    choices = [_cases(op, attr, in_lists == {attr.spec.name}) for attr in attrs]
    if math.prod(map(len, choices)) <= _MOST_OVERLOADS:
        return list(itertools.product(*choices))
    commonest = [cases[0] for cases in choices]
    loosest = [
        c[0] if len(c) == 1 else Case(c[0].attr, is_exact=False) for c in choices
    ]
    return [commonest, loosest]


def needs_default(op: Op, attr_name: str) -> bool:
    """Whether literals alone can decide an output's dtype in one signature, as `Any`."""
    inputs = _inputs_for_literals(op, attr_name)
    is_merged = bool(inputs) and not any(arg.is_list for arg in inputs)
    return is_merged and _decides_an_output(op, attr_name)


def _inputs_for_literals(op: Op, attr_name: str) -> list[ArgSpec]:
    """A type attr's inputs, or none unless each of them takes literals."""
    inputs = [arg.spec for arg in op.inputs if arg.spec.type_attr == attr_name]
    return inputs if all(takes_literals(op, arg) for arg in inputs) else []


def _decides_an_output(op: Op, attr_name: str) -> bool:
    return any(arg.type_attr == attr_name for arg in op.spec.outputs)


def _cases(op: Op, attr: Attr, is_in_the_only_lists: bool) -> list[Case]:
    name = attr.spec.name
    if attr.role is Role.OUTPUT_TYPE:
        return [
            Case(name, attr.spec.default, is_given=False),
            Case(name, is_given=True),
        ]
    inputs = _inputs_for_literals(op, name)
    if not any(arg.is_list for arg in inputs):
        return [Case(name)]
    names = [arg.name for arg in inputs]
    cases = []
    if _decides_an_output(op, name):
        cases += [
            Case(name, operand=operand, literals=frozenset(names[:index]))
            for index, operand in enumerate(names)
        ]
    if is_in_the_only_lists:
        cases += [
            Case(name, dtype, is_exact=False)
            for dtype in _MIXED_LIST_DTYPES
            if attr.spec.allowed is None or dtype in attr.spec.allowed
        ]
    return [*cases, Case(name, is_exact=False)]

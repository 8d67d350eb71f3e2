"""From a rule's text to a function from the facts of inputs to those of outputs."""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeAlias

from opwright._inference import _patterns, _sizes, _syntax
from opwright._inference._components import Elements, holding
from opwright._inference._equations import equations_of
from opwright._inference._facts import UNKNOWN, Fact, Facts, anonymous, is_small, named
from opwright._inference._sizes import Size, Sizes, Symbol
from opwright._inference._syntax import Case, Condition, RuleError, Term
from opwright._inference._terms import Callees, Getter, Node, Terms, no_callee

if TYPE_CHECKING:
    from opwright._schema._spec import ArgSpec, OpSpec

Inference: TypeAlias = Callable[[tuple[Fact, ...]], tuple[Fact, ...]]

_MOST_REMEMBERED = 64
_SCALAR = Fact(())
_VALUE_LIMITS = {"int32": 2**31, "int64": 2**63}
_COMPARISONS = {"==": operator.eq, "!=": operator.ne, ">": operator.gt}


def check(rule: str, spec: OpSpec) -> None:
    """Raises a `RuleError` unless the rule is well formed and fits the op."""
    _compile(rule, spec)
    equations_of(rule, spec)


def infer(
    rule: str, spec: OpSpec, attrs: Mapping[str, Any], inputs: Facts
) -> tuple[Fact, ...]:
    """A fact for each output tensor, given one for each input tensor; or a `Mismatch`."""
    return prepare(rule, spec, attrs)(tuple(inputs))


def solve(
    spec: OpSpec, attrs: Mapping[str, Any], inputs: Facts, callee: Callees
) -> Mapping[str, Elements]:
    """The components that the op's equations give each attr in them, or a `Mismatch`."""
    node = Node(inputs, _spans(spec, attrs)[0], attrs, callee)
    return equations_of(spec.shape_rule, spec).solve(node).attrs


def prepare(
    rule: str, spec: OpSpec, attrs: Mapping[str, Any], callee: Callees = no_callee
) -> Inference:
    """`infer` for all nodes with these attrs. An empty rule gives unknown outputs.

    Args:
        callee: Gives what applies the function in an attr, for the rule's equations.
    """
    counts = [_count(arg, attrs) for arg in spec.outputs]
    cases = _compile(rule, spec) if rule else ()
    case = next((case for case in cases if case.applies(attrs)), None)
    equations = equations_of(rule, spec) if spec.has_kinds or "|" in rule else None
    unknown = (UNKNOWN,) * sum(counts)
    if case is None and equations is None:
        return lambda inputs: unknown

    spans, end = _spans(spec, attrs)
    outputs = [
        (arg, dtype.name)
        for arg, count in zip(spec.outputs, counts, strict=True)
        for dtype in (
            attrs[arg.type_list_attr]
            if arg.type_list_attr
            else [arg.dtype or attrs[arg.type_attr]] * count
        )
    ]
    # Rules are pure, and models repeat their shapes. Identities are added afterwards.
    remembered: dict[tuple[Fact, ...], tuple[tuple[Fact, ...], bool]] = {}

    def work_out(inputs: tuple[Fact, ...]) -> tuple[tuple[Fact, ...], bool]:
        if len(inputs) != end:
            return unknown, False
        if not (case and case.reads_reals):
            # Or else each new literal would cost a whole run of the rule.
            inputs = tuple([f if f.real is None else _SCALAR for f in inputs])
            if result := remembered.get(inputs):
                return result
        node = Node(inputs, spans, attrs, callee)
        held = equations.solve(node).outputs if equations else {}
        found = case.run(node, counts) if case else unknown
        if equations:
            found = [
                (
                    holding(f, arg.handle, held.get(arg.name))
                    if arg.handle or arg.name in held
                    else f
                )
                for f, (arg, _) in zip(found, outputs, strict=True)
            ]
        pairs = zip(found, outputs, strict=True)
        facts = tuple([_fit(f, arg.is_ref, dtype) for f, (arg, dtype) in pairs])
        if len(remembered) >= _MOST_REMEMBERED:
            remembered.clear()
        result = facts, any(None in (fact.shape or ()) for fact in facts)
        remembered[inputs] = result
        return result

    def run(inputs: tuple[Fact, ...]) -> tuple[Fact, ...]:
        facts, needs_names = remembered.get(inputs) or work_out(inputs)
        if not needs_names:
            return facts
        pairs = zip(facts, outputs, strict=True)
        return tuple([fact if arg.is_ref else named(fact) for fact, (arg, _) in pairs])

    return run


def _spans(spec: OpSpec, attrs: Mapping[str, Any]) -> tuple[dict[str, range], int]:
    """The indices of each input's tensors, and the number of all."""
    spans, end = {}, 0
    for arg in spec.inputs:
        spans[arg.name] = range(end, end := end + _count(arg, attrs))
    return spans, end


def _count(arg: ArgSpec, attrs: Mapping[str, Any]) -> int:
    if arg.type_list_attr:
        return len(attrs[arg.type_list_attr])
    return max(attrs[arg.number_attr], 0) if arg.number_attr else 1


def _fit(fact: Fact, is_ref: bool, dtype: str) -> Fact:
    """Drops what an output cannot keep, which also bounds the work of later nodes."""
    shape, value, holds, real = fact
    if shape:
        is_ranked = len(shape) <= _sizes.MOST_AXES
        shape = _within(shape, 0, 2**63) if is_ranked else None
    if is_ref:
        # A ref's tensor may be replaced between any two reads.
        return anonymous(Fact(shape))
    if value is not None and dtype == "bool":
        # Only a condition is worth following. A cast may have brought any number.
        value = value if shape == () and value in ((0,), (1,)) else None
    elif value is not None:
        limit = _VALUE_LIMITS.get(dtype)
        is_kept = is_small(shape) and len(value) == _sizes.product(shape)
        value = _within(value, -limit, limit) if limit and is_kept else None
    return Fact(shape, value, holds, real)


def _within(sizes: Sizes, low: int, high: int) -> Sizes:
    def fits(size: Size) -> bool:
        number = size.factor if isinstance(size, Symbol) else size
        return number is not None and low <= number < high

    return tuple([size if fits(size) else None for size in sizes])


@lru_cache(maxsize=4096)
def _compile(rule: str, spec: OpSpec) -> tuple[_Case, ...]:
    return tuple(_Case(case, spec) for case in _syntax.parse(rule))


class _Case:
    def __init__(self, case: Case, spec: OpSpec) -> None:
        terms = Terms(spec)
        self._test = case.condition and _test(terms, case.condition)
        _patterns.declare(terms, case.constraints)
        patterns = [_patterns.Pattern(terms, each) for each in case.constraints]
        self._patterns = sorted(patterns, key=lambda pattern: pattern.order)
        if len(case.outputs) != len(spec.outputs):
            names = ", ".join(arg.name for arg in spec.outputs) or "it has none"
            raise RuleError(
                f"expected a shape for each of the op's outputs ({names}), but got "
                f"{len(case.outputs)}",
                case.arrow,
            )
        self._outputs = [
            _output(terms, term, arg)
            for term, arg in zip(case.outputs, spec.outputs, strict=True)
        ]
        self.reads_reals = terms.reads_reals

    def applies(self, attrs: Mapping[str, Any]) -> bool:
        return self._test is None or bool(self._test(Node((), {}, attrs)))

    def run(self, node: Node, counts: Sequence[int]) -> Facts:
        for pattern in self._patterns:
            pattern.match(node)
        for pattern in self._patterns:
            pattern.refine(node)
        facts: list[Fact] = []
        for (is_several, get), count in zip(self._outputs, counts, strict=True):
            found = get(node) if is_several else [get(node)] * count
            facts += found if len(found) == count else [UNKNOWN] * count
        return facts


def _test(terms: Terms, condition: Condition) -> Getter:
    attr, sign, operand = condition
    if attr.word not in terms.spec.attrs:
        raise RuleError(f"the op has no attr '{attr.word}'", attr.offset)
    if operand is None:
        flag = terms.compile(attr, "bool")
        return lambda node: flag(node) != (sign == "not")
    if operand.form not in ("number", "text"):
        raise RuleError("expected a number or a string", operand.offset)
    kind, right = terms.natural(operand)
    left, compare = terms.compile(attr, kind), _COMPARISONS[sign]
    allowed = terms.spec.attrs[attr.word].allowed
    if allowed is not None and operand.word.encode() not in allowed:
        raise RuleError(f"'{attr.word}' is never \"{operand.word}\"", operand.offset)
    return lambda node: compare(left(node), right(node))


def _output(terms: Terms, term: Term, arg: ArgSpec) -> tuple[bool, Getter]:
    """Whether the term gives a fact for each tensor of a list, and how to get it."""
    kind, get = terms.natural(term)
    if term.form == "name" and kind in ("Fact", "Facts"):
        # An input's name stands for its shape, and not for its value.
        kind = "Shapes" if kind == "Facts" and arg.is_list else "Dims"
        get = terms.compile(term, kind)
    is_several = arg.is_list and kind in ("Facts", "Shapes")
    if not is_several and kind in ("Size", "int"):
        raise RuleError("expected a shape: put a size in square brackets", term.offset)
    return is_several, terms.convert(term, kind, get, "Facts" if is_several else "Fact")

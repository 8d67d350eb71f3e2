"""The part of a rule after `|`: equations between what handles hold and an op's attrs.

All sides of an equation stand for the same components. So a side that is known checks
the others, gives an attr that was left out its value, and tells what an output holds.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple

from opwright._inference import _syntax, elements
from opwright._inference._components import (
    Component,
    Elements,
    differ,
    held_by,
    spell_elements,
    unify,
    with_article,
)
from opwright._inference._facts import Fact, dims_of
from opwright._inference._sizes import HandleMismatch
from opwright._inference._syntax import RuleError, Term
from opwright._inference._terms import Getter, Node, Terms, names_in
from opwright._inference.functions import public_functions
from opwright._schema import _dtypes

if TYPE_CHECKING:
    from opwright._schema._spec import ArgSpec, AttrSpec, OpSpec

_DTYPES = {dtype.name: dtype for dtype in _dtypes.ALL}


class _Side(NamedTuple):
    """One side of an equation.

    Attributes:
        subject: What a message says before the components, such as "'table' holds".
        attr: The attr that it is, if it is one.
        output: The output whose contents it is. It then has nothing to `get`.
    """

    term: Term
    get: Getter
    subject: str
    attr: AttrSpec | None = None
    output: str = ""


class Solution(NamedTuple):
    """By name, the components that each output holds, and that each attr describes."""

    outputs: dict[str, Elements]
    attrs: dict[str, Elements]


class Equations:
    """The equations of one op, checked against it.

    Attributes:
        implied: Each attr of dtypes or shapes that follows from the op's other arguments,
            with the names of those arguments.
        reads_tensors: Whether any input matters that need not be a handle.
        dtype_sources: For a type attr, the input that holds its dtype, and at which place.
            An attr that lists dtypes has the place None.
    """

    def __init__(self, rule: str, spec: OpSpec) -> None:
        terms = _ElementTerms(spec)
        self._spec = spec
        self._equations = [
            [terms.side(term) for term in equation]
            for equation in _syntax.parse_equations(rule)
        ]
        self.implied = {
            side.attr.name: [name for x in sources for name in names_in(x.term)]
            for sides in self._equations
            if (sources := [x for x in sides if not (x.attr or x.output)])
            for side in sides
            if side.attr and side.attr.is_list and side.attr.default is None
            if side.attr.name not in spec.inferred
        }
        named = {n for each in self._equations for x in each for n in names_in(x.term)}
        self.reads_tensors = any(
            arg.name in named and not (arg.dtype and arg.dtype._kind == "opaque")
            for arg in spec.inputs
        )
        self.dtype_sources = {
            name: (terms.inputs[handle.term.word], place)
            for sides in self._equations
            for handle in sides
            if handle.term.form == "@" and not handle.output
            for side in sides
            for name, place in _type_attrs(side, spec)
        }

    def solve(self, node: Node) -> Solution:
        """Raises a `HandleMismatch` for a wrong kind, and for sides that differ."""
        for arg in self._spec.inputs:
            self._check_kind(arg, node)
        solution = Solution({}, {})
        for sides in self._equations:
            values = [side.get(node) for side in sides]
            common: Elements = None
            for index, value in enumerate(values):
                if differ(common, value):
                    other = next(n for n in range(index) if differ(values[n], value))
                    raise _clash(node, *((sides[n], values[n]) for n in (other, index)))
                common = unify(common, value)
            for side in sides:
                if side.output:
                    before = solution.outputs.get(side.output)
                    solution.outputs[side.output] = unify(before, common)
                elif side.attr:
                    solution.attrs[side.attr.name] = common
        return solution

    def is_wrong_kind(self, arg: ArgSpec, handle: Fact) -> bool:
        """Whether a handle is known to be of another kind than the input takes."""
        # An op that is a Python function builds its own kinds from those of other ops.
        if self._spec.implementation and not self._spec.libraries:
            return False
        kind = handle.holds.kind if handle.holds else ""
        return bool(kind and arg.handle) and kind != arg.handle

    def _check_kind(self, arg: ArgSpec, node: Node) -> None:
        for place, index in enumerate(node.spans[arg.name]):
            handle = node.inputs[index]
            if handle.holds and self.is_wrong_kind(arg, handle):
                label = f"{arg.label}[{place}]" if arg.is_list else arg.label
                raise HandleMismatch(
                    f"'{label}' must be {with_article(arg.handle)}, but is "
                    f"{with_article(handle.holds.kind)}",
                    [index],
                )


@lru_cache(maxsize=4096)
def equations_of(rule: str, spec: OpSpec) -> Equations:
    """The compiled equations of a rule, or a `RuleError`."""
    return Equations(rule, spec)


def _type_attrs(side: _Side, spec: OpSpec) -> Iterator[tuple[str, int | None]]:
    """The type attrs that a side is made of, each with the place of its component."""
    if side.attr and side.attr.kind == "type":
        yield side.attr.name, None if side.attr.is_list else 0
    for place, part in enumerate(side.term.parts if side.term.form == "list" else ()):
        attr = spec.attrs.get(part.word) if part.form == "name" else None
        if attr and attr.kind == "type" and not attr.is_list:
            yield attr.name, place
        elif part.form != "?":
            return  # It may stand for any number of components.


def _clash(node: Node, *pairs: tuple[_Side, Elements]) -> HandleMismatch:
    sides = [f"{side.subject} {spell_elements(value)}" for side, value in pairs]
    names = [name for side, _ in pairs for name in names_in(side.term)]
    return HandleMismatch(", but ".join(sides), node.sources(names))


class _ElementTerms(Terms):
    """The compiler for equations, in which a term stands for components."""

    functions = public_functions(elements)

    def side(self, term: Term) -> _Side:
        outputs = {arg.name: arg for arg in self.spec.outputs}
        if term.form == "@" and (output := outputs.get(term.word)):
            if output.is_list or (output.dtype and output.dtype._kind != "opaque"):
                problem = (
                    f"'@' takes one resource or variant, and '{term.word}' is none"
                )
                raise RuleError(problem, term.offset)
            return _Side(term, lambda node: None, "", output=term.word)
        attr = self.spec.attrs.get(term.word) if term.form == "name" else None
        return _Side(term, self.compile(term, "Elements"), self._subject(term), attr)

    def compile(self, term: Term, wanted: str) -> Getter:
        name = term.word
        attr = self.spec.attrs.get(name) if term.form == "name" else None
        if wanted == "Callee":
            if attr is None or attr.kind != "func" or attr.is_list:
                raise RuleError("expected an attr that is a function", term.offset)
            return lambda node: node.callee(attr)
        if wanted != "Elements" or term.form == "call":
            return super().compile(term, wanted)
        if term.form == "?":
            return lambda node: (Component(),)
        if term.form == "@":
            self.input(term)
            return lambda node: held_by(node.fact(name))
        if term.form == "list":
            return _joined([self.compile(part, wanted) for part in term.parts])
        if attr and attr.kind in ("type", "shape"):
            return lambda node: _described_by(attr, node.attrs[name])
        if term.form == "name" and name in self.inputs:
            return lambda node: _tensors_of(self.inputs[name], node)
        if term.form == "name" and not attr and name in _DTYPES:
            return lambda node: (Component(_DTYPES[name]),)
        raise RuleError(
            "expected @handle, an input, an attr of dtypes or shapes, or a dtype",
            term.offset,
        )

    def _subject(self, term: Term) -> str:
        if term.form == "@":
            return f"'{self.inputs[term.word].label}' holds"
        if term.form == "call" and term.word == "apply":
            return f"'{self.spec.attrs[term.parts[0].word].label}' returns"
        if term.form == "call":
            return "the op gives"
        labels = [*filter(None, map(self._label, names_in(term)))]
        verb = "are" if len(labels) > 1 else "is"
        return f"{' and '.join(labels)} {verb}" if labels else "the op needs"

    def _label(self, name: str) -> str:
        """What a caller passes for an input or an attr. An inferred attr is its input."""
        for arg in self.spec.inputs:
            if name in (arg.name, arg.type_attr, arg.type_list_attr):
                return f"'{arg.label}'"
        return f"'{self.spec.attrs[name].label}'" if name in self.spec.attrs else ""


def _joined(getters: list[Getter]) -> Getter:
    def get(node: Node) -> Elements:
        parts = [get_part(node) for get_part in getters]
        return None if None in parts else tuple(x for part in parts for x in part)

    return get


def _described_by(attr: AttrSpec, value: Any) -> Elements:
    """An empty list says nothing: it is the default of some attrs, or was left out."""
    items = value if attr.is_list else (value,)
    if attr.kind == "type":
        return tuple(map(Component, items)) or None
    return tuple([Component(None, Fact(dims_of(shape))) for shape in items]) or None


def _tensors_of(arg: ArgSpec, node: Node) -> Elements:
    facts = node.facts(arg.name)
    if arg.type_list_attr:
        return tuple(map(Component, node.attrs[arg.type_list_attr], facts))
    dtype = arg.dtype or node.attrs[arg.type_attr]
    return tuple([Component(dtype, fact) for fact in facts])

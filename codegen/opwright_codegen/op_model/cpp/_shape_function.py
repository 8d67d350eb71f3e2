"""Translates a shape rule into statements on the C++ class `Rule` (rule.cc.j2).

That class matches patterns as `opwright._inference` does, and the statements come in the
order in which that package works, so both find the same shapes and the same mistakes.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from opwright._inference import Case, Condition, Term, names_in, parse
from opwright_codegen.op_model.cpp._spelling import Identifiers, literal, position
from opwright_proto.op_def_pb2 import OpDef

_DIVISIONS = {"/": "rule.Divide", "//": "rule.FloorDivide"}
_ATTR_READERS = {"int": "Int", "list(int)": "Ints", "shape": "ShapeAttr"}


@dataclass(frozen=True)
class Branch:
    """One case of a rule. The last may have no condition."""

    condition: str
    statements: tuple[str, ...]


@dataclass(frozen=True)
class ShapeFunction:
    """What `SetShapeFn` gets.

    Attributes:
        note: The rule, or why the shapes are unknown.
        ready_made: The function of TensorFlow's that does the job, if there is one.
        branches: Otherwise, the body of a function of our own.
    """

    note: str
    ready_made: str = ""
    branches: tuple[Branch, ...] = ()

    @property
    def methods(self) -> set[str]:
        """The methods of `Rule` that it calls. A file leaves out the others."""
        code = " ".join(" ".join([b.condition, *b.statements]) for b in self.branches)
        return set(re.findall(r"\brule\.(\w+)", code))


def shape_function(op: OpDef, rule: str) -> ShapeFunction:
    if not rule:
        return ShapeFunction(
            "Unknown shapes: the op has no shape rule.", "UnknownShape"
        )
    cases = parse(rule)
    for term in (each for case in cases for each in _terms(case)):
        if term.form in ("call", "@"):
            what = (
                f"calls {term.word}()" if term.form == "call" else f"reads @{term.word}"
            )
            note = f"Unknown shapes: the rule {what}, which is no pattern.\n{rule}"
            return ShapeFunction(note, "UnknownShape")
    if copied_inputs(op, rule) == [0]:
        return ShapeFunction(rule, "UnchangedShape")
    return ShapeFunction(rule, branches=tuple(_Case(op, c).branch() for c in cases))


def copied_inputs(op: OpDef, rule: str) -> list[int] | None:
    """For a rule such as `-> x, y`, the index of the input whose shape each output has."""
    condition, constraints, outputs, _ = parse(rule)[0]
    singles = {x.name: i for i, x in enumerate(op.input_arg) if not is_list(x)}
    if condition or constraints or any(map(is_list, op.output_arg)):
        return None
    if all(term.form == "name" and term.word in singles for term in outputs):
        return [singles[term.word] for term in outputs]
    return None


def settled_outputs(op: OpDef, rule: str) -> list[bool]:
    """For each output, whether a rule of patterns gives its whole shape in every case."""
    cases = parse(rule)
    settled = [_Case(op, case).settled_outputs() for case in cases]
    is_exhaustive = cases[-1].condition is None
    return [is_exhaustive and all(each) for each in zip(*settled, strict=True)]


def is_list(arg: OpDef.ArgDef) -> bool:
    return bool(arg.number_attr or arg.type_list_attr)


def _terms(case: Case) -> Iterator[Term]:
    for term in (*(part for pair in case.constraints for part in pair), *case.outputs):
        yield from _walk(term)


def _walk(term: Term) -> Iterator[Term]:
    yield term
    for part in term.parts:
        yield from _walk(part)


def _items(shape: Term) -> tuple[Term, ...]:
    return shape.parts if shape.form == "list" else (Term("run", 0, parts=(shape,)),)


def _is_run(item: Term) -> bool:
    return item.form in ("run", "broadcast")


class _Case:
    def __init__(self, op: OpDef, case: Case) -> None:
        self._op, self._case = op, case
        self._inputs = {arg.name: arg for arg in op.input_arg}
        self._attrs = {attr.name: attr.type for attr in op.attr}
        patterns = [(subject, _items(shape)) for subject, shape in case.constraints]
        self._patterns = sorted(patterns, key=lambda pattern: self._order(pattern[1]))
        self._kinds = {
            name: "Run" if _is_run(item) else "Size"
            for _, items in patterns
            for item in items
            if (name := self._bound_name(item))
        }
        identifiers = Identifiers(["c", "rule"])
        self._variables = {name: identifiers.variable(name) for name in self._kinds}

    def branch(self) -> Branch:
        condition = self._case.condition
        statements = (
            *self._declarations(),
            *self._matches(),
            *self._refinements(),
            *self._outputs(),
        )
        return Branch(self._test(condition) if condition else "", statements)

    def settled_outputs(self) -> list[bool]:
        """For each output, whether it is known once the inputs are."""
        known = {*self._inputs, *self._attrs}

        def is_known(term: Term) -> bool:
            has_gap = any(part.form == "?" for part in _walk(term))
            return not has_gap and known.issuperset(names_in(term))

        for _, items in self._patterns:
            ends = [
                place
                for place, item in enumerate(items)
                if item.form == "broadcast" or (_is_run(item) and not is_known(item))
            ]
            # Between two runs of unknown length, nothing has a known place.
            if len(ends) > 1:
                items = items[: ends[0]] + items[ends[-1] + 1 :]
            known.update(map(self._bound_name, items))
        return [*map(is_known, self._case.outputs)]

    def _bound_name(self, item: Term) -> str:
        """The name that an item of a pattern gives a value, or ""."""
        term = item.parts[0] if item.form == "run" else item
        is_ours = term.word in self._inputs or term.word in self._attrs
        return term.word if term.form in ("name", "broadcast") and not is_ours else ""

    def _order(self, items: Sequence[Term]) -> tuple[bool, bool]:
        """A pattern that needs what others match goes after them."""
        computes = any(names_in(item) and not self._bound_name(item) for item in items)
        return computes, sum(map(_is_run, items)) > 1

    def _test(self, condition: Condition) -> str:
        attr, sign, operand = condition
        if operand is None:
            return f'{"!" if sign else ""}rule.Attr<bool>("{attr.word}")'
        if operand.form == "number":
            return f'rule.Attr<int64_t>("{attr.word}") {sign} {int(operand.word)}'
        return f'rule.Attr<std::string>("{attr.word}") {sign} {literal(operand.word)}'

    def _declarations(self) -> Iterator[str]:
        for kind in "Run", "Size":
            if names := [
                v for n, v in self._variables.items() if self._kinds[n] == kind
            ]:
                yield f"{kind} {', '.join(names)};"

    def _matches(self) -> Iterator[str]:
        for subject, items in self._patterns:
            start = f'rule.Match("{subject.word}", '
            if subject.form == "$":
                start = f"rule.MatchValues({self._value_arguments(subject)}, "
            statement = f"{start}{self._list(items)});"
            yield statement
            # C++ works out `n + 1` in `[n, n + 1]` before the call has matched `n`.
            if any(
                self._bound_name(earlier) in names_in(later)
                for earlier, later in combinations(items, 2)
                if later.form == "operator"
            ):
                yield statement

    def _refinements(self) -> list[str]:
        """What the patterns tell about those inputs whose shapes the outputs use."""
        used = {name for term in self._case.outputs for name in names_in(term)}
        statements: list[str] = []
        for subject, items in reversed(self._patterns):
            name = subject.word
            if (
                subject.form == "name"
                and name in used
                and not is_list(self._inputs[name])
            ):
                statements.insert(0, f'rule.Refine("{name}", {self._list(items)});')
                used.update(each for item in items for each in names_in(item))
        return statements

    def _outputs(self) -> Iterator[str]:
        for arg, term in zip(self._op.output_arg, self._case.outputs, strict=True):
            name = term.word if term.form == "name" else ""
            if name in self._inputs and is_list(self._inputs[name]):
                yield f'rule.SetEach("{arg.name}", rule.Shapes("{name}"));'
            elif self._attrs.get(name) == "list(shape)":
                yield f'rule.SetEach("{arg.name}", rule.ShapesAttr("{name}"));'
            elif term.form != "?":
                yield f'rule.Set("{arg.name}", {self._list(_items(term))});'

    def _list(self, items: Sequence[Term]) -> str:
        return f"{{{', '.join(map(self._item, items))}}}"

    def _item(self, item: Term) -> str:
        if item.form == "broadcast":
            return f"rule.Broadcasting({self._variables[item.word]})"
        if item.form != "run":
            return self._size(item)
        (term,) = item.parts
        if term.form == "list":
            return f"rule.Join({self._list(term.parts)})"
        if term.form == "$":
            return f"rule.Values({self._value_arguments(term)})"
        return "Run()" if term.form == "?" else self._name(term.word)

    def _size(self, term: Term) -> str:
        if term.form == "number":
            return str(int(term.word))
        if term.form == "$":
            return f"rule.Value({self._value_arguments(term)})"
        if term.form != "operator":
            return "Size()" if term.form == "?" else self._name(term.word)
        if term.word in _DIVISIONS:
            return f"{_DIVISIONS[term.word]}({', '.join(map(self._size, term.parts))})"
        left, right = (
            f"({self._size(x)})" if x.word in ("+", "-", "*") else self._size(x)
            for x in term.parts
        )
        if all(part.form == "number" for part in term.parts):
            left = f"Size({left})"  # Plain integers could overflow.
        return f"{left} {term.word} {right}"

    def _name(self, name: str) -> str:
        if name in self._inputs:
            return f'rule.Shape("{name}")'
        if name in self._attrs:
            return f'rule.{_ATTR_READERS[self._attrs[name]]}("{name}")'
        return self._variables[name]

    def _value_arguments(self, term: Term) -> str:
        """The input's name and its index, since TensorFlow gives values only by index."""
        before = self._op.input_arg[: [*self._inputs].index(term.word)]
        lengths = (
            f'rule.Shapes("{x.name}").size()' if is_list(x) else "1" for x in before
        )
        return f'"{term.word}", {position(lengths)}'

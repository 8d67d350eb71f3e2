"""Parses the text of a shape rule. docs/shapes.md describes the notation."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

_MOST_CHARACTERS = 4000
_MOST_DEPTH = 20
_TOKEN = re.compile(
    r"""\s*(?:(?P<name>[A-Za-z_][A-Za-z0-9_]*)|(?P<number>[0-9]{1,18})
    |"(?P<text>[A-Za-z0-9_ .-]*)"|(?P<sign>->|\.\.\.|//|==|!=|[][(),:;*#$@?+/>|=-])|(?P<other>\S))""",
    re.VERBOSE,
)

Form: TypeAlias = Literal[
    "name",
    "number",
    "text",
    "?",
    "$",
    "@",
    "list",
    "run",
    "broadcast",
    "call",
    "operator",
]


class RuleError(ValueError):
    """A rule that is malformed, or does not fit its op, from the character `offset`."""

    def __init__(self, problem: str, offset: int) -> None:
        super().__init__(problem)
        self.offset = offset


class Term(NamedTuple):
    """A piece of a rule. `word` is its name, number, text or sign."""

    form: Form
    offset: int
    word: str = ""
    parts: tuple[Term, ...] = ()


class Condition(NamedTuple):
    attr: Term
    sign: str
    operand: Term | None


class Constraint(NamedTuple):
    subject: Term
    shape: Term


class Case(NamedTuple):
    condition: Condition | None
    constraints: tuple[Constraint, ...]
    outputs: tuple[Term, ...]
    arrow: int


class _Token(NamedTuple):
    kind: str
    word: str
    offset: int


# The sides of an equation.
Equation: TypeAlias = tuple[Term, ...]


def parse(text: str) -> tuple[Case, ...]:
    """The cases of a rule, or a `RuleError`. A rule of equations alone has none."""
    return _parse(text)[0]


def parse_equations(text: str) -> tuple[Equation, ...]:
    """The equations after a rule's `|`, or a `RuleError`."""
    return _parse(text)[1] if text else ()


def without_equations(text: str) -> str:
    """The part of a rule that is about shapes. It may be empty."""
    return text.partition("|")[0].strip()


@lru_cache(maxsize=4096)
def _parse(text: str) -> tuple[tuple[Case, ...], tuple[Equation, ...]]:
    # Ops with equal rules share the result.
    if len(text) > _MOST_CHARACTERS:
        raise RuleError(f"a rule may have {_MOST_CHARACTERS} characters at most", 0)
    return _Parser(text).rule()


class _Parser:
    def __init__(self, text: str) -> None:
        self._tokens = [_Token("end", "", len(text))]
        for match in reversed([*_TOKEN.finditer(text.rstrip())]):
            kind = match.lastgroup or ""
            word = match[kind]
            self._tokens.append(
                _Token(word if kind == "sign" else kind, word, match.start(kind))
            )
        self._depth = 0

    @property
    def _next(self) -> _Token:
        return self._tokens[-1]

    def _take(self, *kinds: str) -> _Token | None:
        return self._tokens.pop() if self._next.kind in kinds else None

    def _expect(self, kind: str, what: str = "") -> _Token:
        token = self._take(kind)
        if token is None:
            raise self._unexpected(what or f"'{kind}'")
        return token

    def _unexpected(self, what: str) -> RuleError:
        found = "the rule ends" if self._next.kind == "end" else ""
        found = found or f"found {self._next.word!a}"
        return RuleError(f"expected {what}, but {found}", self._next.offset)

    def _several(self, item: Callable[[], Term], *ends: str) -> tuple[Term, ...]:
        if self._next.kind in ends:
            return ()
        items = [item()]
        while self._take(","):
            items.append(item())
        return tuple(items)

    def rule(self) -> tuple[tuple[Case, ...], tuple[Equation, ...]]:
        cases = () if self._next.kind == "|" else self._cases()
        equations: list[Equation] = []
        while self._take("," if equations else "|"):
            equations.append(self._equation())
        self._expect("end", "',' or the end of the rule")
        return cases, tuple(equations)

    def _equation(self) -> Equation:
        sides = [self._atom()]
        while len(sides) == 1 or self._next.kind == "=":
            self._expect("=")
            sides.append(self._atom())
        return tuple(sides)

    def _cases(self) -> tuple[Case, ...]:
        cases = [self._case()]
        while semicolon := self._take(";"):
            if cases[-1].condition is None:
                problem = "the case before this has no 'if', so no other is reached"
                raise RuleError(problem, semicolon.offset)
            cases.append(self._case())
        return tuple(cases)

    def _case(self) -> Case:
        condition = None
        if self._next.word == "if" and self._tokens[-2].kind == "name":
            self._take("name")
            condition = self._condition()
            self._expect(":")
        constraints: list[Constraint] = []
        while self._next.kind != "->":
            if constraints:
                self._expect(",", "',' or '->'")
            subjects = self._several(self._subject)
            self._expect(":", "':' and a shape")
            shape = self._atom()
            constraints += [Constraint(subject, shape) for subject in subjects]
        arrow = self._expect("->").offset
        outputs = self._several(self._atom, ";", "|", "end")
        return Case(condition, tuple(constraints), outputs, arrow)

    def _condition(self) -> Condition:
        if self._next.word == "not" and self._tokens[-2].kind == "name":
            self._take("name")
            return Condition(self._name("name"), "not", None)
        attr, sign = self._name("name"), self._take("==", "!=", ">")
        return Condition(attr, sign.word if sign else "", sign and self._atom())

    def _name(self, form: Form, what: str = "a name") -> Term:
        token = self._expect("name", what)
        return Term(form, token.offset, token.word)

    def _subject(self) -> Term:
        if self._take("$"):
            return self._name("$")
        if self._take("@"):
            return self._name("@")
        return self._name("name", "an input's name or '->'")

    def _item(self) -> Term:
        if dots := self._take("..."):
            return Term("run", dots.offset, parts=(Term("?", dots.offset),))
        if star := self._take("*"):
            if self._take("#"):
                return self._name("broadcast")
            return Term("run", star.offset, parts=(self._atom(),))
        return self._sum()

    def _sum(self) -> Term:
        return self._chain(lambda: self._chain(self._atom, "*", "/", "//"), "+", "-")

    def _chain(self, operand: Callable[[], Term], *signs: str) -> Term:
        depth, term = self._depth, operand()
        while sign := self._take(*signs):
            self._descend()
            term = Term("operator", sign.offset, sign.word, (term, operand()))
        self._depth = depth
        return term

    def _descend(self) -> None:
        self._depth += 1
        if self._depth > _MOST_DEPTH:
            problem = f"a rule may nest {_MOST_DEPTH} deep at most"
            raise RuleError(problem, self._next.offset)

    def _enclosed(self, item: Callable[[], Term], end: str) -> tuple[Term, ...]:
        self._descend()
        items = self._several(item, end)
        self._expect(end, f"',' or '{end}'")
        self._depth -= 1
        return items

    def _atom(self) -> Term:
        kind, word, offset = self._next
        if kind in ("$", "@"):
            return self._subject()
        if not self._take("name", "number", "text", "?", "-", "[", "("):
            raise self._unexpected("a shape or a size")
        if kind == "name" and self._take("("):
            return Term("call", offset, word, self._enclosed(self._sum, ")"))
        if kind == "[":
            return Term("list", offset, parts=self._enclosed(self._item, "]"))
        if kind == "(":
            parts = self._enclosed(self._sum, ")")
            if len(parts) != 1:
                raise RuleError("write a shape in square brackets", offset)
            return parts[0]
        if kind == "-":
            return Term("number", offset, "-" + self._expect("number", "a number").word)
        forms: dict[str, Form] = {"name": "name", "number": "number", "text": "text"}
        return Term(forms.get(kind, "?"), offset, word)

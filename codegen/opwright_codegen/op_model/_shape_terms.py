"""Rewrites the terms of a shape rule to the plainest that give the same shapes."""

from collections.abc import Mapping
from functools import cache

from opwright._inference import FUNCTIONS, Term, parse
from opwright_codegen.op_model._shape_functions import WORDINGS, Like

UNKNOWN = Term("?", 0)


def call(function: str, *arguments: Term) -> Term:
    return Term("call", 0, function, arguments)


def is_call(term: Term, function: str) -> bool:
    return term.form == "call" and term.word == function


def is_same(a: Term, b: Term) -> bool:
    """Whether two terms without parts are equal, wherever they stand."""
    return a.form == b.form and a.word == b.word


@cache
def parameters(function: str) -> Mapping[str, Term]:
    """Each parameter's default; `UNKNOWN` unless that is a number or a truth value."""
    names = [name for name in FUNCTIONS[function].__annotations__ if name != "return"]
    terms = dict.fromkeys(names, UNKNOWN)
    defaults = FUNCTIONS[function].__defaults__ or ()
    for name, value in zip(reversed(names), reversed(defaults), strict=False):
        if isinstance(value, int):
            is_flag = isinstance(value, bool)
            terms[name] = Term("name" if is_flag else "number", 0, str(value).lower())
    return terms


def arguments(term: Term) -> Mapping[str, Term]:
    """A call's argument for each parameter."""
    defaults = parameters(term.word)
    return {**defaults, **dict(zip(defaults, term.parts, strict=False))}


def plain(term: Term, meanings: Mapping[str, Term]) -> Term:
    """The term with `meanings` for its names, and without calls that are `Like` others."""
    form, offset, word, parts = term
    if not parts:
        return meanings.get(word, term) if form == "name" else term
    parts = tuple([plain(part, meanings) for part in parts])
    if form == "list" and len(parts) == 1 and parts[0].form == "run":
        return parts[0].parts[0]
    term = Term(form, offset, word, parts)
    if form != "call":
        return term
    if isinstance(wording := WORDINGS[word], Like):
        return plain(parse(f"-> {wording.term}")[0].outputs[0], arguments(term))
    if word == "broadcast":
        shapes = [part for part in parts if part.form != "list" or part.parts]
        return shapes[0] if len(shapes) == 1 else term
    return term

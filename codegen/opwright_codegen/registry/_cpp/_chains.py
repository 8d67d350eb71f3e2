"""Finds each REGISTER_OP of a C++ file, with the chain of calls that follows it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from opwright_codegen.registry._cpp._context import END, Condition, Cursor
from opwright_codegen.registry._cpp._files import DUMP, OTHER_WAYS, REGISTER_MACROS
from opwright_codegen.registry._cpp._lexer import Token
from opwright_codegen.registry._faults import quoted

_REGISTERING = REGISTER_MACROS | OTHER_WAYS
# After a macro's arguments, these show that the macro stands for REGISTER_OP.
_TELLING_METHODS = frozenset(["Input", "Output", "Attr", "Doc", "SetShapeFn"])


class Refusal(NamedTuple):
    offset: int
    message: str
    fix: str = DUMP


class Call(NamedTuple):
    """A call of the macro or of a method, with the tokens between its parentheses."""

    name: Token
    arguments: list[Token]


@dataclass
class Chain:
    """One definition, whose first call is the macro's."""

    start: Token
    condition: Condition | None  # The innermost around it.
    calls: list[Call] = field(default_factory=list)
    refusals: list[Refusal] = field(default_factory=list)


def chains_of(text: str) -> Iterator[Chain | Refusal]:
    """Each definition, and a refusal for all else that may register or hide an op."""
    cursor = Cursor(text)
    macro: Token | None = None  # The last one that was called outside all brackets.
    while (token := cursor.token).text != END:
        if token.text in REGISTER_MACROS:
            yield _read_chain(cursor)
            continue
        if token.text in OTHER_WAYS:
            yield Refusal(token.offset, f"{token.text} defines an op in code")
        elif token.text == "#define":
            yield from _refuse_macro(cursor.operands)
        elif cursor.depth == 0 and token.kind == "name":
            is_method = cursor.previous.text == "."
            if macro and is_method and token.text in _TELLING_METHODS:
                message = f"the macro {quoted(macro.text)} defines an op"
                yield Refusal(macro.offset, message)
                macro = None
            elif not is_method:
                macro = token if token.text.isupper() else None
        cursor.advance()
    if cursor.unclosed:
        noun = "comment" if cursor.unclosed.text == "/*" else "raw string"
        yield Refusal(cursor.unclosed.offset, f"the {noun} is never closed", "close it")
    elif cursor.condition:
        directive = cursor.condition.directive
        yield Refusal(directive.offset, f"{directive.text} has no #endif", "add one")


def _refuse_macro(definition: list[Token]) -> Iterator[Refusal]:
    for token in definition:
        if token.text in _REGISTERING:
            name = quoted(definition[0].text)
            yield Refusal(token.offset, f"the macro {name} defines an op")


def _read_chain(cursor: Cursor) -> Chain:
    """Reads to the `;`, or up to the first token that does not belong to a chain."""
    chain = Chain(cursor.token, cursor.condition)
    # A macro before it may bring its own semicolon.
    is_statement = cursor.previous.kind == "name" or cursor.previous.text in ";{})"
    if cursor.depth:
        message = "it is defined inside a function, a class or a macro's arguments"
        chain.refusals.append(Refusal(chain.start.offset, message))
    elif not is_statement:
        message = "its builder is part of an expression, so other code may add to it"
        chain.refusals.append(Refusal(chain.start.offset, message))
    while cursor.token.kind == "name":
        if chain.calls and cursor.token.text in _REGISTERING:
            break
        name = cursor.advance()
        if name.text in cursor.macros or cursor.token.text != "(":
            problem = "a macro" if name.text in cursor.macros else "not called"
            message = f"{quoted(name.text)} is {problem}"
            chain.refusals.append(Refusal(name.offset, message))
            return chain
        arguments = _read_arguments(cursor)
        if isinstance(arguments, Refusal):
            chain.refusals.append(arguments)
            return chain
        chain.calls.append(Call(name, arguments))
        if cursor.token.text == ";":
            return chain
        if cursor.token.text != ".":
            break
        cursor.advance()
    chain.refusals.append(_interruption(cursor))
    return chain


def _read_arguments(cursor: Cursor) -> list[Token] | Refusal:
    """Reads from `(` past its `)`, which must lie under the same `#if`."""
    depth, condition = cursor.depth, cursor.condition
    opening = cursor.advance()
    tokens: list[Token] = []
    while (token := cursor.token).text != END and token.text not in _REGISTERING:
        if token.text == "#define" and any(_refuse_macro(cursor.operands)):
            return _interruption(cursor)
        is_last = token.text == ")" and cursor.depth == depth + 1
        is_same_condition = cursor.condition is condition
        cursor.advance()
        if is_last:
            message = "an #if decides where this call ends"
            return tokens if is_same_condition else Refusal(opening.offset, message)
        tokens.append(token)
    fix = "close it, and every string and bracket inside it"
    return Refusal(opening.offset, "this parenthesis is never closed", fix)


def _interruption(cursor: Cursor) -> Refusal:
    token = cursor.token
    if cursor.is_directive:
        return Refusal(
            token.offset, f"{quoted(token.text)} stands inside its definition"
        )
    if token.text in (END, "}") or token.text in _REGISTERING:
        return Refusal(cursor.previous.offset, "its definition does not end", "add a ;")
    return Refusal(token.offset, f"its definition goes on with {quoted(token.text)}")

"""Walks the tokens of a C++ file, and tracks the brackets and `#if`s around them."""

import re
from dataclasses import dataclass
from itertools import takewhile

from opwright_codegen.registry._cpp._lexer import Token, tokens_of

END = ""

_OPENS_CONDITION = frozenset(["#if", "#ifdef", "#ifndef"])
_CONTINUES_CONDITION = frozenset(["#else", "#elif", "#elifdef", "#elifndef"])
_OPENERS, _CLOSERS = frozenset("([{"), frozenset(")]}")
_UNDEFINED = re.compile(r"#ifndef (\S+)|#if ! defined (?:(\S+)|\( (\S+) \))")


@dataclass
class Condition:
    """An `#if`, up to its `#endif`."""

    directive: Token
    depth: int  # Of brackets, at the start of each branch.
    is_guard: bool = False  # Final only at the end of the file.


class Cursor:
    """A position in a C++ file. A whole directive is one token, such as `#define`.

    Attributes:
        token: The current token, whose text is `END` after the last.
        previous: The last token before it that is no directive.
        operands: The tokens on the rest of its line, if it is a directive.
        depth: The number of brackets open before it, other than those of namespaces.
        macros: The names that the file has defined so far.
        unclosed: The start of a comment or raw string that runs to the end of the file.
    """

    def __init__(self, text: str) -> None:
        self.token = self.previous = Token("other", ";", 0)
        self.operands: list[Token] = []
        self.depth = 0
        self._conditions: list[Condition] = []
        self.macros: set[str] = set()
        self.unclosed: Token | None = None
        self._tokens = tokens_of(text)
        self._end = Token("other", END, len(text))
        self._is_line_start = True
        self._names_namespace = False
        self._is_file_start = True
        self._guard: Condition | None = None
        self._guard_macro = ""  # What the next directive must define, to make a guard.
        self.advance()

    @property
    def condition(self) -> Condition | None:
        """The innermost `#if` that is open."""
        return self._conditions[-1] if self._conditions else None

    @property
    def is_directive(self) -> bool:
        return self.token.text[:1] == "#" and len(self.token.text) > 1

    def advance(self) -> Token:
        """Moves to the next token, and returns the one that it leaves."""
        left = self.token
        if not self.is_directive:
            self._count_brackets(left)
            self.previous = left
        self.token = self._next_token()
        if self.token.text == "#define":
            self.macros.update(each.text for each in self.operands[:1])
        if self.token.text not in (END, "#pragma", "#include"):
            self._track_guard()
            self._track_conditions()
        return left

    def _next_token(self) -> Token:
        for token in self._tokens:
            if token.kind == "newline":
                self._is_line_start = True
            elif token.kind == "unclosed":
                self.unclosed = token
            elif token.text == "#" and self._is_line_start:
                line = [*takewhile(lambda each: each.kind != "newline", self._tokens)]
                if line and line[-1].kind == "unclosed":
                    self.unclosed = line.pop()
                if line:
                    self.operands = line[1:]
                    return Token("other", f"#{line[0].text}", token.offset)
            else:
                self._is_line_start = False
                return token
        return self._end

    def _count_brackets(self, token: Token) -> None:
        is_linkage = self.previous.kind == "string"  # extern "C" {
        if token.text in _CLOSERS:
            self.depth = max(self.depth - 1, 0)
        elif token.text in _OPENERS and (
            self.depth or token.text != "{" or not (self._names_namespace or is_linkage)
        ):
            self.depth += 1
        if token.text in ("namespace", ";", "{"):
            self._names_namespace = token.text == "namespace"

    def _track_guard(self) -> None:
        """A guard is `#ifndef X` and `#define X` around all else, with no `#else`."""
        if self._guard is None:
            return
        text = self.token.text
        if self._guard_macro:
            defined = [each.text for each in self.operands[:1]]
            self._guard.is_guard = text == "#define" and defined == [self._guard_macro]
            self._guard_macro = ""
        elif not self._conditions or (
            text in _CONTINUES_CONDITION and len(self._conditions) == 1
        ):
            self._guard.is_guard = False

    def _track_conditions(self) -> None:
        text = self.token.text
        if text in _OPENS_CONDITION:
            self._conditions.append(Condition(self.token, self.depth))
            line = " ".join([text, *(each.text for each in self.operands)])
            if self._is_file_start and (match := _UNDEFINED.fullmatch(line)):
                self._guard = self._conditions[0]
                self._guard_macro = match[1] or match[2] or match[3]
        elif self._conditions and text in _CONTINUES_CONDITION:
            self.depth = self._conditions[-1].depth
        elif self._conditions and text == "#endif":
            self._conditions.pop()
        self._is_file_start = False

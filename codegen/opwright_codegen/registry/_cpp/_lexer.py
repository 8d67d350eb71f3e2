"""The tokens of C++, and the values of its literals."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Iterator
from typing import Literal, NamedTuple

from pygments.lexer import include
from pygments.lexers.c_cpp import CppLexer
from pygments.token import Comment, Error, Name, Number, Punctuation, String, Whitespace

from opwright_codegen.registry._faults import quoted
from opwright_codegen.registry._literals import LiteralError

Kind = Literal["name", "number", "string", "newline", "unclosed", "other"]

_SPLICE = re.compile(r"\\[ \t]*+\n")
_RAW_PREFIX = re.compile(r"(?:u8|[LuU])?R")
_STRING = re.compile(
    r'(?:u8)?(?:R"([^(]*)\((?P<raw>.*)\)\1|"(?P<plain>.*))"', re.DOTALL
)
_ESCAPE = re.compile(
    rb"\\(?:([0-7]{1,3})|x([0-9a-fA-F]+)|(u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})|([^xuUNo]))?"
)
_ESCAPED = dict(zip(b"abeEfnrtv", b"\a\b\x1b\x1b\f\n\r\t\v", strict=True))


class Token(NamedTuple):
    kind: Kind
    text: str
    offset: int  # In the file's text, with its line splices.


class _Lexer(CppLexer):
    """Pygments' rules for C++ strings, characters and operators, in one flat state.

    Its own states guess at declarations, leave a directive unlexed, and read `#if 0` as a
    comment. Here `#` is a token like any other, and the commonest tokens come first, by
    rules that never backtrack.
    """

    tokens = {  # noqa: RUF012
        "root": [
            (r"\n|[^\S\n]+", Whitespace),
            (r"[][(){}.,;#]", Punctuation),
            (r"""(?!\d)[\w$]++(?!["'])""", Name),
            (r"-?\d(?:'?\w|\.)*+", Number),
            (r"//.*|/\*[\s\S]*?\*/", Comment),
            (r"/\*[\s\S]*", Error.Unclosed),
            include("statements"),
            # Several characters, or an apostrophe in the prose of an `#error`.
            (r"'(?:[^'\\\n]|\\.)*+'?", String.Char),
        ],
        "keywords": [],
        "types": [],
    }


def tokens_of(text: str) -> Iterator[Token]:
    """The tokens, without comments and spaces. The last may be `unclosed`."""
    splices = _Splices(text)
    code = splices.joined_text
    pieces = _Lexer().get_tokens_unprocessed(code)  # type: ignore[no-untyped-call]
    for start, kind, piece in pieces:
        offset = splices.original_offset(start)
        if kind is Whitespace or kind is Comment:
            if piece == "\n":
                yield Token("newline", piece, offset)
        elif kind is Punctuation:
            yield Token("other", piece, offset)
        elif kind is Error.Unclosed or (
            # Stopping here keeps each such prefix from searching the rest of the file.
            kind is Name
            and _RAW_PREFIX.fullmatch(piece)
            and code.startswith('"', start + len(piece))
        ):
            yield Token("unclosed", piece[:2], offset)
            return
        elif kind is String or (
            kind is String.Affix and code[start + len(piece)] == '"'
        ):
            is_raw = piece.endswith("R")
            if kind is String.Affix:
                next(pieces)
            end, last = _string_end(pieces, is_raw=is_raw)
            if last == "\n":
                yield Token("other", code[start:end], offset)
                yield Token("newline", last, splices.original_offset(end))
            elif is_raw:  # A raw string keeps its line splices.
                raw = text[offset : splices.original_offset(end) + 1]
                yield Token("string", raw, offset)
            else:
                yield Token("string", code[start : end + 1], offset)
        elif kind in String:  # A part of a character literal, which may be a bracket.
            yield Token("other", "'", offset)
        elif kind in Name:
            yield Token("name", piece, offset)
        else:
            yield Token("number" if kind in Number else "other", piece, offset)


def _string_end(
    pieces: Iterator[tuple[int, object, str]], *, is_raw: bool
) -> tuple[int, str]:
    """Skips the pieces of a string. Returns its closing quote, or else its line's end."""
    if is_raw:
        next(x for _, kind, x in pieces if kind is String.Delimiter and x[0] == ")")
    return next((start, x) for start, _, x in pieces if x in ('"', "\n"))


def string_value(literals: list[Token]) -> str:
    """The text that a function gets from adjacent string literals.

    Raises:
        LiteralError: If they are wide, or do not make UTF-8.
    """
    pieces = []
    for literal in literals:
        match = _STRING.fullmatch(literal.text)
        if not match:
            raise LiteralError(
                f"{quoted(literal.text)} is not a string of char",
                'write it as "..." or R"(...)"',
            )
        if match["raw"] is None:
            pieces.append(_ESCAPE.sub(_unescape, match["plain"].encode()))
        else:
            pieces.append(match["raw"].encode())
    try:
        # The function gets a pointer, so the text ends at its first NUL.
        return b"".join(pieces).partition(b"\0")[0].decode()
    except UnicodeDecodeError:
        raise LiteralError(
            "the escapes in this string are not UTF-8",
            "write the characters themselves",
        ) from None


def _unescape(match: re.Match[bytes]) -> bytes:
    octal, hexadecimal, code_point, other = match.groups()
    if other:  # Compilers drop the backslash of an unknown escape, such as `\(`.
        return bytes([_ESCAPED.get(other[0], other[0])])
    try:
        if code_point:
            return chr(int(code_point[1:], 16)).encode()
        return bytes([int(octal, 8) if octal else int(hexadecimal or b"", 16)])
    except (ValueError, OverflowError):
        escape = match.string[match.start() : match.end() + 1].decode(errors="replace")
        raise LiteralError(
            f"the escape at {quoted(escape)} cannot be read",
            "write the character itself, or a backslash as \\\\",
        ) from None


class _Splices:
    """Joins each line that ends in a backslash to the next, as a compiler does first."""

    def __init__(self, text: str) -> None:
        # A backslash that the joining leaves at the end of a line joins nothing.
        self.joined_text = _SPLICE.sub("", text).replace("\\\n", " \n") + "\n"
        self._starts, self._removed = array("q", [0]), array("q", [0])
        for match in _SPLICE.finditer(text):
            self._starts.append(match.start() - self._removed[-1])
            self._removed.append(self._removed[-1] + len(match[0]))

    def original_offset(self, offset: int) -> int:
        return offset + self._removed[bisect_right(self._starts, offset) - 1]

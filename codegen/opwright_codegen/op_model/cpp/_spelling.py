"""The only ways for a registry's text into C++: a literal, a comment or an identifier."""

import re
from collections.abc import Iterable

from opwright_codegen.op_model._names import free_name

_ESCAPES = {b'"': b'\\"', b"\\": b"\\\\", b"\n": b"\\n", b"?": b"\\?"}
# A second question mark could start a trigraph.
_UNSAFE = re.compile(rb'["\\]|[^ -~]|(?<=\?)\?')
_KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t
    char16_t char32_t class co_await co_return co_yield compl concept const const_cast
    consteval constexpr constinit continue decltype default delete do double dynamic_cast
    else enum explicit export extern false float for friend goto if inline int long
    mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected
    public register reinterpret_cast requires return short signed sizeof static
    static_assert static_cast struct switch template this thread_local throw true try
    typedef typeid typename typeof union unsigned using virtual void volatile wchar_t
    while xor xor_eq
"""
_LIBRARY_NAMES = "absl std tf int64_t errno i386 linux math_errhandling unix"
_RESERVED = frozenset([*_KEYWORDS.split(), *_LIBRARY_NAMES.split()])
# The C library has macros for the fields of its structs, such as `st_mtime`.
_MACRO_PREFIXES = ("sa_", "sched_", "si_", "sigev_", "st_")


def literal(text: str) -> str:
    """C++ string literals in ASCII for the text, one for each of its lines.

    A NUL would end the string, so it becomes the two characters that spell it.
    """
    lines = re.findall(rb"[^\n]*\n|[^\n]+", text.replace("\0", "\\0").encode()) or [b""]
    return "\n".join(f'"{_UNSAFE.sub(_escape, line).decode()}"' for line in lines)


def _escape(match: re.Match[bytes]) -> bytes:
    return _ESCAPES.get(match[0]) or b"\\%03o" % match[0][0]


def comment(text: str) -> str:
    """Printable text as `//` lines. A line that starts with `#` or `//` loses that mark."""
    comments = []
    for line in text.strip().splitlines():
        line = ("// " + re.sub(r"^(#|//) ?", "", line)).rstrip()
        # A backslash at the end, even as a trigraph, would take in the next line.
        comments.append(f"{line} //" if line.endswith(("\\", "??/")) else line)
    return "\n".join(comments)


class Identifiers:
    """Gives out the identifiers of one C++ scope, each of them once.

    Args:
        ours: The names that the template itself uses in that scope.
    """

    def __init__(self, ours: Iterable[str]) -> None:
        self._taken = {*_RESERVED, *ours}

    def variable(self, name: str) -> str:
        """The name in lower case, since a name in capitals may be a macro."""
        name = name.lower()
        if name.startswith("_"):
            return self._take(f"v{name}")
        return self._take(f"{name}_" if name.startswith(_MACRO_PREFIXES) else name)

    def type_parameter(self, name: str) -> str:
        """`T` and then lower case, as in TensorFlow's `Tidx`."""
        return self._take(f"T{name.removeprefix('T').lower()}")

    def _take(self, wanted: str) -> str:
        name = free_name(wanted, self._taken)
        self._taken.add(name)
        return name


def position(lengths: Iterable[str]) -> str:
    """The index of a tensor, given the length of each arg before it: "1" or an expression."""
    lengths = list(lengths)
    singles, lists = lengths.count("1"), [each for each in lengths if each != "1"]
    return " + ".join(lists if lists and not singles else [str(singles), *lists])

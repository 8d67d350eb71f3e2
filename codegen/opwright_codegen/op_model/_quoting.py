"""The one place where users' text becomes Python source, always as a literal."""

import math
import re
from collections.abc import Mapping

from opwright._schema import UnknownRank, is_dtype

_UNUSUAL = re.compile(r"[^\n -\[\]-~]")  # A backslash, or no printable ASCII.
# A quote that would close the string, or touch the three that open it.
_STRAY_QUOTE = re.compile(r'"(?="")|\A"')


def python_literal(value: object) -> str:
    """Source for text, a number, a dtype, a shape, or a list of those."""
    if isinstance(value, str | bytes):
        text = repr(value)
        prefix, _, rest = text.partition("'")
        # Double quotes where they cost nothing, as black would choose.
        return text if '"' in text or "\\'" in text else f'{prefix}"{rest[:-1]}"'
    if isinstance(value, float) and not math.isfinite(value):
        return f'float("{value}")'
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(python_literal, value))}]"
    if value is None or isinstance(value, int | float | UnknownRank) or is_dtype(value):
        return repr(value)
    raise TypeError(f"{type(value).__name__} has no literal")


def block_literal(text: str, indent: int) -> str:
    """A triple-quoted string, for a statement at `indent`, as for a docstring.

    Lines after the first are indented; nothing else about the text changes.
    """
    escaped = _UNUSUAL.sub(_escape, text)
    is_one_line = "\n" not in escaped
    if is_one_line and escaped.endswith('"'):
        escaped = _STRAY_QUOTE.sub(r'\\"', escaped[:-1]) + '\\"'
    elif '"""' in escaped or escaped.startswith('"'):
        escaped = _STRAY_QUOTE.sub(r'\\"', escaped)
    if is_one_line:
        return f'"""{escaped}"""'
    margin = " " * indent
    first, *rest = escaped.split("\n")
    lines = [first, *(margin + line if line else "" for line in rest)]
    return '"""' + "\n".join(lines) + f'\n{margin}"""'


def _escape(match: re.Match[str]) -> str:
    character = match[0]
    is_plain = character != "\\" and character.isprintable()
    return character if is_plain else repr(character)[1:-1]


def literal_pairs(values: Mapping[str, object]) -> dict[str, str]:
    """Source for each key and value."""
    return {python_literal(key): python_literal(x) for key, x in values.items()}

"""Gives generated modules black's format, showing black only what it might change.

The templates write black's blank lines and brackets. So black changes a statement only
if it can split a line that is too long, or if a string, a number or a docstring has an
unusual form. Each of those shows in the statement's own text, which black formats alone.
"""

import re
from functools import cache
from importlib.metadata import version

from opwright_codegen.emit._layout import STEP, WIDTH

# Black's style holds for a year, which is its major version. The templates write this one.
_TEMPLATES_STYLE = "26"

# A template's statement is a docstring, or the lines from an opening bracket to the closing
# one at the same margin, or one line. The head of a block counts as a statement.
_STATEMENT = re.compile(
    r"""^(?P<margin>\ *+)(?:
        (?P<docstring>"{3}(?:[^"\\]++|\\.|"(?!""))*+"{3})
        | [^\#\n].*+(?<=[(\[{])\n(?:.*+\n)*?(?P=margin)[)\]}].*+
        | [^\#\n].*+
    )\n""",
    re.MULTILINE | re.VERBOSE,
)
# An item on a line of its own that is one string or name, perhaps after its keyword or key.
_UNSPLITTABLE = re.compile(r' +(?:\w+=|"[^"]*": )?(?:"[^"]*"|\w+),')
# Black chooses quotes, lowers the case of escapes, and writes 1e+20 as 1e20.
_UNUSUAL_IN_CODE = ("'", "\\", "e+")


def format_module(text: str, *, is_from_template: bool) -> str:
    """The module as black formats it. One that is from no template is ours, and formatted."""
    if not _writes_installed_style():
        return format_with_black(text)
    return _STATEMENT.sub(_format_statement, text) if is_from_template else text


def format_with_black(code: str) -> str:
    """Formats a module, or one statement with its indent, which may be a block's head."""
    import black  # Slow to import, and many runs have no use for it.

    depth = (len(code) - len(code.lstrip(" "))) // len(STEP)
    margin, last = STEP * depth, code.rstrip().rpartition("\n")[2]
    before = "".join(f"{STEP * level}class _:\n" for level in range(depth))
    after = ""
    if code.startswith(f"{margin}@"):
        after = f"{margin}def _(): ...\n"
    elif last.endswith(":") and not last.startswith("#"):
        after = f"{margin}{STEP}pass\n"
    mode = black.Mode(target_versions={black.mode.TargetVersion.PY311})
    formatted = black.format_str(before + code + after, mode=mode)
    return formatted.removeprefix(before).removesuffix(after)


@cache
def _writes_installed_style() -> bool:
    return version("black").partition(".")[0] == _TEMPLATES_STYLE


def _format_statement(match: re.Match[str]) -> str:
    statement, docstring = match[0], match["docstring"]
    is_settled = statement.isascii() and (
        _is_settled_docstring(docstring, match["margin"])
        if docstring
        else _is_settled_code(statement)
    )
    return statement if is_settled else format_with_black(statement)


def _is_settled_code(statement: str) -> bool:
    for mark in _UNUSUAL_IN_CODE:
        if mark in statement:
            return False
    return len(statement) <= WIDTH or all(
        len(line) <= WIDTH or _UNSPLITTABLE.fullmatch(line)
        for line in statement.split("\n")
    )


def _is_settled_docstring(docstring: str, margin: str) -> bool:
    """Black strips a docstring's edges, and moves its lines so that some touch the margin."""
    text = docstring[3:-3].removesuffix(f"\n{margin}")
    if not text or text != text.strip() or " \n" in text or "\\" in text:
        return False
    if "\n" not in text:
        return "\n" not in docstring and len(margin + docstring) <= WIDTH
    return re.search(f"\n{margin}[^ \n]", text) is not None

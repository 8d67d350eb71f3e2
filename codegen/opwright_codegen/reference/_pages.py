"""The op reference of the manual: an index, and a page for each group.

The pages are Markdown, but a registry's prose is only ever in them as escaped HTML on
a single line, where Markdown leaves it alone, or inside a fence that it cannot end.
"""

import html
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence

from opwright_codegen._settings import TENSORFLOW_TARGET
from opwright_codegen.reference._listing import Listing

_SECTION = re.compile(r"^(Args|Returns|Example):\n(?=    )", re.MULTILINE)
_ITEM_START = re.compile(r"\n(?=\S)")
_ITEM = re.compile(r"(\*?\w+): (.*)", re.DOTALL)
_FENCED = re.compile(r"^```\w*\n(.*?)\n```$", re.MULTILINE | re.DOTALL)
_LAID_OUT = re.compile(r"^(?:\s|>>> |[-*] )", re.MULTILINE)
_BACKTICKED = re.compile(r"(?<!`)`([^`\n]+)`(?!`)")
_OF_FUNCTIONS = """\
Each op is listed under its function, which takes and gives `tf.Tensor`. The argument lists
give the exact dtypes."""
_OF_METHODS = """\
Each op is listed under its method on `Ops`. One that has no such method is listed under
its class, and is built with `create`. Inputs that share a TypeVar, such as `T`, take one
dtype; a Python number or list takes that of the operands beside it."""


def reference_pages(
    listings: Sequence[Listing], target: str | None = None
) -> dict[str, tuple[str, str]]:
    """By file name, each page's title and its Markdown. The index is first."""
    groups: dict[str, list[Listing]] = {}
    for listing in listings:
        groups.setdefault(listing.group, []).append(listing)
    rows, pages = [], {}
    for group, members in sorted(groups.items()):
        # The prefix keeps a group that is named `index` off the index.
        file = f"ops.{group}.md"
        rows.append(f"| [`{group}`]({file}) | {len(members)} |")
        members.sort(key=lambda listing: (listing.is_hidden, listing.name))
        sections = [f"# `{group}`", *map(_op_section, members)]
        pages[file] = (group, "\n\n".join(sections))
    introduction = _OF_FUNCTIONS if target == TENSORFLOW_TARGET else _OF_METHODS
    index = ["# Op reference", "", introduction, "", "| Group | Ops |", "|---|---|"]
    return {"index.md": ("All groups", "\n".join(index + rows)), **pages}


def _op_section(listing: Listing) -> str:
    prose, *sections = _SECTION.split(listing.docstring)
    summary, _, description = prose.partition("\n\n")
    lists = {
        "Also named": [f"`{name}`" for name in listing.aliases],
        "In other libraries": [f"`{name}`" for name in listing.library_names],
        "Known as": listing.phrases,
    }
    for label, names in lists.items():
        if names:
            description += f"\n\n{label}: {', '.join(names)}."
    parts = [
        # A Python name holds nothing that could end its backticks.
        f"## `{listing.name}`",
        _block(_paragraphs(summary)),
        _fenced("python", listing.declaration),
        _block(_paragraphs(description)),
    ]
    for title, indented in zip(sections[::2], sections[1::2], strict=True):
        body = textwrap.dedent(indented).strip("\n")
        heading = f"<p><strong>{title}</strong></p>"
        if title == "Example":
            parts += [_block([heading]), _fenced("pycon", body)]
        else:
            parts.append(_block([heading, *_items(body)]))
    return "\n\n".join(parts)


def _block(elements: Iterable[str]) -> str:
    one_line = "\n".join(elements).replace("\n", "&#10;").replace("\t", "&#9;")
    return f"<div>{one_line}</div>"


def _fenced(language: str, code: str) -> str:
    longest = max(map(len, re.findall("`+", code)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{code}\n{fence}"


def _items(body: str) -> Iterator[str]:
    for text in _ITEM_START.split(body):
        if item := _ITEM.fullmatch(text):
            meaning = "\n".join(_paragraphs(item[2].replace("\n    ", "\n")))
            yield f"<dl><dt><code>{item[1]}</code></dt> <dd>{meaning}</dd></dl>"
        else:
            yield from _paragraphs(text)


def _paragraphs(text: str) -> Iterator[str]:
    for index, part in enumerate(_FENCED.split(text)):
        if index % 2:
            yield _code(part)
            continue
        for paragraph in filter(None, (x.strip("\n") for x in part.split("\n\n"))):
            escaped = html.escape(paragraph, quote=False)
            marked = _BACKTICKED.sub(r"<code>\1</code>", escaped)
            keeps_lines = _LAID_OUT.search(paragraph)
            style = ' style="white-space: pre-wrap"' if keeps_lines else ""
            yield f"<p{style}>{marked}</p>"


def _code(text: str) -> str:
    return f"<pre><code>{html.escape(text, quote=False)}</code></pre>"

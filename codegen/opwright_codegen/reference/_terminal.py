"""Ops as plain text."""

import shlex
import textwrap
from collections.abc import Sequence

from opwright_codegen.reference._listing import Listing
from opwright_codegen.reference._recipes import Recipe

_WIDEST_COLUMN = 44
_WIDTH = 80


def describe(listing: Listing, others: Sequence[Listing] = ()) -> str:
    """An op's import line, signature and docstring, and pointers to `others`."""
    parts = [listing.declaration, listing.docstring]
    lists = {
        "Also named": listing.aliases,
        "In other libraries": listing.library_names,
        "Known as": listing.phrases,
    }
    if lines := [_listed(label, names) for label, names in lists.items() if names]:
        parts.append("\n".join(lines))
    if others:
        parts.append(f"See also: {', '.join(map(_label, others))}")
    return "\n\n".join(parts)


def describe_recipe(recipe: Recipe) -> str:
    intro = f"{recipe.title} is no single op. This recipe is from {recipe.place}."
    return f"{intro}\n\n{recipe.text}"


def pointer_to(recipe: Recipe) -> str:
    return (
        f"{recipe.title} is no single op. For a recipe, see {recipe.place} in the "
        f"manual, or run: opwright show {shlex.quote(recipe.title.lower())}"
    )


def overview(listings: Sequence[Listing]) -> str:
    """A line for each op: its names and its summary."""
    labels = [_label(listing) for listing in listings]
    width = min(max(map(len, labels), default=0), _WIDEST_COLUMN)
    lines = []
    for label, listing in zip(labels, listings, strict=True):
        mark = "Deprecated. " if listing.is_deprecated else ""
        lines.append(f"{label:{width}}  {mark}{listing.summary}".rstrip())
    return "\n".join(lines)


def _listed(label: str, names: Sequence[str]) -> str:
    text = f"{label}: {', '.join(names)}"
    return textwrap.fill(text, _WIDTH, subsequent_indent="    ", break_on_hyphens=False)


def _label(listing: Listing) -> str:
    return f"{listing.name} ({listing.graph_name})"

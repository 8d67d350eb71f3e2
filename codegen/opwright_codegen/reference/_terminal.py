"""Ops as plain text."""

from collections.abc import Sequence

from opwright_codegen.reference._listing import Listing

_WIDEST_COLUMN = 44


def describe(listing: Listing, others: Sequence[Listing] = ()) -> str:
    """An op's import line, signature and docstring, and pointers to `others`."""
    parts = [listing.import_line, listing.signature, listing.docstring]
    if listing.aliases:
        parts.append(f"Also named: {', '.join(listing.aliases)}")
    if others:
        parts.append(f"See also: {', '.join(map(_label, others))}")
    return "\n\n".join(parts)


def overview(listings: Sequence[Listing]) -> str:
    """A line for each op: its names and its summary."""
    labels = [_label(listing) for listing in listings]
    width = min(max(map(len, labels), default=0), _WIDEST_COLUMN)
    lines = []
    for label, listing in zip(labels, listings, strict=True):
        mark = "Deprecated. " if listing.is_deprecated else ""
        lines.append(f"{label:{width}}  {mark}{listing.summary}".rstrip())
    return "\n".join(lines)


def _label(listing: Listing) -> str:
    return f"{listing.name} ({listing.graph_name})"

"""Ops for people to read: finding one, and describing it in a terminal or a manual."""

from opwright_codegen.reference._catalog import catalog, listings
from opwright_codegen.reference._finding import find, search
from opwright_codegen.reference._listing import Listing
from opwright_codegen.reference._pages import reference_pages
from opwright_codegen.reference._terminal import describe, overview
from opwright_codegen.reference._writing import write_pages

__all__ = [
    "Listing",
    "catalog",
    "describe",
    "find",
    "listings",
    "overview",
    "reference_pages",
    "search",
    "write_pages",
]

"""Ops for people to read: finding one, and describing it in a terminal or a manual."""

from opwright_codegen.reference._catalog import catalog, listings
from opwright_codegen.reference._finding import find, named
from opwright_codegen.reference._listing import Listing
from opwright_codegen.reference._pages import reference_pages
from opwright_codegen.reference._recipes import recipe_for, recipe_named, recipes
from opwright_codegen.reference._searching import search
from opwright_codegen.reference._terminal import (
    describe,
    describe_recipe,
    overview,
    pointer_to,
)
from opwright_codegen.reference._writing import write_pages

__all__ = [
    "Listing",
    "catalog",
    "describe",
    "describe_recipe",
    "find",
    "listings",
    "named",
    "overview",
    "pointer_to",
    "recipe_for",
    "recipe_named",
    "recipes",
    "reference_pages",
    "search",
    "write_pages",
]

"""What is no single op, from the manual's page of recipes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

from opwright_codegen import _bundled
from opwright_codegen.reference._finding import bare
from opwright_codegen.reference._libraries import omissions
from opwright_codegen.reference._listing import Listing
from opwright_codegen.reference._words import key_words, stems

_SECTION = re.compile(r"^## (.+)\n\n((?s:.*?))(?=^## |\Z)", re.MULTILINE)
_NAMES = re.compile(r"^Known as ((?s:.*?))\.\n\n")
_FENCE = re.compile(r"^```.*\n", re.MULTILINE)


@dataclass(frozen=True)
class Recipe:
    title: str
    names: Sequence[str]
    text: str

    @property
    def place(self) -> str:
        anchor = re.sub(r"[^\w -]", "", self.title.lower()).replace(" ", "-")
        return f"docs/{_bundled.RECIPES.name}#{anchor}"


@cache
def recipes() -> list[Recipe]:
    """A section each. One that has more names than its title opens with "Known as"."""
    found = []
    for title, body in _SECTION.findall(_bundled.RECIPES.read_text(encoding="utf-8")):
        others = _NAMES.match(body)
        names = re.split(r",\s+|\s+and\s+", others[1]) if others else []
        text = _FENCE.sub("", _NAMES.sub("", body)).strip()
        found.append(Recipe(title, [title, *(x.strip("`") for x in names)], text))
    return found


def recipe_named(name: str) -> Recipe | None:
    wanted = bare(name)
    for recipe in recipes():
        if any(omissions(wanted, each) is not None for each in recipe.names):
            return recipe
    return None


def recipe_for(catalog: Sequence[Listing], query: str) -> Recipe | None:
    """The recipe that the words ask for.

    With further words, a recipe's name counts only if no op's name has all its words:
    "gelu activation" asks for one, and "sort key" need not.
    """
    if recipe := recipe_named(query):
        return recipe
    names = [(r, name.rpartition(".")[2]) for r in recipes() for name in r.names]
    asked, *each = _key_stems([query, *(name for _, name in names)])
    matches = [
        (own, recipe)
        for (recipe, _), own in zip(names, each, strict=True)
        if own <= asked
    ]
    if not matches:
        return None
    taken = _key_stems({name for op in catalog for name in op.word_names})
    for own, recipe in sorted(matches, key=lambda match: -len(match[0])):
        if own == asked or not any(own <= name for name in taken):
            return recipe
    return None


def _key_stems(texts: Iterable[str]) -> list[set[str]]:
    return [*map(set, stems([" ".join(key_words(text)) for text in texts]))]

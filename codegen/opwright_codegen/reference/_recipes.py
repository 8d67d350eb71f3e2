"""What is no single op, from the manual's page of recipes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from opwright_codegen import _bundled
from opwright_codegen.reference._finding import bare
from opwright_codegen.reference._listing import Listing
from opwright_codegen.reference._words import key_words, squashed, stems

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
        ends = [each.rpartition(".")[2] for each in recipe.names]
        paths = [each.removeprefix("tf.") for each in recipe.names]
        if squashed(wanted) in map(squashed, (*recipe.names, *paths, *ends)):
            return recipe
    return None


def recipe_for(catalog: Sequence[Listing], query: str) -> Recipe | None:
    """The recipe that the words ask for.

    With further words, a recipe's name counts only if it has a word that no op's name
    has: "gelu activation" asks for one, and "sort key" need not.
    """
    if recipe := recipe_named(query):
        return recipe
    names = [(r, name.rpartition(".")[2]) for r in recipes() for name in r.names]
    of_ops = " ".join({name for op in catalog for name in op.word_names})
    texts = [query, of_ops, *(name for _, name in names)]
    asked, taken, *each = map(set, stems([" ".join(key_words(x)) for x in texts]))
    matches = [
        (len(own), recipe)
        for (recipe, _), own in zip(names, each, strict=True)
        if own == asked or (own <= asked and not own <= taken)
    ]
    return max(matches, key=lambda match: match[0])[1] if matches else None

"""The words of a query, and the other ways to say them."""

import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import NamedTuple

TOKENIZER = "porter unicode61"

_GLOSSARY = Path(__file__).with_name("glossary.txt")
_WORD = re.compile(r"\d+|[^\W\d_]+")
_SEPARATORS = re.compile(r"[\W_]+")
_FILLER = frozenset(
    [
        "a",
        "an",
        "and",
        "are",
        "as",
        "at",
        "between",
        "by",
        "can",
        "do",
        "does",
        "each",
        "for",
        "from",
        "how",
        "i",
        "in",
        "into",
        "is",
        "it",
        "of",
        "on",
        "op",
        "or",
        "tensor",
        "tensors",
        "tf",
        "that",
        "the",
        "to",
        "two",
        "with",
    ]
)
# Where a name comes from says nothing of what the op does.
_FILLER |= {"jax", "jnp", "lax", "np", "numpy", "onnx", "pytorch", "scipy", "torch"}
_MOST_WORDS = 32

_Stems = tuple[str, ...]


class Term(NamedTuple):
    """A word of a query, or a run of its words that the glossary knows.

    Attributes:
        positions: Which of the query's words it stands for.
    """

    text: str
    positions: frozenset[int]
    synonyms: Sequence[str]


def words(text: str) -> list[str]:
    """As `conv2d_transpose` gives `conv`, `2`, `d` and `transpose`."""
    return _WORD.findall(text.casefold())


def key_words(text: str) -> list[str]:
    """Without those that say nothing, unless there are no others."""
    found = words(text)
    return [word for word in found if word not in _FILLER] or found


def squashed(name: str) -> str:
    return _SEPARATORS.sub("", name.casefold())


def terms(query: str) -> Iterator[Term]:
    given = words(query)[:_MOST_WORDS]
    telling = set(key_words(" ".join(given)))
    stemmed = [" ".join(each) for each in stems(given)]
    for start in range(len(given)):
        for end in range(start + 1, len(given) + 1):
            synonyms = _glossary().get(tuple(stemmed[start:end]), ())
            positions = frozenset(n for n in range(start, end) if given[n] in telling)
            # "To" gives a direction: `rgb to hsv` is not `hsv to rgb`.
            length = 2 if given[start] == "to" and given[start + 1 :] else 1
            if positions and (synonyms or end == start + length):
                yield Term(" ".join(given[start:end]), positions, synonyms)


def stems(texts: Sequence[str]) -> list[_Stems]:
    """Each text's words without their endings, as FTS5 has them."""
    found: list[list[str]] = [[] for _ in texts]
    with closing(sqlite3.connect(":memory:")) as index:
        index.executescript(f"""
            CREATE VIRTUAL TABLE texts USING fts5(text, tokenize='{TOKENIZER}');
            CREATE VIRTUAL TABLE stems USING fts5vocab(texts, instance);""")
        rows = enumerate(" ".join(words(text)) for text in texts)
        index.executemany("INSERT INTO texts(rowid, text) VALUES (?, ?)", rows)
        for row, stem in index.execute("SELECT doc, term FROM stems ORDER BY offset"):
            found[row].append(stem)
    return [*map(tuple, found)]


@cache
def _glossary() -> dict[_Stems, list[str]]:
    lines = _GLOSSARY.read_text(encoding="utf-8").splitlines()
    groups = [line.split(", ") for line in lines if line and not line.startswith("#")]
    entries = [(phrase, group) for group in groups for phrase in group]
    synonyms: dict[_Stems, list[str]] = {}
    keys = stems([phrase for phrase, _ in entries])
    for key, (phrase, group) in zip(keys, entries, strict=True):
        synonyms.setdefault(key, []).extend(x for x in group if x != phrase)
    return synonyms

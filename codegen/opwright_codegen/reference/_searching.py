"""Ranks ops by how well their names and docs match some words.

SQLite's FTS5 scores each term with BM25. Each field has a table of its own, since FTS5
takes the length of a whole row, which would count a long description against a name.
"""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing

from opwright_codegen.reference._finding import named
from opwright_codegen.reference._listing import Listing, each_op_once
from opwright_codegen.reference._words import TOKENIZER, Term, key_words, terms, words

_SECTION = re.compile(r"^(?:Args|Returns|Example):$", re.MULTILINE)
_VERSION = re.compile(r"_v\d+$")

_NAME, _SUMMARY, _PROSE, _DOCSTRING = 2.5, 0.7, 0.3, 0.3
_SYNONYM = 0.9
# Of a name's score, what it keeps however many further words it has.
_PARTIAL_NAME = 0.25
_OBSCURE, _NO_CPU_KERNEL, _WELL_KNOWN = 0.6, 0.7, 1.1
# Each further word in a name makes an op a more special case.
_LONGER_NAME = 0.85
# An op that scores under this share of the best has only a stray word in common.
_LEAST_SHARE = 0.05


def search(catalog: Sequence[Listing], query: str) -> list[Listing]:
    """The ops that match the words, best first. One that they name comes before all."""
    scores = _scores(catalog, [*terms(query)])
    least = _LEAST_SHARE * max(scores.values(), default=0)
    best = sorted(scores, key=lambda row: -scores[row])
    ranked = [catalog[row] for row in best if scores[row] >= least]
    # "Image" is a word to rank by, though it ends `tf.summary.image`.
    exact = named(catalog, query, by_last_part=not ranked)
    current = [op for op in exact if not op.is_obscure]
    return each_op_once([*current[:1], *ranked])


def _scores(catalog: Sequence[Listing], wanted: Sequence[Term]) -> dict[int, float]:
    """By index in the catalog."""
    names = [(row, name) for row, op in enumerate(catalog) for name in _names(op)]
    fields = [
        (_SUMMARY, [op.summary for op in catalog]),
        (_PROSE, [_SECTION.split(op.docstring, 1)[0] for op in catalog]),
        (_DOCSTRING, [op.docstring for op in catalog]),
    ]
    scores: defaultdict[int, float] = defaultdict(float)
    found: defaultdict[int, set[int]] = defaultdict(set)
    for index, hits in _hits([name for _, name in names], wanted).items():
        row, name = names[index]
        matched = {word for _, _, phrase in hits for word in phrase.split()}
        share = min(1, len(matched) / len(key_words(name)))
        weight = _NAME * (_PARTIAL_NAME + (1 - _PARTIAL_NAME) * share)
        scores[row] = max(scores[row], weight * sum(score for _, score, _ in hits))
        found[row].update(*(term.positions for term, _, _ in hits))
    for weight, texts in fields:
        for row, hits in _hits(texts, wanted).items():
            scores[row] += weight * sum(score for _, score, _ in hits)
            found[row].update(*(term.positions for term, _, _ in hits))
    return {
        row: score * len(found[row]) * _prior(catalog[row])
        for row, score in scores.items()
    }


def _hits(
    texts: Sequence[str], wanted: Sequence[Term]
) -> dict[int, list[tuple[Term, float, str]]]:
    """For each text, the terms in it, with their scores and the phrases that matched."""
    hits = defaultdict(list)
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute(
            f"CREATE VIRTUAL TABLE texts USING fts5(text, tokenize='{TOKENIZER}')"
        )
        index.executemany(
            "INSERT INTO texts(rowid, text) VALUES (?, ?)", enumerate(texts)
        )
        for term in wanted:
            best: dict[int, tuple[float, str]] = {}
            weights = {**dict.fromkeys(term.synonyms, _SYNONYM), term.text: 1.0}
            for phrase, weight in weights.items():
                rows = index.execute(
                    "SELECT rowid, -rank FROM texts(?)", [f'"{phrase}"']
                )
                for row, score in rows:
                    best[row] = max(best.get(row, (0, "")), (weight * score, phrase))
            for row, (score, phrase) in best.items():
                hits[row].append((term, score * len(term.positions), phrase))
    return hits


def _names(op: Listing) -> Iterable[str]:
    """Each with its words set apart, and without a version."""
    spellings = (_VERSION.sub("", name) for name in op.word_names)
    return filter(None, dict.fromkeys(" ".join(words(each)) for each in spellings))


def _prior(op: Listing) -> float:
    """How likely an op is to be wanted, whatever the words."""
    return (
        (_OBSCURE if op.is_obscure else 1)
        * (_NO_CPU_KERNEL if op.lacks_cpu_kernel else 1)
        * (_WELL_KNOWN if op.aliases or op.library_names else 1)
        * _LONGER_NAME ** op.name.count("_")
    )

"""Finds ops by one of their names, or by words."""

import re
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from opwright_codegen._diagnostics import Diagnostic, InputError
from opwright_codegen.reference._listing import Listing

# What stands around a name that is pasted from code.
_PASTED = re.compile(r"\A(?:ops\.|(?:tf\.)?raw_ops\.)|(?:\.create)?(?:\(\))?\Z")
_WORD = re.compile(r"\d+|[^\W\d_]+")
_SEPARATORS = re.compile(r"[\W_]+")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|(?<!s)s)\Z")
_MOST_NAME_LENGTH = 200
_LEAST_PART_LENGTH = 3
_SUGGESTIONS = 3


def find(catalog: Sequence[Listing], name: str) -> list[Listing]:
    """The op that a name means, then others that it might have meant.

    A graph name comes before one of ours, and both before a name that is right but
    for its group, case or underscores.

    Raises:
        InputError: If there is none, with the nearest names.
    """
    wanted = _PASTED.sub("", name.strip())
    loose = _squashed(wanted)
    matches = [
        listing
        for listing in catalog
        if loose in map(_squashed, (*listing.full_names, *listing.short_names))
    ]
    if not matches:
        raise InputError(
            Diagnostic(f"there is no op {name!r}", fix=_advice(catalog, loose))
        )
    matches.sort(
        key=lambda listing: (
            wanted != listing.graph_name,
            wanted not in listing.full_names,
            _is_obscure(listing),
        )
    )
    return _each_op_once(matches)


def search(catalog: Sequence[Listing], query: str) -> list[Listing]:
    """The ops whose names and summary hold the most of the words, best first."""
    words, loose = _stems(query), _squashed(query)
    ranked = [(_rank(listing, words, loose), listing) for listing in catalog]
    most = max((rank.words_found for rank, _ in ranked), default=0)
    best = [item for item in ranked if item[0].words_found == most > 0]
    best.sort(key=lambda item: item[0], reverse=True)
    return _each_op_once(listing for _, listing in best)


class _Rank(NamedTuple):
    """How well an op matches. Greater is better, and earlier fields count first."""

    words_found: int
    is_named: bool
    is_current: bool
    score: float


def _rank(listing: Listing, words: set[str], loose: str) -> _Rank:
    names = [listing.name, *listing.aliases, *listing.short_names]
    whole_names = {_squashed(name) for name in names}
    name_words = _stems(listing.name_words)
    summary_words = _stems(listing.summary)

    def weight(word: str) -> int:
        in_summary = 2 * (word in summary_words)
        if word in name_words:
            return 4 + in_summary
        if len(word) < _LEAST_PART_LENGTH:
            return in_summary
        if any(_abbreviates(each, word) for each in name_words):
            return 3 + in_summary
        return in_summary or (
            any(word in name for name in whole_names)
            or any(each.startswith(word) for each in summary_words)
        )

    weights = [weight(word) for word in words]
    is_named = loose in whole_names
    # Each further word in a name makes the op a more special case of what was asked for.
    score = sum(weights) - 2 * listing.name.count("_")
    return _Rank(
        len(words) if is_named else sum(map(bool, weights)),
        is_named,
        not _is_obscure(listing),
        score - len(listing.name) / 100,
    )


def _abbreviates(part: str, word: str) -> bool:
    """As `concat` does `concatenate`."""
    return len(part) >= _LEAST_PART_LENGTH and word.startswith(part)


def _advice(catalog: Sequence[Listing], loose: str) -> str:
    spellings: dict[str, list[Listing]] = {}
    for listing in catalog:
        for name in (listing.name, *listing.short_names):
            spellings.setdefault(_squashed(name), []).append(listing)
    near = get_close_matches(loose[:_MOST_NAME_LENGTH], spellings, 10, cutoff=0.7)
    candidates = (x for name in near for x in sorted(spellings[name], key=_is_obscure))
    choices = [
        f"{listing.name} ({listing.graph_name})"
        for listing in _each_op_once(candidates)[:_SUGGESTIONS]
    ]
    if choices:
        return f"did you mean {' or '.join(choices)}?"
    return "`opwright search WORDS` looks through names and summaries"


def _is_obscure(listing: Listing) -> bool:
    return listing.is_hidden or listing.is_deprecated


def _each_op_once(listings: Iterable[Listing]) -> list[Listing]:
    """A project may wrap the same graph op as we do. The first listing stays."""
    first: dict[str, Listing] = {}
    for listing in listings:
        first.setdefault(listing.graph_name, listing)
    return list(first.values())


def _squashed(name: str) -> str:
    return _SEPARATORS.sub("", name.casefold())


def _stems(text: str) -> set[str]:
    """Words without their endings, so that `resizing images` finds `Resizes an image`."""
    return {_ENDING.sub("", word) for word in _WORD.findall(text.casefold())}

"""Our op docs are in our own words."""

import re

import pytest

from tests.support.op_docs import ours, tensorflows, texts, without_examples
from tests.support.paths import needs_reference

# Anyone would write a shorter sentence, such as "The input tensor.", in the same way.
SHORTEST_SENTENCE = 4
LONGEST_SHARED_RUN = 7
# Code between backticks counts as one word: a formula or a shape is a fact.
WORD = re.compile(r"`[^`]*`|\w+")


def phrases(text):
    """Each sentence, and each run of words too long to be shared by chance."""
    for paragraph in without_examples(text).lower().split("\n\n"):
        for sentence in re.split(r"(?<=[.?!])\s+", paragraph):
            if len(found := words(sentence)) >= SHORTEST_SENTENCE:
                yield " ".join(found)
        found = words(paragraph)
        for start in range(len(found) - LONGEST_SHARED_RUN):
            yield " ".join(found[start : start + LONGEST_SHARED_RUN + 1])


def words(text):
    return [word.strip("`") for word in WORD.findall(text)]


def matches(their_texts):
    theirs = {phrase for text in their_texts for phrase in phrases(text)}
    assert len(theirs) > 30_000
    return {
        phrase: name
        for name, entry in ours().items()
        for text in texts(entry.api_def)
        for phrase in phrases(text)
        if phrase in theirs
    }


@pytest.mark.parametrize(
    ("text", "is_match"),
    [
        ("Reads a file. The NAME of the\nfile!", True),
        ("Note: one two three four five six seven `eight`, too.", True),
        ("Note: one two three four five six seven, too.", False),
        (">>> one two three four five six seven eight", False),
    ],
)
def test_what_counts_as_a_match(text, is_match):
    source = "The name of the file. So one two three four five six seven eight go."
    assert bool(set(phrases(text)) & set(phrases(source))) == is_match


def test_nothing_matches_the_docstrings_of_raw_ops():
    import tensorflow as tf

    docstrings = [op.__doc__ or "" for op in vars(tf.raw_ops).values() if callable(op)]
    # An argument's name would otherwise join the first sentence about it.
    items = [re.sub(r"\n +\w+: ", "\n\n", text) for text in docstrings]
    assert matches(items) == {}


@needs_reference
def test_nothing_matches_tensorflows_api_defs():
    entries = tensorflows().values()
    assert matches(text for entry in entries for text in texts(entry.api_def)) == {}

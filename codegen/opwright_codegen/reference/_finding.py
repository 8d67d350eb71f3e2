"""Finds an op by one of its names."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from opwright_codegen._diagnostics import Diagnostic, InputError
from opwright_codegen.reference._libraries import omissions, respelt
from opwright_codegen.reference._listing import Listing, each_op_once
from opwright_codegen.reference._words import squashed

# What stands around a name that is pasted from code.
_PASTED = re.compile(r"\A(?:ops\.|(?:tf\.)?raw_ops\.)|(?:\.create)?(?:\(\))?\Z")
_METHOD = re.compile(r"\.(?:Tensor|ndarray)\.")
_MOST_NAME_LENGTH = 200
_SUGGESTIONS = 3


def find(catalog: Sequence[Listing], name: str) -> list[Listing]:
    """The op that a name means, then others that it might have meant.

    Raises:
        InputError: If there is none, with the nearest names.
    """
    if matches := named(catalog, name):
        return matches
    advice = _advice(catalog, bare(name).removeprefix("tf."))
    raise InputError(Diagnostic(f"there is no op {name!r}", fix=advice))


def bare(name: str) -> str:
    return _PASTED.sub("", respelt(name.strip()))


def named(
    catalog: Sequence[Listing], name: str, *, by_last_part: bool = True
) -> list[Listing]:
    """The ops of a name, if any.

    A graph name comes before one of ours, and both before a name that is right but
    for its group, case or underscores. What an op is known as comes last.

    Args:
        by_last_part: Whether `tril` alone stands for `np.tril`.
    """
    wanted = bare(name)
    if wanted.startswith("tf."):
        return each_op_once(_named_in_tensorflow(catalog, wanted))
    loose = squashed(wanted)
    matches = [
        op
        for op in catalog
        if loose in map(squashed, (*op.full_names, *op.short_names))
    ]
    matches.sort(
        key=lambda op: (
            wanted != op.graph_name,
            wanted not in op.full_names,
            op.is_obscure,
        )
    )
    if by_last_part or "." in wanted:
        matches += _known_as(catalog, wanted)
    else:
        matches += [op for op in catalog if loose in map(squashed, op.phrases)]
    return each_op_once(matches)


def _known_as(catalog: Sequence[Listing], wanted: str) -> list[Listing]:
    """The ops known by a name or, if there are none, by one that it is short for."""
    # A method is often a function too, and only one of the two is listed.
    for spelling in dict.fromkeys([wanted, _METHOD.sub(".", wanted)]):
        found = [
            (count, op)
            for op in catalog
            for name in op.known_as
            if (count := omissions(spelling, name)) is not None
        ]
        if found:
            # Of ops that share a name, the usual one has the most other names.
            found.sort(key=lambda each: (each[0], -len(each[1].known_as)))
            is_whole = "." in spelling and found[0][0] == 0
            return [op for count, op in found if count == 0 or not is_whole]
    return []


def _named_in_tensorflow(catalog: Sequence[Listing], name: str) -> list[Listing]:
    """Here the group counts: `tf.sparse.transpose` is not `Transpose`."""
    path = squashed(name.removeprefix("tf."))
    stated = [op for op in catalog if name in op.known_as]
    alike = [op for op in catalog if path in map(squashed, op.full_names)]
    return stated + sorted(alike, key=lambda op: op.is_obscure)


def _advice(catalog: Sequence[Listing], name: str) -> str:
    from opwright.wrapper import BaseOps  # Only a miss pays for loading the runtime.

    if not name.startswith("_") and hasattr(BaseOps, name.lower()):
        method = name.lower()
        return f"`ops.{method}` is built in: see help(opwright_tf.Ops.{method})"
    spellings: dict[str, list[Listing]] = {}
    for op in sorted(catalog, key=lambda op: op.is_obscure):
        for each in (op.name, *op.short_names):
            spellings.setdefault(squashed(each), []).append(op)
    loose = squashed(name)[:_MOST_NAME_LENGTH]
    near = get_close_matches(loose, spellings, 10, cutoff=0.7)
    candidates = each_op_once(op for each in near for op in spellings[each])
    choices = [f"{op.name} ({op.graph_name})" for op in candidates[:_SUGGESTIONS]]
    if choices:
        return f"did you mean {' or '.join(choices)}?"
    return "`opwright search WORDS` looks through the names and the docs"

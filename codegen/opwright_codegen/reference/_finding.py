"""Finds an op by one of its names."""

import re
from collections.abc import Sequence
from difflib import get_close_matches

from opwright_codegen._diagnostics import Diagnostic, InputError
from opwright_codegen.reference._listing import Listing, each_op_once
from opwright_codegen.reference._words import squashed

# What stands around a name that is pasted from code.
_TENSORFLOW = re.compile(r"\A(?:tf|tensorflow)\.(?:compat\.v[12]\.)?")
_PASTED = re.compile(r"\A(?:ops\.|(?:tf\.)?raw_ops\.)|(?:\.create)?(?:\(\))?\Z")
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
    return _PASTED.sub("", _TENSORFLOW.sub("tf.", name.strip()))


def named(catalog: Sequence[Listing], name: str) -> list[Listing]:
    """The ops of a name, if any.

    A graph name comes before one of ours, and both before a name that is right but
    for its group, case or underscores.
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
    return each_op_once(matches or _named_in_tensorflow(catalog, f"tf.{wanted}"))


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

"""One GraphDef version for a graph whose nodes come from several."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from opwright._schema._errors import ArgumentError, Misfit
from opwright.graph._undo import on_undo

if TYPE_CHECKING:
    from opwright.graph._graph import Graph

# Before this version, a placeholder's `[]` stood for an unknown shape.
SCALAR_PLACEHOLDERS_SINCE = 22


def admit(home: Graph, guest: Graph) -> None:
    """Gives the home a version under which the guest's ops still exist."""
    ours, theirs = home._header.versions, guest._header.versions
    names = {op.type for op in guest.operations}
    names |= {x.op for f in guest._functions.values() for x in f._definition.node_def}
    for name in sorted(names):
        with suppress(Misfit):  # No package has it, so we know of no removal.
            removed = guest._spec(name).op_def.deprecation.version
            if theirs.producer < removed <= ours.producer:
                lower(home, removed - 1, f"the op {name}")
    ours.min_consumer = max(ours.min_consumer, theirs.min_consumer)
    ours.bad_consumers[:] = sorted({*ours.bad_consumers, *theirs.bad_consumers})


def lower(graph: Graph, producer: int, guest: str) -> None:
    """Claims an older version, in which TensorFlow still has some removed ops."""
    versions = graph._header.versions
    if producer < SCALAR_PLACEHOLDERS_SINCE <= versions.producer:
        for op in graph.operations:
            if op.type == "Placeholder" and op._binding.attrs["shape"] == ():
                raise ArgumentError(
                    f"For {guest} the graph must claim the GraphDef version {producer}, "
                    f"in which the scalar placeholder '{op.name}' would lose its shape. "
                    f"Start from `Graph(producer={producer})`."
                )
    on_undo(setattr, versions, "producer", versions.producer)
    versions.producer = min(producer, versions.producer)

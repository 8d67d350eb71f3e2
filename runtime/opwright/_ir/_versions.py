"""One GraphDef version for a graph whose nodes come from several."""

from __future__ import annotations

from typing import TYPE_CHECKING

from opwright._ir._undo import on_undo
from opwright._schema._errors import ArgumentError

if TYPE_CHECKING:
    from opwright._ir._graph import BaseGraph

# Before this version, a placeholder's `[]` stood for an unknown shape.
SCALAR_PLACEHOLDERS_SINCE = 22


def admit(target: BaseGraph, source: BaseGraph) -> None:
    """Lowers the version of `target` until TensorFlow has every op of `source` in it."""
    ours, theirs = target._header.versions, source._header.versions
    bodies = [function._body for function in source._library.functions.values()]
    operations = {op.type: op for each in (source, *bodies) for op in each.operations}
    for name, op in sorted(operations.items()):
        if spec := op._find_spec():
            removed = spec.op_def.deprecation.version
            if theirs.producer < removed <= ours.producer:
                _lower(target, removed - 1, f"the op {name}")
    ours.min_consumer = max(ours.min_consumer, theirs.min_consumer)
    ours.bad_consumers[:] = sorted({*ours.bad_consumers, *theirs.bad_consumers})


def _lower(graph: BaseGraph, producer: int, cause: str) -> None:
    """Claims an older version, in which TensorFlow still has some removed ops."""
    versions = graph._header.versions
    if producer < SCALAR_PLACEHOLDERS_SINCE <= versions.producer:
        for op in graph.operations:
            if op.type == "Placeholder" and op._binding.attrs["shape"] == ():
                raise ArgumentError(
                    f"For {cause} the graph must claim the GraphDef version {producer}, "
                    f"in which the scalar placeholder '{op.name}' would lose its shape. "
                    f"Start from `Graph(producer={producer})`."
                )
    on_undo(setattr, versions, "producer", versions.producer)
    versions.producer = min(producer, versions.producer)

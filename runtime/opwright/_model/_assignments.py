"""Finds what nodes assign to variables and tables, through any depth of calls.

That is the only sure way from a checkpoint's keys to variables: names do not tell.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from opwright._ir._body import FunctionBody
from opwright._ir._calling import flow_of
from opwright._ir._edge import Edge
from opwright._ir._function import Function, functions_called_by
from opwright._ir._op_kinds import ASSIGNMENTS, TABLE_IMPORT
from opwright._ir._operation import Operation
from opwright._ir._walks import unforwarded
from opwright._model._stored import Key
from opwright._schema._dtypes import String
from opwright._schema._errors import Misfit
from opwright._schema._walk import walk

# A key of a checkpoint, a node of the graph by name, a function's input by position, or
# None for anything else.
Provenance: TypeAlias = Key | str | int | None

_ASSIGNING = ASSIGNMENTS | {TABLE_IMPORT}


class Assignment(NamedTuple):
    """An op that takes a variable or a table, and the sources of its other inputs."""

    op: str
    target: Provenance
    values: tuple[Provenance, ...]


class Assignments:
    """Reads a graph that may be damaged. What is unclear is left out.

    Args:
        op_names: The ops to look for, in place of those that assign.
    """

    def __init__(self, op_names: Container[str] = _ASSIGNING) -> None:
        self._op_names = op_names
        self._summaries: dict[Function, list[Assignment]] = {}
        self._positions: dict[Operation, int] = {}
        self._keys: dict[Operation, tuple[Key, ...]] = {}

    def made_by(self, operations: Sequence[Operation]) -> list[Assignment]:
        """The assignments that these nodes make, themselves or in their functions."""
        # Each function is read once, and before its callers. Recursion adds nothing new.
        for function in walk(_callees(operations), lambda f: _callees(_nodes(f))):
            if function not in self._summaries and (nodes := _nodes(function)):
                self._positions |= {op: n for n, op in enumerate(function._body.inputs)}
                self._summaries[function] = [*dict.fromkeys(self._of(nodes))]
        return [*self._of(operations)]

    def _of(self, operations: Iterable[Operation]) -> Iterator[Assignment]:
        for op in operations:
            if op.type in self._op_names:
                target, *values = [*map(self._source, op._readable_edges())] or [None]
                yield Assignment(op.type, target, tuple(values))
            elif op.type == "RestoreV2":
                yield Assignment(op.type, None, self._keys_of(op))
            elif flow := flow_of(op):
                given = op._readable_edges()[flow.first_argument :]
                outer: dict[Provenance, Provenance] = dict(
                    enumerate(map(self._source, given))
                )
                for function in op._functions():
                    for inner in self._summaries.get(function, ()):
                        target, *values = (
                            x if type(x) is Key else outer.get(x)
                            for x in (inner.target, *inner.values)
                        )
                        yield Assignment(inner.op, target, tuple(values))

    def _source(self, edge: Edge) -> Provenance:
        op, position, _ = unforwarded(edge)
        if op in self._positions:
            return self._positions[op]
        if op.type != "RestoreV2":
            return None if isinstance(op._graph, FunctionBody) else op.name
        keys = self._keys_of(op)
        return keys[position] if 0 <= position < len(keys) else None

    def _keys_of(self, restore: Operation) -> tuple[Key, ...]:
        if restore not in self._keys:
            self._keys[restore] = ()
            with suppress(Misfit, ValueError):
                count = len(restore._attr("dtypes", "list(type)", ()))
                names, specs = (_strings(x, count) for x in restore._input_edges()[1:3])
                self._keys[restore] = tuple(map(Key, names, specs))
        return self._keys[restore]


def needed_by(operations: Iterable[Operation]) -> list[Operation]:
    """Like `upstream`, but a node that reads a missing one counts as reading nothing."""

    def sources(op: Operation) -> list[Operation]:
        try:
            return op._sources()
        except ValueError:
            return []

    return walk(operations, sources)


def _callees(operations: Iterable[Operation]) -> list[Function]:
    return functions_called_by(filter(flow_of, operations))


def _nodes(function: Function) -> Sequence[Operation]:
    try:
        return function._body.operations
    except ValueError:
        return ()


def _strings(edge: Edge, count: int) -> list[str]:
    """The elements of a constant that has so many strings. Any other tensor gives none."""
    op = unforwarded(edge).op
    tensor = op._attr("value", "tensor") if op.type == "Const" else None
    if tensor is None or tensor.dtype is not String or tensor.size != count:
        return []
    return [item.decode(errors="surrogateescape") for item in tensor.strings()]

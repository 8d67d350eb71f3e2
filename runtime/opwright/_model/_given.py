"""The argument `values` of `export`, `freeze` and `copy_into`, and when it is needed."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from opwright._ir._op_kinds import STATIC_TABLES
from opwright._ir._operation import Operation
from opwright._ir._storage import storage
from opwright._ir._walks import upstream
from opwright._model import _contents
from opwright._model._base import ModelGraph
from opwright._model._serving import filled_by
from opwright._model._stored import Held, Values, table_keys
from opwright._model._variable import Variable
from opwright._schema._errors import ArgumentError, Misfit, blaming, brief
from opwright._schema._literals import Literal


def checked_values(
    caller: str,
    graph: ModelGraph,
    values: Mapping[Any, object] | None,
    *,
    copies: bool = True,
) -> Values | None:
    """The user's values by node. Those for nodes that an edit has removed are left out.

    Args:
        copies: Whether the arrays are to outlast what the user then does to them.
    """
    if values is None:
        return None
    with blaming(caller, "values"):
        if not isinstance(values, Mapping):
            raise Misfit(f"it must map variables to values, but got {brief(values)}")
        found: dict[str, tuple[Held, ...]] = {}
        aliases = _contents.aliases(graph)
        tables = {k: x for x in _contents.table_names(graph) for k in table_keys(x)}
        for key, value in values.items():
            name = key
            if isinstance(key, Variable) and graph._own(key.handle.op)._graph is graph:
                name = key.name
            if isinstance(name, str) and _contents.is_variable(graph, name):
                found[aliases.get(name, name)] = (_contents.fitted(graph, name, value),)
            elif isinstance(name, str) and name in tables:
                if tables[name] not in found:
                    found[tables[name]] = _entries(graph, tables[name], values)
            elif not (
                isinstance(key, str) and graph._state.changes.was_handed_out(key)
            ):
                raise Misfit(f"{brief(key)} is not a variable of this graph")
    if not copies:
        return found
    return {
        k: tuple(Held(x.read(), x.dtype) for x in each) for k, each in found.items()
    }


def _entries(
    graph: ModelGraph, table: str, values: Mapping[Any, object]
) -> tuple[Held, Held]:
    if missing := [key for key in table_keys(table) if key not in values]:
        raise Misfit(f"the table '{table}' also needs {missing[0]!r}")
    pairs = zip(table_keys(table), _contents.table_dtypes(graph, table), strict=True)
    try:
        keys, items = (Held(Literal(values[k]).to_array(x), x) for k, x in pairs)
    except Misfit as misfit:
        raise Misfit(f"for the table '{table}', {misfit}") from None
    if not keys.array.ndim or keys.array.shape[:1] != items.array.shape[:1]:
        raise Misfit(
            f"the table '{table}' needs a value for each of a list of keys, but got the "
            f"shapes {keys.array.shape} and {items.array.shape}"
        )
    return keys, items


def refuse_to_guess(
    caller: str,
    changed: Collection[str],
    part: ModelGraph,
    given: Values | None,
    on_load: Iterable[Operation] = (),
) -> None:
    """Raises if a part of a graph has changed state whose value the user has not given.

    Args:
        changed: As `changes_to_cover` gave them.
    """
    if not (nodes := part._nodes_among(sorted(changed))):
        return
    startup = upstream([*part._nodes_named(part._state.steps), *on_load])
    known = {storage(op) for op in part._nodes_among(given or ())}
    # What the start-up fills once and for all is the same in any session.
    known |= {storage(x) for x in filled_by(part, startup) if x.type in STATIC_TABLES}
    states = {*_contents.variable_names(part), *_contents.table_names(part)}
    names = [op.name for op in nodes if op.name in states and storage(op) not in known]
    if names and given is not None:
        raise ArgumentError(
            f"{caller}, argument 'values': it lacks {brief(names)}, which a session has "
            "changed. Give those too, or take them all with `session.snapshot()`."
        )
    if names:
        raise ArgumentError(
            f"{caller}: a session has changed {brief(names)}, so it is unclear which state "
            f"is meant. For the session's, use `session.snapshot().{caller}(...)`. For "
            "the graph's stored state, pass `values={}`."
        )


def changes_to_cover(
    graph: ModelGraph, values: Mapping[Any, object] | None
) -> set[str]:
    """What sessions have changed, unless the user has asked for the stored state."""
    return graph._state.changes.names() if values is None or len(values) else set()

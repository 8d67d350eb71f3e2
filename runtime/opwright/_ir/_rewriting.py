"""Changes a graph's functions, by putting edited copies in their place."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from opwright._ir import _serde
from opwright._ir._body import FunctionBody
from opwright._ir._clone import copy_body
from opwright._ir._edge import Edge
from opwright._ir._function import Function, functions_called_by
from opwright._ir._graph import BaseGraph
from opwright._ir._library import Library
from opwright._ir._names import free_name
from opwright._ir._stored_gradients import gradient_type
from opwright._schema._walk import walk


def rewritten(
    function: Function,
    body: FunctionBody,
    name: str,
    dtypes: Mapping[Edge, int] | None = None,
    without: Iterable[str] = (),
) -> Function:
    """A function like another, with an edited copy of its body and a new name.

    Args:
        dtypes: The new `DataType` of each input or output that has one.
        without: The attrs of the function that no longer hold.
    """
    outline = _serde.changed_outline(
        function._definition, body, name, dtypes or {}, without
    )
    body.effects = [op for op in body.effects if op.name in body._operations]
    return Function(_serde.write_function(body, outline), body)


def rewrite_functions(
    graph: BaseGraph,
    edit: Callable[[Function, FunctionBody], object],
    taken: Mapping[str, Function] | None = None,
    without: Iterable[str] = (),
) -> None:
    """Lets `edit` change a copy of each function's body.

    A function that changes gets a new name, and so does each that calls it.

    Args:
        edit: Returns true to have the function written again even if it changes nothing.
        taken: The functions of a graph that these are to join. A namesake is renamed.
        without: The attrs that a changed function loses.
    """
    functions, taken = graph._library.functions, taken or {}
    bodies, stale = {}, []
    callers: dict[str, list[str]] = {}
    for name, function in functions.items():
        body = bodies[name] = copy_body(function)
        is_changed = edit(function, body) or body._change_count
        if is_changed or taken.get(name, function)._definition != function._definition:
            stale.append(name)
        for callee in function._callees():
            callers.setdefault(callee.name, []).append(name)

    names: dict[str, str] = {}
    used = {*functions, *taken}
    for name in walk(stale, lambda name: callers.get(name, ())):
        names[name] = free_name(name, used)
        used.add(names[name])
    # The names come first and the bodies after, since functions may call each other.
    new = {
        old: Function(
            _serde.changed_outline(
                functions[old]._definition, bodies[old], name, {}, without
            ),
            FunctionBody(Library()),
        )
        for old, name in names.items()
    }
    for old in new:
        for op in bodies[old].operations:
            bodies[old]._change_functions(op, new)
    for old, function in new.items():
        function._definition = _serde.write_function(bodies[old], function._definition)
        function._body = bodies[old]
    for op in graph.operations if new else ():
        graph._change_functions(op, new)
    for old, function in new.items():
        del functions[old]
        functions[function.name] = function

    library = graph._header.library
    for entry in library.registered_gradients:
        entry.gradient_func = names.get(entry.gradient_func, entry.gradient_func)
    for each in library.gradient:
        each.gradient_func = names.get(each.gradient_func, each.gradient_func)
        each.function_name = names.get(each.function_name, each.function_name)


def drop_unused_functions(graph: BaseGraph, keep: Iterable[str] = ()) -> None:
    """Drops each function that no node needs, unless its name is in `keep`."""
    functions, library = graph._library.functions, graph._header.library
    if not functions:
        return
    # No node calls a function's gradient, or its variant for another device.
    gradients = {x.function_name: [x.gradient_func] for x in library.gradient}
    custom = {
        x.registered_op_type: x.gradient_func for x in library.registered_gradients
    }
    variants: dict[bytes | None, list[str]] = {}
    for name, function in functions.items():
        if interface := _interface(function):
            variants.setdefault(interface, []).append(name)

    def needed_by(owner: BaseGraph) -> list[str]:
        names = [f.name for f in functions_called_by(owner.operations)]
        types = (gradient_type(op) for op in (owner.operations if custom else ()))
        return names + [custom[each] for each in types if each in custom]

    def needs(name: str) -> list[str]:
        if (function := functions.get(name)) is None:
            return []
        others = [*gradients.get(name, ()), *variants.get(_interface(function), ())]
        return needed_by(function._body) + others

    used = {*walk([*needed_by(graph), *keep], needs)}
    for name in functions.keys() - used:
        del functions[name]
    _filter(library.gradient, lambda x: x.function_name in used)
    _filter(library.registered_gradients, lambda x: x.gradient_func in used)


def add_gradient_tables(target: BaseGraph, source: BaseGraph) -> None:
    """Tells a graph of the gradients of the functions that it has taken from another."""
    ours, theirs = target._header.library, source._header.library
    for entry in theirs.gradient:
        if entry not in ours.gradient:
            ours.gradient.append(entry)
    known = {x.registered_op_type: x for x in ours.registered_gradients}
    new = {x.registered_op_type: x for x in theirs.registered_gradients}
    ours.registered_gradients.extend(x for name, x in new.items() if name not in known)
    # Under one name TensorFlow would use one model's gradient for both. With none, it refuses.
    clashes = {name for name, x in new.items() if known.get(name, x) != x}
    _filter(ours.registered_gradients, lambda x: x.registered_op_type not in clashes)


def _interface(function: Function) -> bytes | None:
    attrs = function._definition.attr
    return attrs["api_implements"].s if "api_implements" in attrs else None


def _filter(entries: Any, is_kept: Callable[[Any], bool]) -> None:
    for index in reversed(range(len(entries))):
        if not is_kept(entries[index]):
            del entries[index]

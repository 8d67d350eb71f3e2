"""Finds the part of a model that some nodes need, with what fills their state."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from opwright._core._environment import ANONYMOUS
from opwright._core._operation import Operation
from opwright._core._scope import operations_of
from opwright._formats import VARIABLE_OPS, node_of
from opwright._models._contents import node_def
from opwright._models._startup import makes_state, needed_by
from opwright._models.edit._draft import copy_of, draft_of, finish, put, readers_of
from opwright._schema import ArgumentError, Misfit, walk
from opwright._schema._errors import blaming
from opwright.graph._graph import Graph
from opwright.graph._model import tensor_names

Sources = Callable[[Operation], Iterable[Operation]]


def prune(graph: Graph, keep: Sequence[object], signatures: Collection[str]) -> Graph:
    with blaming("prune", "keep"):
        roots = [*operations_of(keep)]
        for op in roots:
            if op._graph_of() is not graph:
                raise Misfit(f"{op!r} is not in this graph")
    for key in [signatures] if isinstance(signatures, str) else signatures:
        if key not in graph._model.signatures:
            raise ArgumentError(
                f"prune, argument 'signatures': the graph has no signature {key!r}, "
                f"only {sorted(graph._model.signatures)}."
            )
        roots += nodes_of(graph, key)
    if not roots:
        raise ArgumentError(
            "prune: name the operands, operations or signatures to keep."
        )
    return finish(part_of(graph, roots, lambda op: op._sources()))


def nodes_of(graph: Graph, signature: str) -> list[Operation]:
    names = tensor_names(graph._model.signatures[signature])
    return [graph.operation(node_of(name)) for name in names]


def saver_nodes(graph: Graph) -> list[Operation]:
    """Those that restore and save a loaded model, as far as the graph still has them."""
    if graph._model.source is None:
        return []
    saver = graph._model.source.meta_graph.saver_def
    names = saver.restore_op_name, saver.save_tensor_name, saver.filename_tensor_name
    return [*filter(None, (graph._operations.get(node_of(name)) for name in names))]


def is_state(op: Operation) -> bool:
    """Whether it makes a variable, a table or the like. An unknown op may."""
    with suppress(KeyError, ValueError):
        return makes_state(op)
    return all(name.startswith("^") for name in node_def(op).input)


def part_of(graph: Graph, roots: Iterable[Operation], sources: Sources) -> Graph:
    """A draft with what the roots need, and as much of the start-up as that needs."""
    model = graph._model
    initializers = {*model.initializers.values()}
    # An init op only gathers its parts, such as one for each table.
    parts = {
        step: [x for x in walk([graph.operation(step)], _gathered) if x.type != "NoOp"]
        for step in model.steps
        if step not in initializers
    }
    units = {op for each in parts.values() for op in each}
    startup = needed_by(units)
    readers, in_startup = readers_of(startup), {*startup}
    is_opaque = bool(model.source and model.source.has_opaque_state)
    saver = saver_nodes(graph) if is_opaque else []
    restored = {*needed_by(saver)}
    twins: dict[tuple[str, bytes], list[Operation]] = {}
    for op in graph.operations:
        if key := _shared(op):
            twins.setdefault(key, []).append(op)

    def onward(item: tuple[Operation, bool]) -> Iterator[tuple[Operation, bool]]:
        """From a needed node to its needs, and from state to the start-up that uses it."""
        op, is_needed = item
        if not is_needed:
            yield from ((reader, False) for reader in readers.get(op, ()))
            if op in units:
                yield op, True
            return
        needs = [*sources(op), *twins.pop(_shared(op) or ("", b""), ())]
        if initializer := model.initializers.get(op.name):
            needs.append(graph.operation(initializer))
        is_stored = op.name in model.weights or op.name in model.tables
        if op in restored and not is_stored and is_state(op):
            needs += saver
        yield from ((source, True) for source in needs)
        if op in in_startup and is_state(op):
            yield op, False

    found = walk([(op, True) for op in roots], onward)
    kept = {op for op, is_needed in found if is_needed}
    trimmed = {
        step: [op.name for op in each if op in kept]
        for step, each in parts.items()
        if graph.operation(step) not in kept and not kept.isdisjoint(each)
    }
    draft = draft_of(graph, kept | {*map(graph.operation, trimmed)})
    for step, names in trimmed.items():
        node = copy_of(draft.operation(step))
        node.input[:] = [f"^{name}" for name in names]
        put(draft, node)
    return draft


def _gathered(op: Operation) -> list[Operation]:
    return op._sources() if op.type == "NoOp" else []


def _shared(op: Operation) -> tuple[str, bytes] | None:
    """Equal for the nodes that stand for one variable or table."""
    if op.type not in VARIABLE_OPS and "Table" not in op.type:
        return None
    attrs = node_def(op).attr
    name = attrs["shared_name"].s if "shared_name" in attrs else b""
    if name == ANONYMOUS.encode() or not (name or op.type in VARIABLE_OPS):
        return None
    return op.type, name or op.name.encode()

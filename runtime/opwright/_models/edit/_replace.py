"""Makes the readers of some operands read others."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright._formats import node_of, tensors_by_name
from opwright._models._contents import node_def
from opwright._models._signatures import needed_for
from opwright._models._startup import needed_by
from opwright._models.edit._draft import (
    copy_of,
    data_inputs,
    downstream,
    draft_of,
    finish,
    forget_shapes,
    keeps_shape,
    may_write,
    own,
    put,
    spelt,
)
from opwright._models.edit._prune import is_state, saver_nodes
from opwright._schema import Misfit, _shapes, brief, walk
from opwright._schema._errors import blaming
from opwright.graph._facts import BACK_EDGES, fact_of, settle
from opwright.graph._graph import Graph
from opwright_proto.meta_graph_pb2 import SignatureDef

_Pairs = Mapping[Operand[Any], Operand[Any]]
_READS = ("ReadVariableOp", "ResourceGather", "Identity", "LookupTableFindV2")


def replace(graph: Graph, replacements: Mapping[Any, Operand[Any]]) -> Graph:
    with blaming("replace", "replacements"):
        pairs = _checked(graph, replacements)
        draft = draft_of(graph, {*graph.operations})
        changed = _rewire(graph, draft, pairs)
        order = {op: n for n, op in enumerate(walk(draft.operations, _forward))}
        for op in order if len(pairs) > 1 else ():
            if any(order[source] >= order[op] for source in _forward(op)):
                raise Misfit(f"together they would make '{op.name}' depend on itself")
    is_reshaped = not all(keeps_shape(old, new) for old, new in pairs.items())
    if is_reshaped:
        forget_shapes(draft, changed)
    _redirect_signatures(graph, finish(draft), pairs)
    if graph._is_strict and any(fact_of(a) != fact_of(b) for a, b in pairs.items()):
        with blaming("replace", "replacements"):
            _refuse_new_mismatches(graph, draft, changed)
    if is_reshaped:
        moved = [*changed, *(new.op.name for new in pairs.values())]
        _restate_shapes(draft, {op.name for op in downstream(draft, moved)})
    return draft


def _checked(graph: Graph, replacements: _Pairs) -> _Pairs:
    if not isinstance(replacements, Mapping):
        raise Misfit(f"it must map operands to operands, but got {brief(replacements)}")
    for old, new in replacements.items():
        if own(graph, old).dtype is not own(graph, new).dtype:
            raise Misfit(f"{new!r} does not have the dtype of {old!r}")
    return {old: new for old, new in replacements.items() if old is not new}


def _forward(op: Operation) -> list[Operation]:
    return [source for source in op._sources() if source.type not in BACK_EDGES]


def _between(
    first: Operation, last: Operation, order: Mapping[Operation, int]
) -> set[Operation]:
    """Among others, all that read the first node on the way to the last."""
    start = order[first]
    return {*walk([last], lambda op: _forward(op) if order[op] > start else ())}


def _rewire(graph: Graph, draft: Graph, pairs: _Pairs) -> list[str]:
    """Gives the names of the nodes that it changes."""
    order = {op: n for n, op in enumerate(walk(graph.operations, _forward))}
    steps = map(graph.operation, graph._model.steps)
    # What fills a variable or a table goes on filling that one.
    filling = {
        x for x in needed_by([*steps, *saver_nodes(graph)]) if x.type not in _READS
    }
    spared: dict[str, tuple[Operand[Any], set[Operation], bool]] = {}
    for old, new in pairs.items():
        # The nodes that make the new operand go on reading the old one.
        making = _between(old.op, new.op, order)
        spared[old.name] = new, making, is_state(old.op)
    changed = []
    for op in graph.operations:
        node = None
        for position, name in data_inputs(node_def(draft.operation(op.name))):
            if name not in spared:
                continue
            new, exempt, is_filled = spared[name]
            if op in exempt or (is_filled and op in filling):
                continue
            if graph.operand(name)._is_ref > new._is_ref and may_write(op, position):
                raise Misfit(
                    f"'{op.name}' writes to '{name}', but {new!r} is no reference"
                )
            node = node or copy_of(draft.operation(op.name))
            node.input[position] = spelt(new.name)
        if node:
            put(draft, node)
            changed.append(op.name)
    return changed


def _refuse_new_mismatches(graph: Graph, draft: Graph, changed: list[str]) -> None:
    after = [*downstream(draft, changed)]
    settle(after)
    for op in after:
        if op._mismatch:
            settle([original := graph.operation(op.name)])
            if not original._mismatch:
                raise Misfit(f"{op._where()} could not run: {op._mismatch.problem}")


def _redirect_signatures(graph: Graph, draft: Graph, pairs: _Pairs) -> None:
    """Keeps those that can still be called, with the inputs that they still use."""
    signatures, names = draft._model.signatures, {
        x.name: y.name for x, y in pairs.items()
    }
    inputs = {x.name: y.name for x, y in pairs.items() if y.op.type == "Placeholder"}
    draft._model.redirect(inputs, names)
    for key, signature in [*signatures.items()]:
        before, after = (
            {op.name: op for op in needed_for(each, each._model.signatures[key])}
            for each in (graph, draft)
        )
        if any(after[x].type == "Placeholder" for x in after.keys() - before.keys()):
            del signatures[key]
            continue
        unused = _read(graph, graph._model.signatures[key]) - _read(draft, signature)
        for name, info in [*signature.inputs.items()]:
            parts = tensors_by_name({name: info}).values()
            if all(node_of(part.name) in unused for part in parts):
                del signature.inputs[name]


def _read(graph: Graph, signature: SignatureDef) -> set[str]:
    """The nodes that its outputs are or read, fed ones included."""
    outputs = {node_of(x.name) for x in tensors_by_name(signature.outputs).values()}
    needed = needed_for(graph, signature)
    return outputs | {source.name for op in needed for source in op._sources()}


def _restate_shapes(draft: Graph, stale: set[str]) -> None:
    for signature in draft._model.signatures.values():
        for info in (*signature.inputs.values(), *signature.outputs.values()):
            if node_of(info.name) in stale:
                info.ClearField("tensor_shape")
                shape = fact_of(draft.operand(info.name)).static_shape
                _shapes.write(shape, info.tensor_shape)

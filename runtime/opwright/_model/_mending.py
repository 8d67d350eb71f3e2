"""Makes a TensorFlow 2 model's graph do what its Python objects do.

`tf.saved_model.load` goes by those objects, so a graph that differs goes unnoticed there.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

from opwright._formats import Objects, node_of
from opwright._ir._calling import callees, flow_of
from opwright._ir._edge import Edge
from opwright._ir._expanding import expand
from opwright._ir._function import Function
from opwright._ir._op_kinds import ANONYMOUS_TABLES
from opwright._ir._operation import Operation
from opwright._ir._storage import storage
from opwright._model._base import ModelGraph
from opwright._model._objects import captured_by_calls
from opwright._schema._dtypes import Resource
from opwright._schema._walk import walk

_NAMED_TABLES = {anonymous: named for named, anonymous in ANONYMOUS_TABLES.items()}


def name_anonymous_tables(graph: ModelGraph) -> None:
    """Python makes such a table once. Its node would make a new one in each run."""
    pending = [*graph.operations]
    for op in pending:
        with suppress(ValueError):  # `lint` reports a damaged node.
            if op.type in _NAMED_TABLES:
                name = graph._claim_shared_name(op.name.encode())
                attrs = {**op._binding.attrs, "shared_name": name}
                graph._change_op(op, _NAMED_TABLES[op.type], **attrs)
            elif function := _maker_of_a_table(op):
                pending += expand(op, function, op.control_inputs)


def _maker_of_a_table(op: Operation) -> Function | None:
    """The function of a call that gives an anonymous table, as in a model saved again."""
    if not (flow := flow_of(op)) or flow.kind != "call":
        return None
    for function in op._functions():
        if [x.type for x in function._definition.signature.output_arg] == [
            Resource.enum
        ]:
            inner = walk([function], Function._callees)
            nodes = (x for each in inner for x in each._body.operations)
            if any(x.type in _NAMED_TABLES for x in nodes) and callees(op):
                return function
    return None


def join_saved_variables(graph: ModelGraph, keys: Mapping[str, str]) -> dict[str, str]:
    """Where the saver fills another variable than functions capture, makes the two one.

    Args:
        keys: The checkpoint's key of each variable that the saver fills.

    Returns:
        For each node that is no variable now, the variable that it gives.
    """
    meta_graph, joined = graph._state.meta_graph, {}
    objects = Objects(meta_graph.object_graph_def)
    captured = captured_by_calls(graph, meta_graph)
    for name, key in keys.items():
        saved = graph.operation(name)
        used = graph._operations.get(node_of(captured.get(objects.owner_of(key), name)))
        if used is None or not used.type == saved.type == "VarHandleOp":
            continue
        if used.name not in keys and storage(used) != storage(saved):
            graph._change_op(saved, "Identity", [Edge(used)], T=Resource)
            joined[name] = used.name
    return joined

"""Puts the body of a function in the place of the node that calls it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from opwright._ir._body import FunctionBody
from opwright._ir._calling import arguments_of
from opwright._ir._clone import clone_body
from opwright._ir._edge import UNKNOWN_POSITION
from opwright._ir._function import Function
from opwright._ir._op_kinds import ENTERS, OLD_CONTROL_FLOW
from opwright._ir._operation import Operation
from opwright._ir._storage import storage_name
from opwright._ir._walks import topological_order, upstream


def expand(
    op: Operation,
    function: Function,
    before: Sequence[Operation],
    after: Sequence[Operation] = (),
) -> list[Operation]:
    """Copies a body under the node's name. The node itself then only gathers the results.

    Args:
        before: The nodes that the whole body waits for.
        after: Further nodes that the results wait for.

    Returns:
        The new nodes, each after its sources.
    """
    graph, body = op._graph, function._body
    parameters = {*body.inputs}
    nodes = [x for x in topological_order(body.operations) if x not in parameters]
    if not isinstance(graph, FunctionBody):
        _require_known_outputs(body)
    scope = graph._scope_on(op.device)._replace(_prefix=f"{op.name}/")
    results, copies = clone_body(function, scope, arguments_of(op), nodes)
    _keep_shared_names(op, copies)
    gate = []
    if len(before) > 1:
        before = gate = [graph._add_node("NoOp", f"{op.name}/inputs", (), before)]
    for node, copy in copies.items() if before else ():
        if not any(source in copies for source in node._sources()):
            graph._rewire(copy, controls=[*copy.control_inputs, *before])
    waits = [*before, *after, *(copies[x] for x in _last_effects(body) if x in copies)]
    dtypes = function.output_dtypes
    if len(dtypes) == 1:
        graph._change_op(op, "Identity", results, waits, T=dtypes[0])
    else:
        graph._change_op(
            op, "IdentityN" if dtypes else "NoOp", results, waits, T=dtypes
        )
    return [*gate, *copies.values()]


def _last_effects(body: FunctionBody) -> list[Operation]:
    """The nodes that a call runs although none of its results needs them."""
    needed = {*upstream(edge.op for edge in body.outputs)}
    last = [op for op in body.effects if op not in needed]
    # Waiting for a node in an old-style branch would make the results depend on that side.
    if not any(op.type in OLD_CONTROL_FLOW for op in body.operations):
        needed.update(upstream(last))
        last += [op for op in body.operations if op not in needed and op._is_stateful()]
    return last


def _require_known_outputs(body: FunctionBody) -> None:
    """A graph numbers a node's outputs, where a function names them."""
    for edge in [
        *(x for op in body.operations for x in op._input_edges()),
        *body.outputs,
    ]:
        if edge.position == UNKNOWN_POSITION:
            raise edge.op._error(
                f"only its op can tell which of its outputs is {edge.spelling!r}. Load the "
                "graph with a package that has the op"
            )


def _keep_shared_names(call: Operation, copies: Mapping[Operation, Operation]) -> None:
    """Lets copies find their state under its old name, and gives their loops new frames."""
    graph, frames = call._graph, dict[bytes, bytes]()
    for op, copy in copies.items():
        if op.type in ENTERS:
            frame = op._attr("frame_name", "string", b"")
            if frame not in frames:
                frames[frame] = graph._claim_shared_name(
                    f"{call.name}/".encode() + frame
                )
            graph._change_attrs(copy, {"frame_name": frames[frame]})
        elif (name := storage_name(op)) and name != storage_name(copy):
            graph._change_attrs(copy, {"shared_name": name})

"""The copy of a graph that an export adds to, and the op that starts it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from opwright._calls._apply import Constant
from opwright._calls._build import build
from opwright._ir import _builtin_ops, _size
from opwright._ir._edge import Edge
from opwright._ir._gradient_nodes import without_gradients
from opwright._ir._op_kinds import VARIABLES
from opwright._ir._operation import Operation
from opwright._ir._rewriting import drop_unused_functions
from opwright._ir._scope import Scope
from opwright._ir._walks import upstream
from opwright._model._base import ModelGraph
from opwright._model._contents import aliases
from opwright._model._export_gradients import export_stored_gradients
from opwright._model._startup import Startup, phases
from opwright._model._stored import Declared
from opwright._schema import ArgumentError, walk
from opwright._schema._dtypes import Resource

if TYPE_CHECKING:
    from numpy.typing import NDArray


def working_copy(
    graph: ModelGraph,
    stored: Collection[str],
    unwanted: Iterable[str],
    called: Sequence[str],
) -> ModelGraph:
    """The graph, short of the initializers that a checkpoint replaces.

    Args:
        stored: The variables in that checkpoint.
        unwanted: More nodes to leave out, with what only they need.
        called: The nodes that signatures and `on_load` name.
    """
    state = graph._state
    replaced = {*filter(None, map(state.initializers.get, stored))}
    steps = [step for step in state.steps if step not in replaced]
    # One that is a part of a loaded init op stays in its place, with nothing to do.
    inner = {*map(graph.operation, replaced - {*state.steps})}
    for op in upstream(graph._nodes_named(called)) if inner else ():
        if op in inner:
            raise ArgumentError(
                f"export: a signature or `on_load` needs '{op.name}', which is also a "
                "part of the loaded init op, and would undo the checkpoint's value."
            )

    def sources(op: Operation) -> Iterable[Operation]:
        return op.control_inputs if op in inner else op._sources()

    doomed = {*upstream(graph._nodes_among([*unwanted, *replaced]))}
    roots = graph._nodes_named([*called, *steps, *state.tables, *state.assets])
    roots += [x for x in graph.operations if x not in doomed or x.type in VARIABLES]
    kept = {*walk(roots, sources)} if doomed else {*roots}
    _size.check_nodes(
        [op for op in graph.operations if op in kept], graph._loaded_bytes
    )
    work = graph._copy(kept)
    work._state.steps = steps
    for op in inner & kept:
        work._change_op(work.operation(op.name), "NoOp", ())
    # `tf.saved_model.load` gives a listed variable storage that no second handle finds.
    for name, first in aliases(work).items():
        op, is_filled = (
            work.operation(name),
            name in state.initializers or name in stored,
        )
        if op.type == "VarHandleOp" and not is_filled:
            work._change_op(op, "Identity", [Edge(work.operation(first))], T=Resource)
    export_stored_gradients(work)
    return work


def without_unserved_gradients(graph: ModelGraph, called: Iterable[str]) -> ModelGraph:
    """The graph as it would be had nobody taken the gradients that these nodes do not need."""
    if not any(op._is_gradient for op in graph.operations):
        return graph
    copy = graph._copy()
    state = copy._state
    without_gradients(copy, copy._nodes_named([*called, *state.steps, *state.tables]))
    drop_unused_functions(copy, state.stored_functions)
    return copy


def add_init_op(
    work: ModelGraph, values: Mapping[str, NDArray[Any]], last_steps: Sequence[str]
) -> Operation | None:
    """Runs the model's steps and then these, with other values for some initializers."""
    state, scope = work._state, Scope(work)
    initializers = [*map(work.operation, state.initializers.values())]
    replacements = {}
    for name, value in values.items():
        constant = Constant.of(value, Declared.by(work.operation(name)).dtype)
        inputs = work.operand(name), constant.add(scope, f"{name}/saved_value")
        old = work.operation(state.initializers[name])
        new = build(
            _builtin_ops.get(old.type), scope, inputs, name=f"{name}/restore"
        ).op
        replacements[old.name] = state.initializers[name] = new.name
        initializers.append(new)
    state.steps = [replacements.get(step, step) for step in state.steps]
    steps = [*map(work.operation, [*state.steps, *last_steps])]
    _refuse_placeholders(work, steps)
    if len(steps) == 1 and steps[0].type == "NoOp":
        return steps[0]

    startup = Startup(work)
    for phase in phases(work, state.steps):
        startup.initialize(phase, initializers)
    startup.run(steps[len(state.steps) :])
    return startup.finish()


def _refuse_placeholders(work: ModelGraph, steps: Sequence[Operation]) -> None:
    for op in upstream(steps):
        if op.type == "Placeholder" and op.name not in work._state.assets:
            step = next(step for step in steps if op in upstream([step]))
            raise ArgumentError(
                f"export: '{step.name}' runs when the model loads, but needs the "
                f"placeholder '{op.name}'. For a variable, pass its value in `values`."
            )

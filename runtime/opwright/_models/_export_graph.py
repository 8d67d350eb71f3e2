"""The copy of a graph that an export adds to, and the op that starts it."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from opwright._calls import _builtin_ops
from opwright._calls._apply import Constant
from opwright._calls._build import build
from opwright._core._operation import Operation
from opwright._core._scope import Scope
from opwright._formats import VARIABLE_OPS
from opwright._models._contents import aliases, declared
from opwright._models._startup import Startup, needed_by, phases
from opwright._schema import ArgumentError, walk
from opwright._schema._binding import Binding
from opwright._schema._dtypes import Resource
from opwright.graph import _size
from opwright.graph._copying import copy_graph
from opwright.graph._graph import Graph

if TYPE_CHECKING:
    from numpy.typing import NDArray


def working_copy(
    graph: Graph,
    stored: Collection[str],
    unwanted: Iterable[str],
    called: Sequence[str],
) -> Graph:
    """The graph, short of the initializers that a checkpoint replaces.

    Args:
        stored: The variables in that checkpoint.
        unwanted: More nodes to leave out, with what only they need.
        called: The nodes that signatures and `on_load` name.
    """
    model = graph._model
    replaced = {*filter(None, map(model.initializers.get, stored))}
    steps = [step for step in model.steps if step not in replaced]
    # One that is a part of a loaded init op stays in its place, with nothing to do.
    inner = {*map(graph.operation, replaced - {*model.steps})}
    for op in needed_by(map(graph.operation, called)) if inner else ():
        if op in inner:
            raise ArgumentError(
                f"export: a signature or `on_load` needs '{op.name}', which is also a "
                "part of the loaded init op, and would undo the checkpoint's value."
            )

    def sources(op: Operation) -> Iterable[Operation]:
        return op.control_inputs if op in inner else op._sources()

    doomed = {
        *needed_by(filter(None, map(graph._operations.get, [*unwanted, *replaced])))
    }
    roots = [*map(graph.operation, [*called, *steps, *model.tables, *model.assets])]
    roots += [x for x in graph.operations if x not in doomed or x.type in VARIABLE_OPS]
    kept = {*walk(roots, sources)} if doomed else {*roots}
    operations = [op for op in graph.operations if op in kept]
    _size.check_nodes(operations, graph._loaded_bytes)
    work = copy_graph(graph, operations)
    work._packages = [*work._packages, _builtin_ops]
    work._model.steps = steps
    no_op = Binding(_builtin_ops.get("NoOp")._spec, {})
    for op in inner & kept:
        work._change(work.operation(op.name), no_op, ())
    # `tf.saved_model.load` gives a listed variable storage that no second handle finds.
    identity = Binding(_builtin_ops.get("Identity")._spec, {"T": Resource})
    for name, first in aliases(work).items():
        op, is_filled = (
            work.operation(name),
            name in model.initializers or name in stored,
        )
        if op.type == "VarHandleOp" and not is_filled:
            work._change(op, identity, [work.operand(first)])
    return work


def add_init_op(
    work: Graph, values: Mapping[str, NDArray[Any]], last_steps: Sequence[str]
) -> Operation | None:
    """Runs the model's steps and then these, with other values for some initializers."""
    model, scope = work._model, Scope(work)
    initializers = [*map(work.operation, model.initializers.values())]
    replacements = {}
    for name, value in values.items():
        constant = Constant.of(value, declared(work, name).dtype)
        inputs = work.operand(name), constant.add(scope, f"{name}/saved_value")
        old = work.operation(model.initializers[name])
        new = build(
            _builtin_ops.get(old.type), scope, inputs, name=f"{name}/restore"
        ).op
        replacements[old.name] = model.initializers[name] = new.name
        initializers.append(new)
    model.steps = [replacements.get(step, step) for step in model.steps]
    steps = [*map(work.operation, [*model.steps, *last_steps])]
    _refuse_placeholders(work, steps)
    if len(steps) == 1 and steps[0].type == "NoOp":
        return steps[0]

    def add(op: Operation, name: str) -> None:
        op._name = work._free_name(name)
        work._operations[op._name] = op

    startup = Startup(work, add)
    for phase in phases(work, model.steps):
        startup.initialize(phase, initializers)
    startup.run(steps[len(model.steps) :])
    return startup.finish()


def _refuse_placeholders(work: Graph, steps: Sequence[Operation]) -> None:
    for op in needed_by(steps):
        if op.type == "Placeholder" and op.name not in work._model.assets:
            step = next(step for step in steps if op in needed_by([step]))
            raise ArgumentError(
                f"export: '{step.name}' runs when the model loads, but needs the "
                f"placeholder '{op.name}'. For a variable, pass its value in `values`."
            )

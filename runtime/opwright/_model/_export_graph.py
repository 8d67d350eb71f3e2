"""The part of a graph that an export holds, and the op that starts it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from opwright._formats import all_nodes
from opwright._ir._edge import Edge
from opwright._ir._gradient_nodes import without_gradients
from opwright._ir._op_kinds import ASSIGNMENTS, CONTROL_FLOW, VARIABLES, WHILE
from opwright._ir._operation import Operation
from opwright._ir._rewriting import drop_unused_functions
from opwright._ir._uses import Action, Uses
from opwright._ir._walks import upstream
from opwright._model._base import ModelGraph
from opwright._model._contents import aliases
from opwright._model._saver import add_import
from opwright._model._startup import Startup, phases
from opwright._model._state import tensor_names
from opwright._model.passes._drafts import add_constant
from opwright._model.passes._prune import part_of
from opwright._schema import ArgumentError, brief
from opwright._schema._dtypes import Resource
from opwright_proto.graph_pb2 import GraphDef
from opwright_proto.meta_graph_pb2 import SignatureDef

_PURE_CONTROL_FLOW = ("StatelessCase", "StatelessIf", "StatelessWhile")


def served_part(
    graph: ModelGraph, signatures: Mapping[str, SignatureDef], on_load: Sequence[str]
) -> ModelGraph:
    """A copy with what these signatures and steps need, and what a loaded model came with."""
    state = graph._state
    needed = [*(x for each in signatures.values() for x in tensor_names(each))]
    needed += on_load
    if any(op._is_gradient for op in graph.operations):
        graph = graph._copy()
        without_gradients(graph, graph._nodes_named([*needed, *state.steps]))
    if state.loaded >= graph._operations.keys():
        part = graph._copy()
    else:
        part = part_of(
            graph, [*graph._nodes_named(needed), *graph._nodes_among(state.loaded)]
        )
        part._state.outline_as_loaded = state.outline_as_loaded
    if part._library.functions.keys() - state.stored_functions or not state.loaded:
        drop_unused_functions(part, state.stored_functions if state.loaded else ())
    part._state.signatures, part._state.loaded = dict(signatures), state.loaded
    return part


def refuse_random_starts(graph: ModelGraph) -> None:
    """Raises if a variable that was built would draw other values each time it loads."""
    steps = {
        name: op
        for name, step in graph._state.initializers.items()
        if (op := graph.operation(step)).type in ASSIGNMENTS and op._proto is None
    }
    draws = [
        op
        for op, uses in Uses().by(upstream(steps.values())).items()
        if any(x.action is Action.DRAW and x.state.type not in VARIABLES for x in uses)
    ]
    after = {*graph._downstream(draws)} if draws else ()
    if names := [name for name, op in steps.items() if op in after]:
        raise ArgumentError(
            f"export: the variables {brief(names)} start from random numbers, so each "
            "load would give another model. Run the graph in a Session, and export "
            "`session.snapshot()`."
        )


def refuse_placeholders(graph: ModelGraph, steps: Sequence[Operation]) -> None:
    for op in upstream(steps):
        if op.type == "Placeholder" and op.name not in graph._state.assets:
            step = next(step for step in steps if op in upstream([step]))
            raise ArgumentError(
                f"export: '{step.name}' runs when the model loads, but needs the "
                f"placeholder '{op.name}'. For a variable, pass its value in `values`."
            )


def put_tables_in_graph(graph: ModelGraph) -> None:
    """Makes the start-up fill each stored table from constants."""
    state = graph._state
    for name, stored in state.tables.items():
        entries = [
            add_constant(graph, f"{name}/{label}", each.view(), each.dtype).outputs[0]
            for label, each in zip(("keys", "values"), stored, strict=True)
        ]
        state.steps.insert(0, add_import(graph, name, entries).name)
    state.tables = {}


def join_handles(graph: ModelGraph) -> None:
    """`tf.saved_model.load` gives a listed variable storage that no second handle finds."""
    state = graph._state
    for name, first in aliases(graph).items():
        op = graph.operation(name)
        is_filled = name in state.initializers or name in state.weights
        if op.type == "VarHandleOp" and not is_filled:
            graph._change_op(op, "Identity", [Edge(graph.operation(first))], T=Resource)


def add_init_op(graph: ModelGraph, on_load: Sequence[Operation]) -> Operation | None:
    """Adds the node that runs the model's steps and then these, if there are any."""
    state = graph._state
    steps = [*map(graph.operation, state.steps), *on_load]
    if len(steps) == 1 and steps[0].type == "NoOp":
        return steps[0]
    initializers = [*map(graph.operation, state.initializers.values())]
    startup = Startup(graph)
    for phase in phases(graph, state.steps):
        startup.initialize(phase, initializers)
    startup.run(on_load)
    return startup.finish()


def lower_pure_loops(graph_def: GraphDef) -> None:
    """Has TensorFlow run them as it runs its own, and so the branches that may hold one.

    Else it folds a loop of constants, by a recursion that overflows its stack.
    """
    nodes = [node for node in all_nodes(graph_def) if node.op in _PURE_CONTROL_FLOW]
    for node in nodes if any(CONTROL_FLOW[x.op] is WHILE for x in nodes) else ():
        node.attr["_lower_using_switch_merge"].b = True

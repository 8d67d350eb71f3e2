"""Replaces each call by its body, and each constant branch by the side that it takes."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import cast

from opwright._inference import Fact
from opwright._ir._body import FunctionBody
from opwright._ir._calling import (
    arguments_of,
    callees,
    flow_of,
    is_compiled,
    set_callees,
)
from opwright._ir._clone import copy_body
from opwright._ir._collector import collector_paused
from opwright._ir._edge import Edge
from opwright._ir._expanding import expand
from opwright._ir._facts import forget_facts, rely_on_value, set_fact
from opwright._ir._function import Function, functions_called_by
from opwright._ir._graph import BaseGraph
from opwright._ir._names import free_name
from opwright._ir._op_kinds import WHILE
from opwright._ir._operation import Operation
from opwright._ir._rewriting import rewritten
from opwright._ir._stored_gradients import gradient_type
from opwright._ir._trace import MOST_NESTED_FUNCTIONS
from opwright._ir._walks import topological_order, unforwarded
from opwright._model._base import ModelGraph
from opwright._model.passes._branches import OldBranches, constant_value, taken_side
from opwright._model.passes._drafts import GraphT, draft_of, finish
from opwright._model.passes._ordering import Effect, Ordering
from opwright._schema._walk import walk

# A few functions that each call the next one twice would fill any memory.
_MOST_NEW_NODES = 2_000_000


@collector_paused()
def inline(graph: GraphT, *, calls: bool = True) -> GraphT:
    """With `calls` false, the calls stay, and only the branches in them are simplified."""
    draft = draft_of(graph)
    _Inliner(draft, calls).simplify(draft)
    forget_facts(draft.operations)
    return finish(draft)


class _Inliner:
    """Simplifies a graph, and each function that its branches, loops and datasets keep."""

    def __init__(self, graph: ModelGraph, inlines_calls: bool) -> None:
        library = graph._header.library
        self._inlines_calls = inlines_calls
        self._ordering = Ordering()
        self._names = {*graph._library.functions}
        self._simplified: dict[tuple[Function, tuple[Fact | None, ...]], Function] = {}
        self._room = _MOST_NEW_NODES
        # A call that has a gradient of its own would lose it with its body.
        self._gradient_types = {
            x.registered_op_type for x in library.registered_gradients
        }
        self._kept = {x.function_name for x in library.gradient}
        self._sizes: dict[Function, int] = {}
        for function in walk(functions_called_by(graph.operations), Function._callees):
            self._kept.update(
                f.name for f in function._callees() if f not in self._sizes
            )
            self._sizes[function] = self._size(function._body)

    def simplify(self, graph: BaseGraph, depth: int = 0) -> None:
        old_branches = (
            OldBranches(graph, self._ordering)
            if isinstance(graph, ModelGraph)
            else None
        )
        pending = [(op, depth) for op in reversed(topological_order(graph.operations))]
        while pending:
            op, depth = pending.pop()
            if old_branches and old_branches.visit(op):
                continue
            if function := self._body_to_inline(op):
                self._make_room(op, function, depth)
                # The node itself now only gathers the results, so it comes again after them.
                pending.append((op, depth))
                pending += [
                    (x, depth + 1) for x in reversed(self._expand(op, function))
                ]
                continue
            self._simplify_functions(op, depth)
            for function in op._functions() if flow_of(op) else ():
                self._ordering.of_function(function)
            self._ordering.note(op)
        if old_branches and old_branches.dead:
            _remove_dead(cast(ModelGraph, graph), old_branches.dead)

    def _body_to_inline(self, op: Operation) -> Function | None:
        flow, functions = flow_of(op), callees(op)
        if flow is None or functions is None or flow.kind == "loop":
            return None
        if flow.kind == "call":
            return functions[0] if self._is_inlined(op, functions[0]) else None
        side = taken_side(op, len(functions))
        return None if side is None else functions[side]

    def _is_inlined(self, call: Operation, function: Function) -> bool:
        return (
            self._inlines_calls
            and function.name not in self._kept
            and gradient_type(call) not in self._gradient_types
            and not is_compiled(call)
        )

    def _size(self, body: FunctionBody) -> int:
        """How many nodes a body has once the calls in it are inlined."""
        calls = (
            op
            for op in body.operations
            if (flow := flow_of(op)) and flow.kind == "call"
        )
        inner = (f for op in calls for f in op._functions() if self._is_inlined(op, f))
        return len(body.operations) + sum(self._sizes.get(f, 0) for f in inner)

    def _make_room(self, op: Operation, function: Function, depth: int) -> None:
        if depth >= MOST_NESTED_FUNCTIONS:
            raise op._error(
                f"its functions nest over the limit of {MOST_NESTED_FUNCTIONS} deep"
            )
        if self._sizes.get(function, 0) > self._room:
            raise op._error(
                f"inlining it would pass the limit of {_MOST_NEW_NODES:,} new nodes"
            )
        self._room -= len(function._body.operations)

    def _expand(self, op: Operation, function: Function) -> list[Operation]:
        # A call starts once its inputs are there, even those that it does not read.
        inputs, effect = op._input_edges(), self._ordering.of_function(function)
        before = [*op.control_inputs, *self._ordering.waits(op, inputs, effect)]
        after = [] if effect else self._ordering.waits(op, inputs, Effect.READ)
        return expand(op, function, before, after)

    def _simplify_functions(self, op: Operation, depth: int) -> None:
        """Simplifies the functions of a node that stays, for the constants that it gives them."""
        if functions := callees(op):
            constants = _constant_arguments(op, functions[-1])
            new = [self._simplified_for(op, f, constants, depth) for f in functions]
            if new != functions:
                set_callees(op, new)
                for edge, fact in zip(arguments_of(op), constants, strict=True):
                    if fact:
                        rely_on_value(edge.op, f"'{op.name}' was simplified for it")
        elif (
            (spec := op._find_spec()) and "func" in spec.attr_kinds and not flow_of(op)
        ):
            pairs = (
                (f, self._simplified_for(op, f, (), depth)) for f in op._functions()
            )
            op._graph._change_functions(
                op, {f.name: new for f, new in pairs if new is not f}
            )

    def _simplified_for(
        self,
        op: Operation,
        function: Function,
        constants: Sequence[Fact | None],
        depth: int,
    ) -> Function:
        if (
            function.name in self._kept
            or function._is_generic
            or not function._callees()
        ):
            return function
        key = function, tuple(constants)
        if key not in self._simplified:
            self._make_room(op, function, depth)
            body = copy_body(function)
            for parameter, fact in zip(body.inputs, constants, strict=False):
                if fact:
                    set_fact(parameter.outputs[0], fact)
            self.simplify(body, depth + 1)
            forget_facts(body.operations)
            self._simplified[key] = function
            if body._change_count:
                self._names.add(
                    name := free_name(f"{function.name}_inlined", self._names)
                )
                self._simplified[key] = rewritten(
                    function, body, name, without=["api_implements"]
                )
        return self._simplified[key]


def _constant_arguments(op: Operation, function: Function) -> list[Fact | None]:
    """The value of each argument that is constant, and that no turn of a loop changes."""
    body, is_loop = function._body, flow_of(op) is WHILE
    return [
        (
            None
            if is_loop
            and unforwarded(body.outputs[position]) != Edge(body.inputs[position])
            else constant_value(edge)
        )
        for position, edge in enumerate(arguments_of(op))
    ]


def _remove_dead(graph: ModelGraph, dead: Collection[Operation]) -> None:
    for output in graph._nodes_named(graph._state.outputs):
        if output in dead:
            raise output._error(
                "it is an output, but lies in a branch that is never taken"
            )
    graph._remove(graph._downstream(dead))

"""Carries shapes through a graph: from node to node, into functions and round loops.

A node's `_facts` hold whenever it runs. A built node gets them as it is built, and a
loaded one when they are first asked for.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

from opwright._core._environment import Environment
from opwright._core._function import Function
from opwright._core._operand import Operand
from opwright._core._operation import Operation
from opwright._inference import (
    UNKNOWN,
    Fact,
    Inference,
    Mismatch,
    join,
    named,
    narrowed,
    prepare,
    renewed,
)
from opwright._schema._binding import Binding, keep
from opwright._schema._walk import walk
from opwright.graph._undo import on_undo
from opwright.graph._versions import SCALAR_PLACEHOLDERS_SINCE

Facts: TypeAlias = tuple[Fact, ...]
# The facts of some outputs, and why they are unknown if shapes did not fit.
Outcome: TypeAlias = tuple[Facts, Mismatch | None]

# Past these limits shapes are unknown, which keeps the work linear and the stack short.
_MOST_ROUNDS = 12
_MOST_DEPTH = 24
_MOST_VISITS_PER_FUNCTION = 64
BACK_EDGES = frozenset(["NextIteration", "RefNextIteration"])


def fact_of(operand: Operand[Any]) -> Fact:
    """What is known of an operand of any environment, without running or waiting."""
    op, environment = operand.op, operand._environment
    if environment._keeps_operands:
        if op._facts is None:
            settle([op])
        return (op._facts or ())[operand._index]
    if op.type in ("Const", "VarHandleOp"):
        return rule_of(op._binding)(())[0]
    return named(Fact.of(environment._known_shape(operand)))


def hand_on_fact(operand: Operand[Any], stand_in: Operand[Any]) -> None:
    """Gives an operand's fact to what stands for it in a function."""
    fact = fact_of(operand)
    set_fact(stand_in, fact)
    if fact.has_value and operand._environment._keeps_operands:
        on_undo(setattr, operand.op, "_stand_ins", operand.op._stand_ins)
        operand.op._stand_ins += (stand_in,)


def set_fact(operand: Operand[Any], fact: Fact) -> None:
    """Records what inference cannot see."""
    fact_of(operand)
    facts, index = operand.op._facts or (), operand._index
    operand.op._facts = (*facts[:index], fact, *facts[index + 1 :])


def settle(operations: Iterable[Operation]) -> None:
    """Gives these nodes of a graph, and all that they read, their facts."""
    outcomes = _Query().solve(operations, lambda op: op._facts)
    for op, (facts, mismatch) in outcomes.items():
        op._facts, op._mismatch = facts, mismatch


def rule_of(binding: Binding) -> Inference:
    rule: Inference | None = binding.prepared.get(Fact)
    if rule is None:
        spec = binding.spec
        rule = binding.prepared[Fact] = prepare(spec.shape_rule, spec, binding.attrs)
    return rule


def infer(environment: Environment, binding: Binding, inputs: Facts) -> Outcome:
    """What a node with these inputs would give in a graph."""
    return _Query().infer(environment, binding, inputs)


class _Query:
    """One piece of inference, with what it has spent on functions."""

    def __init__(self) -> None:
        self._depth = 0
        self._visits: Counter[Function] = Counter()

    def infer(self, graph: Any, binding: Binding, inputs: Facts) -> Outcome:
        name, unknown = binding.spec.name, (UNKNOWN,) * len(binding.output_dtypes)
        is_scalar = name == "Placeholder" and binding.attrs.get("shape") == ()
        if is_scalar and graph._header.versions.producer < SCALAR_PLACEHOLDERS_SINCE:
            return unknown, None
        form = _FORMS.get(name)
        try:
            if function := graph._function(name):
                facts, mismatch = self._results(function, inputs)
            elif form and (functions := _functions(graph, binding)):
                facts, mismatch = form(self, functions, inputs)
            else:
                return rule_of(binding)(inputs), None
        except Mismatch as mismatch_found:
            return unknown, mismatch_found.with_traceback(None)
        if mismatch or len(facts) != len(unknown):
            facts = unknown
        if len(shapes := binding.attrs.get("output_shapes", ())) == len(facts):
            with suppress(Mismatch):  # A function's own nodes know better.
                facts = tuple(map(narrowed, facts, shapes))
        return tuple(map(named, facts)), mismatch

    def solve(
        self, roots: Iterable[Operation], given: Callable[[Operation], Facts | None]
    ) -> dict[Operation, Outcome]:
        """The outcomes of the roots and of all that they read, up to `given` facts."""
        pending = [op for op in roots if given(op) is None]
        # For the back edge of each old-style loop, the value that enters the loop.
        entries: dict[Operation, Operand[Any]] = {}

        def sources(op: Operation) -> list[Operation]:
            inputs = inputs_of(op)
            ops = [x.op for x in inputs if given(x.op) is None]
            for edge in (source for source in ops if source.type in BACK_EDGES):
                pending.append(edge)
                entries[edge] = next((x for x in inputs if x.op is not edge), inputs[0])
            return [source for source in ops if source not in entries]

        order = walk(pending, sources)
        found: dict[Operation, Outcome] = {}
        seen: dict[Operation, Facts] = {}
        assumed: dict[Operation, Fact] = {}

        def computed(x: Operand[Any]) -> Fact:
            facts = found[x.op][0] if x.op in found else given(x.op)
            return facts[x._index] if facts else UNKNOWN

        def fact(x: Operand[Any]) -> Fact:
            if x.op not in entries:
                return computed(x)
            if x.op not in assumed:
                assumed[x.op] = _moving(computed(entries[x.op]))
            return assumed[x.op]

        for rounds_left in range(_MOST_ROUNDS, -1, -1):
            if not rounds_left:
                assumed.update(dict.fromkeys(assumed, UNKNOWN))
            for op in order:
                inputs = tuple(map(fact, inputs_of(op)))
                if seen.get(op) != inputs:
                    seen[op], found[op] = inputs, self._outcome(op, inputs)
            widened = {
                edge: join(before, (*found[edge][0], UNKNOWN)[0])
                for edge, before in assumed.items()
            }
            if widened == assumed:
                break
            assumed.update(widened)
        return found

    def _outcome(self, op: Operation, inputs: Facts) -> Outcome:
        if not self._depth:
            self._visits.clear()
        try:
            binding, graph = op._binding, op._graph_of()
        except ValueError:
            return (), None  # No package has its op, so it has no outputs to ask about.
        count = sum(1 if size is None else size for size in binding.input_sizes)
        return self.infer(graph, binding, inputs or (UNKNOWN,) * count)

    def _results(self, function: Function, arguments: Facts) -> Outcome:
        """What one call of a function gives."""
        try:
            body = function._body
        except (KeyError, ValueError):
            return (), None  # Its dtypes are its caller's, or it is damaged.
        outcome: Outcome | None = body._outcomes.get(arguments)
        if outcome is None:
            self._visits[function] += 1
            if (
                len(arguments) != len(body.parameters)
                or self._depth >= _MOST_DEPTH
                or self._visits[function] > _MOST_VISITS_PER_FUNCTION
            ):
                return (UNKNOWN,) * len(body.results), None
            given = {
                p.op: (x,) for p, x in zip(body.parameters, arguments, strict=True)
            }
            self._depth += 1
            found = self.solve(
                [*(x.op for x in body.results), *body.effects], given.get
            )
            self._depth -= 1
            facts = tuple(
                (given.get(x.op) or found[x.op][0])[x._index] for x in body.results
            )
            outcome = keep(body._outcomes, arguments, (facts, _first_mismatch(found)))
        return renewed(outcome[0], arguments), outcome[1]

    def _call(self, functions: Sequence[Function], inputs: Facts) -> Outcome:
        return self._results(functions[0], inputs)

    def _branch(self, functions: Sequence[Function], inputs: Facts) -> Outcome:
        # A branch that does not fit these inputs may be the one that they never take.
        facts, *others = (self._results(each, inputs[1:])[0] for each in functions)
        for other in others:
            facts = tuple(map(join, facts, other))
        return facts, None

    def _loop(self, functions: Sequence[Function], inputs: Facts) -> Outcome:
        """Widens the loop's values until a step keeps what is known of them."""
        cond, body = functions
        facts, mismatch = inputs, None
        for step in range(_MOST_ROUNDS):
            results, problem = self._results(body, tuple(map(named, facts)))
            if len(results) != len(inputs):
                break
            widened = tuple(map(join, facts, results))
            if not step and not self._depth and not self._is_false(cond, inputs):
                # Deeper down, the loop may be one that these inputs never enter.
                first = tuple(
                    a if a == b else _moving(a)
                    for a, b in zip(inputs, results, strict=True)
                )
                mismatch = problem and self._results(body, first)[1]
                mismatch = self._results(cond, first)[1] or mismatch
            if widened == facts:
                return facts, mismatch
            facts = widened
        return (), mismatch

    def _is_false(self, cond: Function, arguments: Facts) -> bool:
        return any(fact.number == 0 for fact in self._results(cond, arguments)[0])


_FORMS: Mapping[str, Callable[[_Query, Sequence[Function], Facts], Outcome]] = {
    **dict.fromkeys(["PartitionedCall", "StatefulPartitionedCall"], _Query._call),
    **dict.fromkeys(["If", "StatelessIf", "Case", "StatelessCase"], _Query._branch),
    **dict.fromkeys(["While", "StatelessWhile"], _Query._loop),
}
CONTROL_FLOW = frozenset(_FORMS)


def _functions(graph: Environment, binding: Binding) -> list[Function]:
    """Those in the op's attrs, or none unless the graph has them all."""
    values = binding.values_of("func")
    found = [f if isinstance(f, Function) else graph._function(f.name) for f in values]
    return [f for f in found if f] if all(found) else []


def inputs_of(op: Operation) -> Sequence[Operand[Any]]:
    """A node's input tensors, or none if they cannot be decoded."""
    try:
        return op._inputs or ()
    except (KeyError, ValueError):
        return ()  # It reads a missing node, or one whose op no package has.


def _moving(fact: Fact) -> Fact:
    """What a value that a loop changes is likely to keep."""
    return Fact(fact.shape, holds=fact.holds)


def _first_mismatch(outcomes: Mapping[Operation, Outcome]) -> Mismatch | None:
    """The first that a function's arguments cause. Its own have been reported."""
    for op, (_, mismatch) in outcomes.items():
        if mismatch and not (op._origin and op._mismatch):
            return Mismatch(f"in its function, at {op._where()}: {mismatch.problem}")
    return None

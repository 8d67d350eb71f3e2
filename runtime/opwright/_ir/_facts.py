"""Carries shapes through a graph: from node to node, into functions and round loops.

A `Fact` is what is known of a tensor before it is computed: its shape, and perhaps its
value. A built node gets its facts as it is built, and any other when they are first asked
for. Only this module writes them.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

from opwright._inference import (
    UNKNOWN,
    Component,
    Elements,
    Fact,
    HandleMismatch,
    Inference,
    Mismatch,
    differ,
    join,
    named,
    narrowed,
    prepare,
    renewed,
    solve,
    spell_elements,
    without_shapes,
)
from opwright._ir._edge import Edge
from opwright._ir._environment import Environment
from opwright._ir._function import Function
from opwright._ir._op_kinds import BACK_EDGES, CONTROL_FLOW, MERGES
from opwright._ir._operand import Operand
from opwright._ir._operation import Operation
from opwright._ir._undo import on_undo
from opwright._ir._versions import SCALAR_PLACEHOLDERS_SINCE
from opwright._schema._binding import Binding, keep
from opwright._schema._spec import AttrSpec
from opwright._schema._walk import walk

Facts: TypeAlias = tuple[Fact, ...]
# The facts of some outputs, and why they are unknown if shapes did not fit.
Outcome: TypeAlias = tuple[Facts, Mismatch | None]

# Past these limits shapes are unknown, which keeps the work linear and the stack short.
_MOST_ROUNDS = 12
_MOST_DEPTH = 24
_MOST_VISITS_PER_FUNCTION = 64
_NOT_BY_RULE_ALONE = frozenset([*CONTROL_FLOW, "Placeholder"])


def fact_of(operand: Operand[Any]) -> Fact:
    """What is known of an operand of any environment, without running or waiting."""
    op, environment = operand.op, operand._environment
    if environment._keeps_operands:
        if op._facts is None:
            settle([op])
        return (op._facts or ())[operand._index]
    if op._facts and operand._dtype._kind == "opaque":
        return op._facts[operand._index]
    if op.type in ("Const", "VarHandleOp"):
        return rule_of(op._binding)(())[0]
    return named(Fact.of(environment._known_shape(operand)))


def fact_of_edge(edge: Edge) -> Fact:
    """What is known of a tensor of a graph, even one of an op that no package has."""
    if edge.op._facts is None:
        settle([edge.op])
    return _at(edge.op._facts, edge)


def _at(facts: Facts | None, edge: Edge) -> Fact:
    return facts[edge[1]] if facts and 0 <= edge[1] < len(facts) else UNKNOWN


def input_fact(value: Any) -> Fact:
    """What is known of an operand, an edge, or a `Constant` that has no node yet."""
    if type(value) is Edge:
        return fact_of_edge(value)
    return rule_of(value.binding)(())[0] if value.op is None else fact_of(value)


def infer_new_node(
    graph: Environment, op: Operation, inputs: Sequence[Any]
) -> Mismatch | None:
    """Gives a node its facts before it is added, and returns what does not fit.

    Each input is an operand or a `Constant`.
    """
    binding = op._binding
    # A plain loop, since this runs for every node and a comprehension costs a call.
    found = []
    for x in inputs:
        known = x.op and x.op._facts
        found.append(known[x._index] if known else input_fact(x))
    facts = tuple(found)
    if (
        binding.spec.name not in _NOT_BY_RULE_ALONE
        and not binding.spec.applies_functions
    ):
        try:
            op._facts = (binding.prepared.get(Fact) or rule_of(binding))(facts)
            return None
        except Mismatch:
            pass  # The general way finds it again, and gives unknown outputs.
    op._facts, op._mismatch = infer(graph, binding, facts)
    return op._mismatch


def forget_facts(operations: Iterable[Operation]) -> None:
    """Makes these nodes infer their facts again, after an edit has changed their inputs."""
    for op in operations:
        op._facts = op._mismatch = None


def rely_on_value(op: Operation, use: str) -> None:
    """Records that `use` holds only for the node's static value, so no feed may change it."""
    on_undo(setattr, op, "_use_of_value", op._use_of_value)
    op._use_of_value = use


def hand_on_fact(operand: Operand[Any], stand_in: Operand[Any]) -> None:
    """Gives what is known of an operand to the operand that stands for it in a function."""
    fact = fact_of(operand)
    set_fact(stand_in, fact)
    if fact.has_value and operand._environment._keeps_operands:
        on_undo(setattr, operand.op, "_stand_ins", operand.op._stand_ins)
        operand.op._stand_ins += (stand_in,)


def hand_on_kind(handle: Operand[Any], parameter: Operand[Any]) -> None:
    """Gives a loop's parameter the kind and the dtypes of the handle that it starts as.

    A body that does not fit these fails in its first step. Shapes may change later.
    """
    set_fact(parameter, without_shapes(fact_of(handle)))


def note_handles(op: Operation, facts: Iterable[Fact]) -> None:
    """Records what the handles of an op that has run hold, where no rule tells it."""
    op._facts = tuple(facts)


def set_fact(operand: Operand[Any], fact: Fact) -> None:
    """Records a fact about an operand that inference cannot see."""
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
    """The facts of the outputs of a node that has this binding and such inputs."""
    return _Query().infer(environment, binding, inputs)


def solve_equations(
    environment: Environment, binding: Binding, inputs: Facts
) -> Mapping[str, Elements]:
    """The components that the op's rule gives each attr of dtypes or shapes, or a `Mismatch`."""
    callee = partial(_Query().callee, environment, binding)
    return solve(binding.spec, binding.attrs, inputs, callee)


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
        flow = CONTROL_FLOW.get(name)
        try:
            if function := graph._function(name):
                facts, mismatch = self._results(function, inputs)
            elif flow and (functions := _functions(graph, binding)):
                form = {"call": self._call, "branch": self._branch, "loop": self._loop}
                facts, mismatch = form[flow.kind](functions, inputs)
            elif binding.spec.applies_functions:
                # Not kept with the binding, which a copy of the graph may share.
                spec, callee = binding.spec, partial(self.callee, graph, binding)
                rule = prepare(spec.shape_rule, spec, binding.attrs, callee)
                return rule(inputs), None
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
        entries: dict[Operation, Edge] = {}

        def sources(op: Operation) -> list[Operation]:
            inputs = op._readable_edges()
            ops = [x[0] for x in inputs if given(x[0]) is None]
            if op.type not in MERGES:
                return ops
            for back in [source for source in ops if source.type in BACK_EDGES]:
                pending.append(back)
                entries[back] = next((x for x in inputs if x.op is not back), inputs[0])
            return [source for source in ops if source not in entries]

        order = walk(pending, sources)
        found: dict[Operation, Outcome] = {}
        seen: dict[Operation, Facts] = {}
        assumed: dict[Operation, Fact] = {}

        def computed(x: Edge) -> Fact:
            outcome = found.get(x[0])
            return _at(outcome[0] if outcome else given(x[0]), x)

        def fact(x: Edge) -> Fact:
            if x.op not in entries:
                return computed(x)
            if x.op not in assumed:
                assumed[x.op] = _moving(computed(entries[x.op]))
            return assumed[x.op]

        if not entries:
            for op in order:
                found[op] = self._outcome(
                    op, tuple(map(computed, op._readable_edges()))
                )
            return found

        for rounds_left in range(_MOST_ROUNDS, -1, -1):
            if not rounds_left:
                assumed.update(dict.fromkeys(assumed, UNKNOWN))
            for op in order:
                inputs = tuple(map(fact, op._readable_edges()))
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
        if self._visits and not self._depth:
            self._visits.clear()
        try:
            binding = op._binding
        except ValueError:
            return (), None  # No package has its op, so it has no outputs to ask about.
        if len(inputs) != binding.input_count:
            inputs = (UNKNOWN,) * binding.input_count
        return self.infer(op._scope._environment, binding, inputs)

    def _results(self, function: Function, arguments: Facts) -> Outcome:
        """The facts of the results of one call of a function."""
        try:
            body = function._body
        except ValueError:
            return (), None  # It is damaged.
        outcome: Outcome | None = body._outcomes.get(arguments)
        if outcome is None:
            self._visits[function] += 1
            if (
                len(arguments) != len(body.inputs)
                or function._is_generic
                or self._depth >= _MOST_DEPTH
                or self._visits[function] > _MOST_VISITS_PER_FUNCTION
            ):
                return (UNKNOWN,) * len(body.outputs), None
            given = {op: (x,) for op, x in zip(body.inputs, arguments, strict=True)}
            self._depth += 1
            found = self.solve(
                [*(x.op for x in body.outputs), *body.effects], given.get
            )
            self._depth -= 1
            facts = tuple(
                _at(given.get(x.op) or found[x.op][0], x) for x in body.outputs
            )
            outcome = keep(body._outcomes, arguments, (facts, _first_mismatch(found)))
        return renewed(outcome[0], arguments), outcome[1]

    def callee(
        self, graph: Environment, binding: Binding, attr: AttrSpec
    ) -> Callable[[Elements], Elements]:
        """What applies the function in an attr to components, as a dataset op does."""
        value = binding.attrs[attr.name]
        function = value if isinstance(value, Function) else graph._function(value.name)
        if function is None or function._is_generic:
            return lambda arguments: None
        takes = tuple(map(Component, function._all_input_dtypes))

        def apply(arguments: Elements) -> Elements:
            if differ(takes, arguments):
                raise HandleMismatch(
                    f"'{attr.label}' takes {spell_elements(takes)}, but the op gives it "
                    f"{spell_elements(arguments)}"
                )
            given = tuple(x.fact for x in arguments or takes)
            facts, mismatch = self._results(function, given)
            if mismatch:
                raise HandleMismatch(mismatch.problem)
            dtypes = function.output_dtypes
            return tuple(map(Component, dtypes, facts or [UNKNOWN] * len(dtypes)))

        return apply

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


def _functions(graph: Environment, binding: Binding) -> list[Function]:
    """The functions in an op's attrs. The list is empty unless the graph has them all."""
    values = binding.values_of("func")
    found = [f if isinstance(f, Function) else graph._function(f.name) for f in values]
    return [f for f in found if f] if all(found) else []


def _moving(fact: Fact) -> Fact:
    """What a value that a loop changes is likely to keep."""
    return Fact(fact.shape, holds=fact.holds)


def _first_mismatch(outcomes: Mapping[Operation, Outcome]) -> Mismatch | None:
    """The first mismatch that a call's arguments cause. Others were reported in tracing."""
    for op, (_, mismatch) in outcomes.items():
        if mismatch and not (op._origin and op._mismatch):
            problem = f"in its function, at {op._where()}: {mismatch.problem}"
            return type(mismatch)(problem)
    return None

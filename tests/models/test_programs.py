"""Random programs start alike in a session, in an export, and in plain Python."""

from dataclasses import dataclass

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opwright as ow
import opwright_tf
from opwright_tf import Ops
from tests.support.loaders import LOADERS, our_session, served

# A random draw is a multiple of this, and all else stays below it.
UNIT = 2**24
INDEX, SMALL = st.integers(0, 30), st.integers(1, 9)
# A value: its kind, a number, a variable, and the earlier value that it waits for.
VALUE = st.tuples(
    st.sampled_from(["constant", "random", "plus", "read", "bump", "again"]),
    SMALL,
    INDEX,
    INDEX,
)
# A step of `on_load`: its kind, two variables, and whether it waits for the one before.
STEP = st.tuples(
    st.sampled_from(["add", "copy", "insert"]), INDEX, INDEX, st.booleans()
)


@dataclass
class Program:
    # Each ends in a variable's initial value.
    variables: list
    given: dict
    on_load: list


PROGRAMS = st.builds(
    Program,
    st.lists(st.lists(VALUE, min_size=1, max_size=3), min_size=1, max_size=5),
    st.dictionaries(st.integers(0, 4), SMALL, max_size=2),
    st.lists(STEP, max_size=4),
)


class InGraph:
    def __init__(self, ops):
        self.ops, self.table = ops, ops.mutable_hash_table(ow.Int64, ow.Int64)

    def constant(self, number):
        return self.ops.constant(number, ow.Int64)

    def random(self):
        limits = self.constant(1), self.constant(2**30)
        return (
            self.ops.random.random_uniform_int(self.ops.zeros([0], ow.Int32), *limits)
            * UNIT
        )

    def plus(self, value, number):
        return value + number

    def read(self, variable, after):
        return variable.read(after=after)

    def bump(self, variable, value):
        return variable.read(after=variable.assign_add(value))

    def variable(self, value):
        return self.ops.variable(value, shape=[])


class InPython:
    """A value is a function, which runs when it is first needed and never again."""

    def __init__(self):
        self.draws = 0

    def constant(self, number):
        return lambda: number

    def random(self):
        self.draws += 1
        return self.constant(UNIT * 1000**self.draws)

    def plus(self, value, number):
        return once(lambda: value() + number)

    def read(self, variable, after):
        return once(lambda: (after(), variable[0])[1])

    def bump(self, variable, value):
        def run():
            amount = value()
            variable[0] += amount
            return variable[0]

        return once(run)

    def variable(self, value):
        return [value()]


def once(compute):
    results = []
    return lambda: results[0] if results else results.append(compute()) or results[0]


def make_variables(program, world, given):
    values, variables = [world.constant(1)], []
    for position, recipe in enumerate(program.variables):
        for kind, number, which, earlier in recipe:
            earlier = values[-1 - earlier % len(values)]
            if kind in ("read", "bump") and variables:
                variable = variables[which % len(variables)]
                values.append(getattr(world, kind)(variable, earlier))
            elif kind == "random":
                values.append(world.random())
            elif kind == "constant":
                values.append(world.constant(number))
            else:
                values.append(
                    earlier if kind == "again" else world.plus(earlier, number)
                )
        value = world.constant(given[position]) if position in given else values[-1]
        variables.append(world.variable(value))
    return variables


def in_python(program):
    variables, table = make_variables(program, InPython(), program.given), -1
    for kind, left, right, _ in program.on_load:
        left, right = (variables[x % len(variables)] for x in (left, right))
        if kind == "insert":
            table = left[0]
        else:
            left[0] = right[0] + (left[0] if kind == "add" else 0)
    return pattern([*(each[0] for each in variables), table])


def build(program, given, is_ordered):
    graph = ow.Graph()
    world = InGraph(ops := Ops(graph))
    variables, steps = make_variables(program, world, given), []
    for kind, left, right, waits in program.on_load:
        left, right = (variables[x % len(variables)] for x in (left, right))
        after = steps[-1:] if waits or is_ordered else ()
        if kind == "insert":
            key, value = world.constant(0), left.read(after=after)
            steps.append(ops.lookup_table_insert(world.table, key, value))
        else:
            update = left.assign_add if kind == "add" else left.assign
            steps.append(update(right.read(after=after)))
    found = ops.lookup_table_find(world.table, world.constant(0), world.constant(-1))
    return graph, variables, steps, ops.stack([*(x.read() for x in variables), found])


def pattern(numbers):
    """The numbers without their random parts, and which of them share those."""
    parts = [divmod(int(number), UNIT) for number in numbers]
    draws = [drawn for drawn, _ in parts]
    return [(draws.index(drawn), rest) for drawn, rest in parts]


def check(folder, program, loaders):
    expected = in_python(program)
    graph, variables, steps, result = build(program, program.given, is_ordered=True)
    with ow.Session(graph) as session:
        session.run(targets=steps)
        assert pattern(session.run(result)) == expected

    with ow.Session(flat := graph.inline()) as session:
        session.run(targets=[flat.operation(step.name) for step in steps])
        assert pattern(session.run(flat.operand(result.name))) == expected

    last = variables[-1].read()
    with ow.Session(graph) as whole, ow.Session(part := graph.prune(last)) as pruned:
        assert pruned.run(part.operand(last.name)) % UNIT == whole.run(last) % UNIT

    graph, variables, steps, result = build(program, {}, is_ordered=False)
    signatures = {"serving_default": ow.Signature({}, {"y": result})}
    given = {v: program.given[n] for n, v in enumerate(variables) if n in program.given}
    try:
        graph.export(folder, signatures, values=given, on_load=steps)
    except ow.ArgumentError as error:
        assert "start from random numbers" in str(error)
        graph, _, steps, result = build(program, program.given, is_ordered=False)
        signatures = {"serving_default": ow.Signature({}, {"y": result})}
        with ow.Session(graph) as session:
            session.snapshot().export(folder, signatures, on_load=steps)
    for loader in loaders:
        assert pattern(served(loader, folder)["y"]) == expected
    ow.Graph.load(folder, opwright_tf).export(folder, {})
    assert pattern(served(loaders[0], folder)["y"]) == expected


@settings(max_examples=20)
@given(PROGRAMS)
def test_an_export_computes_what_a_session_does(tmp_path_factory, program):
    check(tmp_path_factory.mktemp("program"), program, LOADERS[::-1])


@pytest.mark.sweep
@settings(max_examples=200)
@given(PROGRAMS)
def test_many_more_programs(tmp_path_factory, program):
    loaders = (*LOADERS, our_session)
    check(tmp_path_factory.mktemp("program"), program, loaders)

"""Random programs with variables, tables, iterators and assets agree on every path."""

import shutil
from dataclasses import dataclass, field

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opwright as ow
import opwright_grad as grad
from opwright._formats._sorted_table import varint
from opwright_tf import Ops
from tests.support.loaders import our_session, python_v1, python_v2
from tests.support.saved import all_bytes, load, serving
from tests.support.states import NUMBERS, counting, vocabulary

MARKER = 0x5EC2E7_C0FFEE
KINDS = ["variable", "computed", "drawn", "trained", "generator", "table", "vocabulary"]
KINDS += ["iterator", "file"]
WAYS = ["plain", "call", "branch", "loop"]
# A piece of state: its kind, how a step reaches it, and whether the export serves it.
PIECE = st.tuples(st.sampled_from(KINDS), st.sampled_from(WAYS), st.booleans())
PIECES = st.lists(PIECE, min_size=1, max_size=5)
# A step: the piece that it moves on, the piece that it reads, and whether it takes a branch.
STEPS = st.lists(
    st.tuples(st.integers(0, 9), st.integers(0, 9), st.booleans()), max_size=5
)


@dataclass
class Piece:
    """`read` builds an Int64 scalar, and `write` a change by such a scalar."""

    read: object
    write: object = None
    starts: list = field(default_factory=list)


def piece_of(kind, ops, number, file):
    """Every value that it starts with holds `number`."""
    if kind in ("variable", "computed", "drawn"):
        value = ops.constant(number, ow.Int64)
        if kind == "drawn":
            limits = ops.constant(0, ow.Int64), ops.constant(99, ow.Int64)
            value += ops.random.random_uniform_int(ops.zeros([0], ow.Int32), *limits)
        v = ops.variable(value + 1 if kind == "computed" else value, shape=[])
        return Piece(lambda _: v.read(), lambda _, x: v.assign_add(x))
    if kind == "trained":
        w = ops.variable(float(number % 7))
        adam = grad.Adam(ops, [w], 2.0)

        def train(ops, x):
            data = ops.cast(ops.constant(MARKER, ow.Int64) % 7 + x + 1, ow.Float32)
            return adam.minimize(ops, w.read() * data)

        return Piece(lambda ops: ops.cast(w.read(), ow.Int64), train)
    if kind == "generator":
        state = ops.variable([0, 0, number], ow.Int64)
        return Piece(
            lambda ops: ops.cast(
                ops.random.stateful_uniform(state.handle, 1, [1])[0] * 99.0, ow.Int64
            )
        )
    if kind == "table":
        table, key = ops.mutable_hash_table(ow.Int64, ow.Int64), np.int64(1)

        def find(ops):
            return ops.lookup_table_find(table, key, np.int64(-1))

        start = ops.lookup_table_insert(table, np.int64(2), np.int64(number))
        return Piece(
            find,
            lambda ops, x: ops.lookup_table_insert(table, key, find(ops) + x),
            [start],
        )
    if kind == "iterator":
        data = ops.data.range_dataset(number, number + 999, 1, *NUMBERS)
        start, element = counting(ops, data)
        handle = element.op.inputs.iterator
        return Piece(
            lambda ops: ops.data.iterator_get_next(handle, *NUMBERS)[0], None, [start]
        )
    file.write_bytes(np.int64(number).tobytes().hex().encode() + b"\npear\n")
    if kind == "vocabulary":
        fill, line = vocabulary(ops, str(file))
        return Piece(lambda ops: ops.identity(line), None, [fill])
    path = ops.asset(file)
    return Piece(
        lambda ops: ops.cast(ops.strings.length(ops.io.read_file(path)), ow.Int64)
    )


def step_of(ops, target, source, way, is_taken):
    def change(ops):
        x = source.read(ops) % 5 + ops.constant(MARKER, ow.Int64) % 3
        done = target.write(ops, x) if target.write else target.read(ops)
        return ops.with_control_dependencies(done).constant(1)

    if way == "call":
        return ops.call(ops.function(change, []))
    if way == "branch":
        return ops.cond(is_taken, change, lambda ops: ops.constant(0))
    if way == "loop":
        return ops.while_loop(
            lambda _, n: n < 2 * is_taken, lambda ops, n: n + change(ops), 0
        )
    return change(ops)


def check(folder, pieces, steps, later, weights):
    (work := folder / "private").mkdir()
    ops, built = Ops(graph := ow.Graph()), []
    for index, (kind, _, is_served) in enumerate(pieces):
        built.append(
            piece_of(kind, ops, index if is_served else MARKER, work / f"{index}.txt")
        )

    def runs(steps):
        for target, source, is_taken in steps:
            target, source = target % len(built), source % len(built)
            # Two uses of one state in a run have no order.
            other = (
                built[source]
                if source != target
                else Piece(lambda x: x.constant(1, ow.Int64))
            )
            yield step_of(ops, built[target], other, pieces[target][1], is_taken)

    early, late, reads = [*runs(steps)], [*runs(later)], [x.read(ops) for x in built]
    outputs = {f"y{n}": y for n, y in enumerate(reads) if pieces[n][2]}
    outputs["one"] = ops.constant(1)

    def play(session, nodes, fetches):
        for node in nodes:
            session.run(node)
        return [[x.item() for x in session.run(fetches)] for _ in range(2)]

    with ow.Session(graph) as session:
        session.run([start for piece in built for start in piece.starts])
        play(session, early, [])
        session.save(work / "ck")
        snapshots = session.snapshot(), session.snapshot()
        try:
            graph.export(folder / "guessed", serving(**outputs))
        except ow.ArgumentError as error:
            assert "snapshot" in str(error)
        expected = play(session, [], [*outputs.values()])
        session.restore(work)
        resumed = play(session, late, reads)
    with ow.Session(graph) as session:
        session.restore(work)
        assert play(session, late, reads) == resumed
    with ow.Session(snapshot := snapshots[1]) as session:
        late, reads = (
            [snapshot.operand(x.name) for x in each] for each in (late, reads)
        )
        assert play(session, late, reads) == resumed

    kinds = {kind for kind, _, is_served in pieces if is_served}
    try:
        snapshots[0].export(folder / "out", serving(**outputs), weights=weights)
    except ow.ArgumentError as error:
        assert weights == "graph" and "generator" in kinds and "freezes" in str(error)
        return
    shutil.rmtree(work)
    load(folder / "out").export(folder / "again", {})
    paths = [
        (python_v2, "out"),
        (python_v1, "out"),
        (our_session, "out"),
        (python_v2, "again"),
    ]
    if (folder / "guessed").exists() and "generator" not in kinds:
        paths.append((python_v1, "guessed"))
    for loader, name in paths:
        with loader(folder / name) as call:
            results = [call("serving_default", {}) for _ in range(2)]
        assert [[x[key].item() for key in outputs] for x in results] == expected
        data, marker = all_bytes(folder / name), np.int64(MARKER).tobytes()
        # A number is stored as it is, or as a varint. Steps change only its last bits.
        packed = varint(MARKER)
        for secret in (
            marker[2:6],
            packed[2:],
            marker.hex().encode(),
            b"private",
            b"Adam",
        ):
            assert secret not in data


PROGRAMS = PIECES, STEPS, STEPS, st.sampled_from(["checkpoint", "graph"])


@settings(max_examples=20)
@given(*PROGRAMS)
def test_every_path_agrees_with_the_session(
    tmp_path_factory, pieces, steps, later, weights
):
    check(tmp_path_factory.mktemp("program"), pieces, steps, later, weights)


@pytest.mark.sweep
@settings(max_examples=250)
@given(*PROGRAMS)
def test_many_more_programs(tmp_path_factory, pieces, steps, later, weights):
    check(tmp_path_factory.mktemp("program"), pieces, steps, later, weights)

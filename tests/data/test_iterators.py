"""Iterators: eagerly, in functions, and as part of a session's state."""

import json

import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
import opwright_tf
from opwright_data import Dataset
from opwright_tf import Ops
from tests.data.reading import lists, rest
from tests.support.servers import run_isolated


def shuffled(seed=3):
    """A new graph, and the next element of its iterator."""
    ops = Ops(graph := ow.Graph())
    scale = ops.variable(2, ow.Int64, name="scale")
    data = Dataset.range(ops, 10).shuffle(6, seed).repeat(3)
    data = data.map(lambda ops, n: n * scale.read()).batch(2).prefetch(2)
    return graph, data.iterator().get_next()


def test_eager_iterators_are_independent_and_stay_at_their_end():
    data = Dataset.range(Ops(ow.Eager()), 2)
    first, second = iter(data), data.iterator()
    assert lists([next(first), next(second), next(first)]) == lists([0, 0, 1])
    assert [next(first, None), next(first, None)] == [None, None]
    assert [type(element) for element in second] == [tuple]


def test_a_function_takes_one_element_in_each_call():
    ops = Ops(ow.Eager())
    iterator = Dataset.range(ops, 5).iterator()
    step = ops.function(lambda ops: iterator.get_next()[0] * 2)
    traced = tf.function(lambda: iterator.get_next()[0] * 2)
    found = [ops.call(step), ops.call(step), traced(), traced()]
    assert [int(x.numpy()) for x in found] == [0, 2, 4, 6]


def test_an_iterator_that_a_function_makes_starts_in_each_call(graph, ops):
    data = Dataset.range(ops, 4, 9)
    first = ops.call(ops.function(lambda ops: data.iterator().get_next()[0]))
    with ow.Session(graph) as session:
        assert [session.run(first), session.run(first)] == [4, 4]


def test_python_cannot_iterate_where_there_are_no_values(graph, ops):
    eager = Ops(ow.Eager())
    data, computed = Dataset.range(ops, 3), Dataset.range(eager, 3)
    iterator, size = data.iterator(), len(graph.operations)
    for loop in (
        lambda: list(data),
        lambda: next(iterator),
        lambda: eager.function(lambda ops: list(computed)),
        tf.function(lambda: list(computed)),
    ):
        with pytest.raises(TypeError, match=r"iterator\.get_next\(\)"):
            loop()
    assert len(graph.operations) == size


def test_a_session_starts_an_iterator_that_is_added_later(graph, ops):
    with ow.Session(graph) as session:
        (first,) = Dataset.range(ops, 3).iterator().get_next()
        assert session.run(first) == 0
        iterator = Dataset.range(ops.with_sub_scope("more"), 7, 9).iterator()
        assert iterator.initializer.name == "more/Iterator/initializer"
        (second,) = iterator.get_next()
        assert session.run([first, second]) == [1, 7]
        session.run(iterator.initializer)
        assert session.run([first, second]) == [2, 7]


def test_an_iterator_that_needs_a_feed_waits_for_its_initializer(graph, ops):
    rows = ops.placeholder(ow.Int32, shape=[None])
    iterator = Dataset.from_tensor_slices(ops, rows).iterator()
    with ow.Session(graph) as session:
        assert session.run(ops.constant(1)) == 1
        session.run(iterator.initializer, {rows: [5, 6]})
        assert rest(session, iterator.get_next()) == lists(np.int32([5, 6]))


@pytest.mark.parametrize("steps", [0, 2, 5, 7, 15])
def test_a_shuffled_pipeline_resumes_exactly(tmp_path, steps):
    graph, element = shuffled()
    with ow.Session(graph) as session:
        for _ in range(steps):
            session.run(element)
        session.save(tmp_path / "run")
        snapshot = session.snapshot()
        expected = rest(session, element)
        assert len(expected) == 15 - steps
        session.restore(tmp_path / "run")
        assert rest(session, element) == expected
    with ow.Session(snapshot) as session:
        assert rest(session, [snapshot.operand(element[0].name)]) == expected
    graph, element = shuffled()
    with ow.Session(graph) as session:
        session.restore(tmp_path / "run")
        assert rest(session, element) == expected


def test_an_unseeded_shuffle_finishes_its_epoch_as_it_would_have(tmp_path):
    graph, element = shuffled(None)
    with ow.Session(graph) as session:
        session.run(element)
        session.save(tmp_path / "run")
        expected = rest(session, element)
    graph, element = shuffled(None)
    with ow.Session(graph) as session:
        session.restore(tmp_path / "run")
        found = rest(session, element)
    assert (found[:4], len(found)) == (expected[:4], 14)


def test_in_a_snapshot_an_iterator_starts_again_if_its_data_has_changed(graph, ops):
    first = ops.variable(0, ow.Int64)
    (number,) = Dataset.range(ops, first.read(), 9).iterator().get_next()
    with ow.Session(graph) as session:
        session.run(number)
        session.run(first.assign(5))
        snapshot = session.snapshot()
    with ow.Session(snapshot) as session:
        assert session.run(snapshot.operand(number.name)) == 5


@pytest.mark.parametrize("steps", [0, 2])
def test_an_export_starts_its_iterator_and_takes_its_file(graph, ops, tmp_path, steps):
    (file := tmp_path / "lines.txt").write_text("a\nb\nc\nd\n")
    (line,) = Dataset.text_lines(ops, ops.asset(file)).iterator().get_next()
    with ow.Session(graph) as session:
        for _ in range(steps):
            session.run(line)
        source = session.snapshot() if steps else graph
    signature = ow.Signature({}, {"line": line})
    source.export(tmp_path / "model", {"serving_default": signature})
    file.unlink()
    expected = [b"a", b"b", b"c", b"d"][steps : steps + 2]
    loaded = tf.saved_model.load(tmp_path / "model")
    serve = loaded.signatures["serving_default"]
    assert [serve()["line"].numpy() for _ in expected] == expected
    model = ow.Graph.load(tmp_path / "model", opwright_tf)
    with ow.Session(model) as session:
        output = model.signature().outputs["line"]
        assert [session.run(output) for _ in expected] == expected


def test_an_edit_keeps_an_iterator_only_where_it_is_needed(graph, ops):
    scale = ops.variable(2, ow.Int64)
    data = Dataset.range(ops, 1, 4).map(lambda ops, n: n * scale.read())
    (number,) = data.iterator().get_next()
    assert "MakeIterator" not in {
        x.type for x in graph.prune([scale.read()]).operations
    }
    pruned = graph.prune([number])
    with ow.Session(pruned) as session:
        assert rest(session, [pruned.operand(number.name)]) == lists([2, 4, 6])


@pytest.fixture(scope="module")
def on_a_server():
    done = run_isolated(
        "-m", "tests.data.on_a_server", capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_a_server_gives_each_iteration_of_tf_data(on_a_server):
    data = tf.data.Dataset.range(9).shuffle(9, 1).map(lambda n: (tf.range(n), n * 10))
    data = data.padded_batch(4)
    assert on_a_server["passes"] == json.loads(json.dumps([lists(data), lists(data)]))


def test_iterators_on_a_server_are_independent(on_a_server):
    assert on_a_server["pairs"] == [[0, 1], [1, 2], [2, 3]]


def test_on_a_server_out_of_range_in_a_function_is_an_error(on_a_server):
    assert on_a_server["codes"] == ["INVALID_ARGUMENT", "INTERNAL"]


def test_a_server_is_waited_for_once_for_each_element(on_a_server):
    assert on_a_server["waits"] == 10 + 1


def test_a_server_frees_an_abandoned_iterator(on_a_server):
    kept, abandoned = on_a_server["growth"]
    assert kept >= 30 and abandoned <= 10

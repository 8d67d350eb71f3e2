"""`save` takes one moment, and `restore` gives it back exactly or says what it cannot."""

import shutil
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
from opwright.eager import _gate
from tests.support.loaders import LOADERS, served
from tests.support.paths import ROOT
from tests.support.saved import all_bytes, load
from tests.support.states import NUMBERS, counting, mutable_table, vocabulary

v1 = tf.compat.v1


def take(session, operand, count, feeds=None):
    return [session.run(operand, feeds).tolist() for _ in range(count)]


def shuffled_lookups(ops):
    """A pipeline with no seed, a buffer, a thread, and a function that reads a variable."""
    factor = ops.variable(3, ow.Int64)
    times = ops.function(lambda _, n: n * factor.read(), [ow.Int64])
    data = ops.data.range_dataset(0, 1000, 1, *NUMBERS)
    data = ops.data.shuffle_dataset(
        data, 50, 0, 0, ops.random.dummy_seed_generator(), *NUMBERS
    )
    data = ops.data.map_dataset(data, times.captures, times, *NUMBERS)
    return counting(ops, ops.data.prefetch_dataset(data, 4, *NUMBERS))


def starting_by_itself(ops):
    factory = ops.function(lambda ops: ops.data.range_dataset(0, 99, 1, *NUMBERS), [])
    iterator = ops.data.one_shot_iterator(factory, *NUMBERS)
    return ops.no_op(), ops.data.iterator_get_next(iterator, *NUMBERS)[0]


def from_a_variable(ops):
    first = ops.variable(5, ow.Int64)
    return counting(ops, ops.data.range_dataset(first.read(), 99, 1, *NUMBERS))


@pytest.mark.parametrize(
    "build", [counting, shuffled_lookups, starting_by_itself, from_a_variable]
)
def test_an_iterator_goes_on_where_it_stood(build, graph, ops, tmp_path):
    start, element = build(ops)
    with ow.Session(graph) as first, ow.Session(graph) as second:
        first.run(start)
        take(first, element, 3)
        first.save(tmp_path / "a")
        expected = take(first, element, 5)
        second.restore(tmp_path / "a")
        second.save(tmp_path / "b")
        first.restore(tmp_path / "b")
        assert take(first, element, 5) == take(second, element, 5) == expected


@pytest.mark.parametrize("source", ["a feed", "a variable that has changed"])
def test_an_iterator_whose_dataset_is_gone_needs_its_start(
    source, graph, ops, tmp_path
):
    step = ops.variable(2, ow.Int64)
    size = ops.placeholder(ow.Int64) if source == "a feed" else step.read()
    start, element = counting(ops, ops.data.range_dataset(0, 99, size, *NUMBERS))
    feeds = {size: 2} if source == "a feed" else {}
    with ow.Session(graph) as first, ow.Session(graph) as second:
        first.run(start, feeds)
        first.run(element, targets=step.assign(7))
        first.save(tmp_path / "ck")
        with pytest.raises(ValueError, match="'MakeIterator' must first run as it did"):
            second.restore(tmp_path / "ck")
        second.run(start, feeds)
        second.restore(tmp_path / "ck")
        assert take(second, element, 2) == [2, 4]


def seeded(ops):
    return ops.no_op(), ops.random.random_uniform([], ow.Float32, seed=1, name="it")


def seeded_in_a_function(ops):
    return ops.no_op(), ops.call(ops.function(lambda ops: seeded(ops)[1], []))


def queue(ops):
    handle = ops.io.fifo_queue([ow.Int32], shapes=[[]], name="it")
    fill = ops.io.queue_enqueue_many(handle, [ops.constant([1, 2, 3])])
    return fill, ops.io.queue_dequeue(handle, [ow.Int32])[0]


def reader(ops):
    names = ops.io.fifo_queue([ow.String], shapes=[[]])
    fill = ops.io.queue_enqueue(names, [ops.constant(__file__)])
    return fill, ops.io.reader_read(ops.io.text_line_reader(name="it"), names).value


def unstorable_iterator(ops):
    start = ops.function(lambda ops: ops.constant(0, ow.Int64), [])
    next_ = ops.function(lambda _, n: n + 1, [ow.Int64])
    data = ops.data.generator_dataset([], [], [], start, next_, next_, *NUMBERS)
    return counting(ops, data, name="it")


@pytest.mark.parametrize(
    "build", [seeded, seeded_in_a_function, queue, reader, unstorable_iterator]
)
def test_restore_names_what_starts_again(build, graph, ops, tmp_path):
    (start, value), k = build(ops), ops.variable(0, name="k")
    with ow.Session(graph) as session:
        session.save(tmp_path / "before")
        session.run(start)
        first = session.run(value, targets=k.assign(5))
        session.save(tmp_path / "after")
        assert session.snapshot().weights()["k"] == 5
    with ow.Session(graph) as session:
        session.restore(tmp_path / "before")
        with pytest.raises(ValueError, match=r"the state of .*'it' .*`partial=True`"):
            session.restore(tmp_path / "after")
        assert session.run(k.read()) == 0
        session.restore(tmp_path / "after", partial=True)
        assert session.run(k.read()) == 5
        if build is not unstorable_iterator:
            session.run(start)
        assert session.run(value) == first
        with pytest.raises(ValueError, match="'it'"):
            session.restore(tmp_path / "before")


def test_a_checkpoint_of_others_says_nothing_of_random_ops(graph, ops, tmp_path):
    v = ops.variable(seeded(ops)[1], name="v")
    ow.write_checkpoint(tmp_path / "theirs", {"v": 0.5})
    with ow.Session(graph) as session:
        session.run(v.initializer)
        session.save(tmp_path / "ours")
        assert [*ow.read_checkpoint(tmp_path / "ours")] == ["v"]
        session.restore(tmp_path / "theirs")
        seeded(ops)
        with pytest.raises(ValueError, match=r"state of 'it_1' \(RandomUniform\)\."):
            session.restore(tmp_path / "theirs")


def test_a_missing_table_is_always_refused(graph, ops, tmp_path):
    ops.variable(1, name="v"), mutable_table(ops)
    ow.write_checkpoint(tmp_path / "ck", {"v": 2})
    ow.write_checkpoint(
        tmp_path / "unfit", {"v": 2, "table-keys": [1.0], "table-values": [1]}
    )
    with ow.Session(graph) as session:
        with pytest.raises(ValueError, match=r"no value for \['table'\]"):
            session.restore(tmp_path / "ck", partial=True)
        with pytest.raises(ValueError, match="'table-keys' is Float32"):
            session.restore(tmp_path / "unfit")
        assert session.values()["v"] == 1


def test_a_table_that_is_filled_once(graph, ops, tmp_path):
    (file := tmp_path / "words.txt").write_text("fig\npear\n")
    fill, line = vocabulary(ops, str(file))
    with ow.Session(graph) as first, ow.Session(graph) as second:
        first.run(fill)
        first.save(tmp_path / "ck")
        first.restore(tmp_path / "ck")
        second.restore(tmp_path / "ck")
        second.run(fill)
        assert first.run(line) == second.run(line) == 1
    file.write_text("pear\nfig\n")
    with ow.Session(graph) as third:
        third.run(fill)
        with pytest.raises(ValueError, match="'vocabulary' has other entries"):
            third.restore(tmp_path / "ck")


def test_a_dense_table_and_a_list_are_restored(graph, ops, tmp_path):
    table = ops.mutable_dense_hash_table(
        ops.constant(-1), ops.constant(-2), ow.Float32, initial_num_buckets=8
    )
    found = ops.lookup_table_find(table, ops.constant([3]), ops.constant(0.0))
    none = ops.zeros([0], ow.Int32)
    items = ops.variable(ops.tensor_list_from_tensor(ops.constant([1]), none))
    length = ops.tensor_list_length(items.read())
    with ow.Session(graph) as first, ow.Session(graph) as second:
        first.run(
            ops.lookup_table_insert(table, ops.constant([3]), ops.constant([0.5]))
        )
        first.run(
            items.assign(ops.tensor_list_push_back(items.read(), ops.constant(2)))
        )
        first.save(tmp_path / "ck")
        second.restore(tmp_path / "ck")
        assert second.run([found[0], length]) == [0.5, 2]
        with pytest.raises(TypeError, match="has no NumPy form"):
            first.snapshot()


def test_save_takes_one_step_of_a_thread_that_trains(graph, ops, tmp_path):
    start, element = counting(ops, ops.data.range_dataset(0, 2**60, 1, *NUMBERS))
    variables = [ops.variable(np.zeros(20_000, np.int64)) for _ in range(8)]
    step = [v.assign_add(ops.ones([20_000], ow.Int64) + element * 0) for v in variables]
    stop = threading.Event()

    def train():
        while not stop.is_set():
            session.run(step)

    with ow.Session(graph) as session:
        session.run(start)
        (trainer := threading.Thread(target=train)).start()
        try:
            for number in range(8):
                session.save(tmp_path / f"ck-{number}")
        finally:
            stop.set()
            trainer.join()
        for number in range(8):
            session.restore(tmp_path / f"ck-{number}")
            assert np.unique([*session.values().values()]) == [session.run(element)]


def test_save_does_not_wait_for_ever_on_a_queue(graph, ops, tmp_path, monkeypatch):
    monkeypatch.setattr(_gate, "_SECONDS_FOR_A_BLOCKED_RUN", 0.2)
    fill, item = queue(ops)
    step = ops.variable(0, name="sum").assign_add(item)
    with ow.Session(graph) as session:
        (taker := threading.Thread(target=session.run, args=[step])).start()
        while not session._state._gate._running[True]:
            taker.join(0.01)
        session.save(tmp_path / "ck")
        session.run(fill)
        taker.join()
    assert ow.read_checkpoint(tmp_path / "ck")["sum"] == 0


def test_the_latest_checkpoint_is_named_as_tensorflow_names_it(graph, ops, tmp_path):
    v = ops.variable(0, name="v")
    with ow.Session(graph) as session:
        for number in 3, 1, 2, 1:
            session.run(v.assign(number))
            session.save(tmp_path / f"run/schön-{number}")
        (tmp_path / "run").rename(moved := tmp_path / "moved")
        state = tf.train.get_checkpoint_state(str(moved))
        listed = [f"{moved}/schön-{number}" for number in (3, 2, 1)]
        assert state.all_model_checkpoint_paths == listed
        assert tf.train.latest_checkpoint(str(moved)) == listed[-1]
        session.run(v.assign(9))
        session.restore(moved)
        assert session.run(v.read()) == 1

        (tmp_path / "checkpoint").write_text("my notes")
        with pytest.warns(UserWarning, match="stays as it is"):
            session.save(tmp_path / "ck")
        assert (tmp_path / "checkpoint").read_text() == "my notes"


def test_the_latest_checkpoint_of_tensorflow_is_found(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        v, saver = v1.Variable(0, name="v"), v1.train.Saver()
        for number in 1, 2, 3:
            session.run(v.assign(number))
            saver.save(session, str(tmp_path / "run/ckpt"), number)
    (tmp_path / "run/ckpt-1.index").touch()
    (tmp_path / "run").rename(moved := tmp_path / "moved")
    assert ow.read_checkpoint(moved)["v"] == 3
    assert load(moved / "ckpt-1.meta", checkpoint=moved).weights()["v"] == 3
    with pytest.raises(FileNotFoundError, match=r"Did you mean .*/ckpt-3\?"):
        ow.read_checkpoint(moved / "ckpt")


def test_the_example_is_killed_and_goes_on_as_if_it_had_not_been(tmp_path):
    def start(name):
        command = [sys.executable, ROOT / "examples/resume.py"]
        paths = [tmp_path / name, tmp_path / f"{name}-model"]
        return subprocess.Popen([*command, *paths], stdout=subprocess.PIPE, text=True)

    with start("unbroken") as unbroken, start("work") as first:
        for line in first.stdout:
            if line.startswith("step 5:"):
                first.kill()
        expected = unbroken.stdout.readlines()
    assert (unbroken.returncode, first.returncode) == (0, -signal.SIGKILL)
    with start("work") as second:
        lines = second.stdout.readlines()
    assert 1 < len(lines) < len(expected) == 31
    assert lines == expected[-len(lines) :]

    shutil.rmtree(tmp_path / "work")
    assert bytes(tmp_path) not in all_bytes(tmp_path / "work-model")
    words = np.array([[b"great", b"film"]], object)
    for loader in LOADERS:
        (kind,) = served(loader, tmp_path / "work-model", words=words)["kindness"]
        assert f"A great film: {kind:.2f}." in lines[-1]

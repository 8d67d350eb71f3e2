"""What a session has trained is what a snapshot has, and nothing guesses at that."""

import copy
import gc
import threading

import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
import opwright_grad as grad
from opwright_tf import Ops
from tests.support.loaders import LOADERS, cpp, our_session, served
from tests.support.saved import files, load, serving
from tests.support.states import counting, mutable_table, vocabulary

v1 = tf.compat.v1
UNCLEAR = r"a session has changed \['k'\].*session\.snapshot\(\).*`values=\{\}`"


def value_in(graph, name):
    with ow.Session(graph) as session:
        return session.run(graph.operand(name)).tolist()


def copied(graph, y, **options):
    ops = Ops(other := ow.Graph())
    return value_in(other, graph.copy_into(ops, {}, [y], **options)[0].name)


def test_trained_state_is_never_guessed_at(graph, ops, tmp_path):
    y = (k := ops.variable(0, name="k")).read()
    early = graph.prune(y)
    with ow.Session(graph) as session:
        session.run(y)
        graph.export(tmp_path / "untrained", serving(y=y))
        session.run(k.assign_add(3))
        values, snapshot = session.values(), session.snapshot()
    for each in graph, early, graph.inline(), copy.deepcopy(graph):
        own = each.operand(y.name)
        for refused in (
            lambda g=each, y=own: g.export(tmp_path / "refused", serving(y=y)),
            lambda g=each, y=own: copied(g, y),
            each.freeze,
        ):
            with pytest.raises(ow.ArgumentError, match=UNCLEAR):
                refused()
    assert not (tmp_path / "refused").exists()
    for source, given, expected in (
        (graph, {}, 0),
        (graph, values, 3),
        (snapshot, None, 3),
    ):
        source.export(tmp_path / "out", serving(y=y), values=given)
        assert served(cpp, tmp_path / "out") == {"y": expected}
        assert copied(source, y, values=given) == expected
        frozen = source.freeze(values=given)
        assert value_in(frozen, y.name) == expected
        frozen.export(tmp_path / "out", serving(y=frozen.operand(y.name)))


def test_values_cover_what_is_served_and_may_have_more(graph, ops, tmp_path):
    a, b = (ops.variable(1.0, name=name) for name in "ab")
    y = a.read() * b.read()
    step = grad.Adam(ops, [a, b], 0.5).minimize(ops, y)
    with ow.Session(graph) as session:
        session.run(step)
        values = session.values()
    for use in (
        lambda given: graph.export(tmp_path, serving(y=y), values=given),
        lambda given: graph.freeze(values=given),
        lambda given: copied(graph, y, values=given),
    ):
        with pytest.raises(ow.ArgumentError, match=r"it lacks \['b'\].*snapshot"):
            use({a: 2.0})
        use({a: 2.0, b: 3.0})
    assert served(cpp, tmp_path) == {"y": 6}
    assert value_in(graph.prune(y).freeze(values=values), y.name) == pytest.approx(
        0.25, 1e-4
    )
    with pytest.raises(ow.ArgumentError, match="'c' is not a variable"):
        graph.prune(y).freeze(values={**values, "c": 1})


def test_state_that_is_not_served_is_in_nobodys_way(graph, ops, tmp_path):
    y, count = ops.variable(2).read(), ops.variable(0)
    with ow.Session(graph) as session:
        session.run(y, targets=count.assign_add(1))
    graph.export(tmp_path, serving(y=y))
    assert copied(graph, y) == value_in(graph.prune(y).freeze(), y.name) == 2


def test_a_table_keeps_its_entries(graph, ops, tmp_path):
    _, insert, found = mutable_table(ops)
    with ow.Session(graph) as session:
        session.run(insert(42))
        with pytest.raises(ow.ArgumentError, match=r"changed \['table'\]"):
            graph.export(tmp_path / "a", serving(y=found))
        graph.export(
            tmp_path / "a", serving(y=found), values=(values := session.values())
        )
        session.snapshot().export(tmp_path / "b", serving(y=found), weights="graph")
    assert files(tmp_path / "b") == ["saved_model.pb"]
    for loader in (*LOADERS, our_session):
        assert (
            served(loader, tmp_path / "a")
            == served(loader, tmp_path / "b")
            == {"y": 42}
        )
    assert copied(graph, found, values=values) == 42
    assert value_in(graph.freeze(values=values), found.name) == 42
    with pytest.raises(ow.ArgumentError, match="also needs 'table-values'"):
        graph.freeze(values={"table-keys": [1]})
    with pytest.raises(ow.ArgumentError, match=r"the shapes \(1,\) and \(2,\)"):
        graph.freeze(values={"table-keys": [1], "table-values": [1, 2]})


@pytest.mark.parametrize("is_saved_again", [False, True])
def test_a_loaded_table_keeps_its_new_entries(is_saved_again, copy_of, tmp_path):
    path = copy_of("mutable_table")
    if is_saved_again:
        model = tf.saved_model.load(str(path))
        tf.saved_model.save(model, str(path := tmp_path / "again"), model.signatures)
    ops = Ops(graph := load(path))
    (table,) = map(graph.operand, graph._state.tables)
    insert = ops.lookup_table_insert(table, ops.constant(["pear"]), np.int64([42]))
    with ow.Session(graph) as session:
        session.run(insert)
        graph.export(tmp_path / "out", {}, values=session.values())
    for loader in LOADERS:
        pear = np.array([b"pear"], object)
        assert served(loader, tmp_path / "out", x=pear)["y"].tolist() == [42]
    assert tf.saved_model.load(str(tmp_path / "out")).table is not None


def test_a_table_that_a_run_has_filled(graph, ops, tmp_path):
    (file := tmp_path / "words.txt").write_text("fig\npear\n")
    fill, line = vocabulary(ops, str(file))
    with ow.Session(graph) as session:
        session.run(fill)
        snapshot = session.snapshot()
    graph.export(tmp_path / "a", serving(y=line), on_load=fill)
    snapshot.export(tmp_path / "b", serving(y=line), on_load=fill)
    file.unlink()
    snapshot.export(tmp_path / "c", serving(y=line))
    for loader in LOADERS:
        assert [served(loader, tmp_path / x)["y"] for x in "abc"] == [1, 1, 1]


def test_the_start_does_not_run_again_on_a_snapshot(graph, ops, tmp_path):
    v = ops.variable(1, name="v")
    table, insert, found = mutable_table(ops)
    fixed = ops.hash_table(ow.Int32, ow.Int32)
    fill = ops.lookup_table_import(fixed, ops.constant([0]), v.read()[None])
    first = ops.lookup_table_find(fixed, ops.constant(0), ops.constant(-1))
    signatures = serving(v=v.read(), found=found, first=first)
    graph.export(tmp_path, signatures, on_load=[v.assign_add(10), insert(5), fill])
    ops = Ops(loaded := load(tmp_path))
    removal = ops.lookup_table_remove(loaded.operand(table.name), ops.constant([1]))
    with ow.Session(loaded) as session:
        session.run([removal, loaded.variables["v"].assign_add(100)])
        snapshot = session.snapshot()
    snapshot.export(tmp_path, {})
    expected = {"v": 111, "found": -1, "first": 11}
    assert served(our_session, snapshot) == expected
    assert all(served(loader, tmp_path) == expected for loader in LOADERS)


def test_only_a_branch_that_writes_is_a_change(tmp_path):
    module = tf.Module()
    module.k = tf.Variable(2.0, name="k")
    module.serve = tf.function(
        lambda training: {
            "y": tf.cond(
                training, lambda: module.k.assign_add(1.0), module.k.read_value
            )
        },
        input_signature=[tf.TensorSpec([], tf.bool, "training")],
        autograph=False,
    )
    tf.saved_model.save(module, str(tmp_path / "in"), module.serve)
    graph = load(tmp_path / "in")
    with our_session(graph) as call:
        call("serving_default", {"training": False})
        graph.export(tmp_path / "out", {})
    graph.export(tmp_path / "out", {})
    with our_session(graph) as call:
        call("serving_default", {"training": False})
        call("serving_default", {"training": True})
    with pytest.raises(ow.ArgumentError, match=UNCLEAR):
        graph.export(tmp_path / "out", {})


WRITES = {
    "in a call": lambda ops, k: ops.call(ops.function(lambda _: k.assign(5), [])),
    "in a loop": lambda ops, k: ops.while_loop(
        lambda _, n: n < 1, lambda _, n: k.read(after=k.assign_add(1)) + n, 0
    ),
    "by a forwarded handle": lambda ops, k: ops.assign_variable_op(
        ops.identity(k.handle), ops.constant(5)
    ),
    "by a shared name": lambda ops, k: ops.call(
        ops.function(
            lambda ops: ops.assign_variable_op(
                ops.var_handle_op(ow.Int32, [], shared_name="k"), ops.constant(5)
            ),
            [],
        )
    ),
    "by an op with a result": lambda ops, k: ops.resource_count_up_to(
        k.handle, 9, ow.Int32
    ),
    "of the same value": lambda ops, k: k.assign(0),
}


@pytest.mark.parametrize("write", WRITES)
def test_any_write_is_a_change(write, graph, ops):
    step = WRITES[write](ops, ops.variable(0, name="k"))
    session = ow.Session(graph)
    session.run(targets=step)
    del session
    gc.collect()
    with pytest.raises(ow.ArgumentError, match=UNCLEAR):
        graph.freeze()


def test_a_restore_is_a_change(graph, ops, tmp_path):
    ops.variable(0, name="k")
    ow.write_checkpoint(tmp_path / "ck", {"k": 3})
    with ow.Session(graph) as session:
        session.restore(tmp_path / "ck")
        assert session.snapshot().weights()["k"] == 3
    with pytest.raises(ow.ArgumentError, match=UNCLEAR):
        graph.freeze()


def test_a_generator_alone_is_no_change(graph, ops, tmp_path):
    import keras

    state = ops.variable([0, 0, 1], ow.Int64)
    y = ops.random.stateful_uniform(state.handle, 1, [4])
    with ow.Session(graph) as session:
        first = session.run(y)
        graph.export(tmp_path / "first", serving(y=y))
        session.snapshot().export(tmp_path / "second", serving(y=y))
        drawn = [first, session.run(y)]
    for name, expected in zip(["first", "second"], drawn, strict=True):
        assert served(cpp, tmp_path / name)["y"].tolist() == expected.tolist()

    x = keras.Input((4,), name="x")
    model = keras.Model(x, keras.layers.Dropout(0.5)(x, training=True))
    model.export(str(tmp_path / "keras"), verbose=False)
    served(
        our_session, loaded := load(tmp_path / "keras"), x=np.ones((1, 4), np.float32)
    )
    loaded.export(tmp_path / "again", {})


def test_a_snapshot_is_apart_from_every_session_and_array(graph, ops):
    v = ops.variable(np.zeros(2**16, np.int32), name="v")
    step, y = v.assign_add(np.ones(2**16, np.int32)), v.read()[0]
    with ow.Session(graph) as session:
        session.run(step)
        snapshot, values = session.snapshot(), session.values()
        session.run(step)
    graph.copy_into(Ops(other := ow.Graph()), {}, [y], values=values)
    values["v"][:] = snapshot.weights()["v"][:] = 9
    assert other.weights()["v"][0] == 1
    for _ in range(2):
        with ow.Session(snapshot) as session:
            session.run(snapshot.operation(step.name))
            assert session.run(snapshot.operand(y.name)) == 2
    assert [op.name for op in snapshot.operations] == [
        op.name for op in graph.operations
    ]


def test_a_snapshot_has_the_position_of_an_iterator(graph, ops, tmp_path):
    start, element = counting(ops)
    with pytest.raises(
        ow.ArgumentError, match="iterators that nothing fills: 'numbers'"
    ):
        graph.export(tmp_path, serving(y=element))
    with ow.Session(graph) as session:
        session.run(start)
        assert [session.run(element) for _ in range(3)] == [0, 1, 2]
        snapshot = session.snapshot()
    with ow.Session(snapshot) as session:
        assert session.run(snapshot.operand(element.name)) == 3
        assert value_in(session.snapshot().freeze(), element.name) == 4
    assert copied(snapshot, element) == 3
    snapshot.export(tmp_path, serving(y=element))
    assert all(served(x, tmp_path) == {"y": 3} for x in (*LOADERS, our_session))


def test_a_snapshot_is_of_one_moment(graph, ops):
    variables = [ops.variable(np.zeros(20_000, np.int32)) for _ in range(8)]
    step = [v.assign_add(np.ones(20_000, np.int32)) for v in variables]
    stop = threading.Event()

    def train():
        while not stop.is_set():
            session.run(step)

    with ow.Session(graph) as session:
        trainers = [threading.Thread(target=train) for _ in range(2)]
        for each in trainers:
            each.start()
        try:
            taken = [session.snapshot().weights() for _ in range(20)]
            taken += [session.values() for _ in range(20)]
        finally:
            stop.set()
            for each in trainers:
                each.join()
    moments = [np.unique([*each.values()]) for each in taken]
    assert {len(each) for each in moments} == {1}
    assert moments[0] < moments[-1]


def test_a_table_and_a_variable_that_are_references(tmp_path):
    with tf.Graph().as_default(), v1.Session() as session:
        raw, w = tf.raw_ops, v1.Variable(1, name="w", use_resource=False)
        table = raw.MutableHashTable(key_dtype=tf.int32, value_dtype=tf.int32)
        raw.LookupTableInsert(table_handle=table, keys=[1], values=[42], name="insert")
        y = raw.LookupTableFind(table_handle=table, keys=1, default_value=-1) + w
        v1.assign_add(w, 1, name="step")
        session.run(w.initializer)
        v1.saved_model.simple_save(
            session,
            str(tmp_path / "in"),
            {"x": v1.placeholder_with_default(0, [])},
            {"y": y},
        )
    with ow.Session(graph := load(tmp_path / "in")) as session:
        session.run([graph.operation("insert"), graph.operation("step")])
        session.snapshot().export(tmp_path / "out", {})
    assert served(cpp, tmp_path / "out") == {"y": 44}


def test_a_snapshot_takes_what_is_built_after_it_but_for_state(graph, ops, tmp_path):
    v = ops.variable(1)
    with ow.Session(graph) as session:
        session.run(v.assign(3))
        snapshot = session.snapshot()
    twice = ops.function(lambda _: v.read() * 2, [])
    snapshot.export(tmp_path, serving(y=ops.call(twice) + v.read()))
    assert served(cpp, tmp_path) == {"y": 9}
    with pytest.raises(ow.ArgumentError, match=r"'late'.*built after the snapshot"):
        snapshot.prune(ops.variable(1, name="late").read())

"""Running a graph: feeds, fetches, targets, growth and errors."""

import inspect
import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
import opwright_tf
from opwright_tf import Ops, op_class


@pytest.fixture
def session(graph):
    with ow.Session(graph) as session:
        yield session


def here():
    return re.escape(f"{__file__}:{inspect.currentframe().f_back.f_lineno}")


def test_results_are_arranged_like_the_fetches(ops, session):
    top = ops.nn.top_k([1.0, 5.0], 1)
    text, nothing = ops.constant(b"a\x00"), ops.no_op()
    scalar = session.run(text)
    assert (type(scalar), scalar.shape, scalar.item()) == (np.ndarray, (), b"a\x00")
    assert session.run(nothing) is None
    assert session.run([]) == []
    (values, indices), none, _ = session.run((top, nothing, text))
    assert (values.tolist(), indices.tolist(), none) == ([5], [1], None)


def test_feeds_replace_placeholders_or_any_operand(ops, session):
    x = ops.placeholder(ow.Float64, shape=[None])
    doubled = x * 2
    y = doubled + 1
    assert session.run(y, {x: [1, 2]}).tolist() == [3, 5]
    assert session.run(y, {doubled: tf.constant([7.0])}).tolist() == [8]
    assert session.run(y, {x: Ops(ow.Eager()).constant([0.5])}).tolist() == [2]


def test_a_fetched_feed_is_not_the_callers_array(ops, session):
    x, array = ops.placeholder(ow.Int64), np.zeros(3, np.int64)
    for result in session.run([x, ops.identity(x)], {x: array}):
        assert not np.shares_memory(result, array)


def test_wrong_calls_are_refused(ops, session):
    x, line = ops.placeholder(ow.UInt8, shape=[2], name="x"), here()
    foreign = Ops(ow.Graph()).constant(1)
    for call, complaint in [
        (lambda: session.run(x, {x: [1, 300]}), "'x:0'.*300 does not fit UInt8"),
        (lambda: session.run(x, {x: [1, 1.5]}), "cannot become UInt8"),
        (lambda: session.run(x, {x: [1]}), rf"{line}: it has the shape \(2,\)"),
        (lambda: session.run(x, {"x:0": 1}), "a key must be an operand"),
        (lambda: session.run(x, [1]), "must map operands to values"),
        (lambda: session.run("x:0"), "must be an operand"),
        (lambda: session.run(foreign), "not in this session's graph"),
        (lambda: session.run(targets=foreign), "not in this session's graph"),
        (lambda: ow.Session(ops), "takes a Graph"),
    ]:
        with pytest.raises(ow.ArgumentError, match=complaint):
            call()
    with pytest.raises(TypeError, match="no NumPy form"):
        session.run(ops.variable(1).handle)
    session.close()
    with pytest.raises(RuntimeError, match="closed"):
        session.run(x)


def test_variables_start_once_and_last_while_the_graph_grows(graph, ops, session):
    first = ops.variable(1)
    step = first.assign_add(1)
    session.run(targets=[step, step])
    second = ops.variable(first.read() * 10)
    third = ops.variable(second.read() + 1)
    reads = [first.read(after=step), second.read(), third.read()]
    assert session.run(reads) == [3, 20, 21]
    assert session.run(reads) == [4, 20, 21]
    with ow.Session(graph) as other:
        assert other.run(reads) == [2, 10, 11]


def test_an_initial_value_may_come_from_a_feed(ops, session):
    x = ops.placeholder(ow.Int32, name="x")
    value = ops.variable(x).read()
    with pytest.raises(tf.errors.InvalidArgumentError, match="Node 'x'"):
        session.run(value)
    assert [session.run(value, {x: 4}), session.run(value, {x: 5})] == [4, 4]


def test_later_nodes_keep_their_names_and_may_call_functions(ops, session):
    one = ops.with_sub_scope("layer").constant(1)
    assert session.run(one) == 1
    looped = ops.while_loop(lambda _, x: x < 9, lambda _, x: x * 2, one)
    assert session.run(looped) == 16
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"^Node 'layer' "):
        session.run(ops.math.floor_div(looped, 0, name="layer"))


def test_ops_with_references_run(ops, session):
    reference = op_class("VariableV2").create(ops.scope, [], ow.Int32)
    session.run(op_class("Assign").create(ops.scope, reference, 1))
    assert session.run(op_class("AssignAdd").create(ops.scope, reference, 2)) == 3


def test_a_loaded_graph_with_an_old_style_loop_runs_and_grows():
    with tf.Graph().as_default() as theirs:
        entered = tf.raw_ops.Enter(data=0, frame_name="loop")
        limit, step = (
            tf.raw_ops.Enter(data=n, frame_name="loop", is_constant=True)
            for n in (5, 2)
        )
        value = tf.raw_ops.Merge(inputs=[entered, entered], name="merge").output
        go_on = tf.raw_ops.LoopCond(input=value < limit)
        done, again = tf.raw_ops.Switch(data=value, pred=go_on)
        tf.raw_ops.NextIteration(data=again + step, name="next")
        tf.raw_ops.Exit(data=done, name="result")
    graph_def = theirs.as_graph_def()
    next(node for node in graph_def.node if node.name == "merge").input[1] = "next"
    graph = ow.Graph.from_graph_def(graph_def, opwright_tf)
    with ow.Session(graph) as session:
        assert session.run(graph.operand("result:0")) == 6
        assert session.run(graph.operand("result:0") + 1) == 7


FAULTS = {
    "shape": (lambda o: o.math.add([1, 2], [1, 2, 3]), here(), "Dimensions must be"),
    "kernel": (lambda o: o.gather([1, 2], 5, 0), here(), r"not in \[0, 2\)"),
    "no feed": (lambda o: o.placeholder(ow.Int32), here(), "must feed a value"),
    "no kernel": (lambda o: o.math.segment_sum([1], [0], 1), here(), "No OpKernel"),
    "device": (lambda o: o.with_device("/device:GPU:7").math.neg(1), here(), "GPU:7"),
}


@pytest.mark.parametrize("has_run", [False, True])
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.filterwarnings("ignore::opwright.ShapeWarning")  # It is to fail later.
@pytest.mark.lenient
def test_an_error_names_the_node_and_its_line(ops, session, fault, has_run):
    good = ops.constant(1)
    if has_run:
        session.run(good)
    make, line, words = FAULTS[fault]
    bad = make(ops.with_name("culprit"))
    with pytest.raises(tf.errors.OpError) as raised:
        session.run(bad)
    message = str(raised.value)
    place = f"built at {line}, called from {re.escape(__file__)}"
    assert re.match(rf"Node 'culprit\S*' \(\w+\), {place}", message), message
    assert re.search(words, message)
    assert session.run(good + 1) == 2


def test_an_error_in_a_function_names_the_caller(ops, session):
    x = ops.placeholder(ow.Int32)
    divide = ops.function(lambda ops, x: ops.math.floor_div(1, x), [ow.Int32])
    result, line = ops.with_name("caller").call(divide, x), here()
    with pytest.raises(tf.errors.InvalidArgumentError, match=rf"'caller'.*{line}\b"):
        session.run(result, {x: 0})


def test_threads_build_and_run_graphs_of_their_own_or_share_one(graph, session):
    def count(graph, session, step):
        total = Ops(graph).variable(0)
        for _ in range(5):
            session.run(total.assign_add(step))
        return session.run(total.read())

    def count_alone(step):
        with ow.Session(own := ow.Graph()) as own_session:
            return count(own, own_session, step)

    with ThreadPoolExecutor(2) as pool:
        assert [*pool.map(count_alone, [1, 2])] == [5, 10]
        assert [*pool.map(count, [graph] * 2, [session] * 2, [3, 4])] == [15, 20]

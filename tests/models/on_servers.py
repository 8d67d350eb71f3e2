"""Sessions with a `target`. `test_session.py` runs this in a network namespace."""

import sys

import pytest
import tensorflow as tf

import opwright as ow
import opwright_tf
from opwright_tf import Ops
from tests.support.loaders import assert_same, our_session, served
from tests.support.models import example_inputs
from tests.support.servers import Servers


def a_graph_spans_the_cluster(target):
    ops = Ops(graph := ow.Graph())
    total = ops.with_device("/job:worker/task:1").variable(1, name="total")
    added = total.read(after=total.assign_add(ops.with_device("/task:0").math.neg(-2)))
    with (
        ow.Session(graph, target=target) as one,
        ow.Session(graph, target=target) as two,
    ):
        assert [one.run(added), two.run(added), one.run(added)] == [3, 3, 5]
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"^Node 'far"):
            one.run(ops.with_device("/job:worker/task:9").math.neg(1, name="far"))
        assert one.values() == {"total": 5}


def a_loaded_model_runs(target, path):
    graph, inputs = ow.Graph.load(path, opwright_tf), example_inputs("keras_embedding")
    signature = graph.signature()
    with ow.Session(graph, target=target) as session:
        (y,) = session.run(
            [*signature.outputs.values()], {signature.inputs["x"]: inputs["x"]}
        )
    assert_same(
        dict.fromkeys(signature.outputs, y), served(our_session, graph, **inputs)
    )


def a_dead_server_meets_the_timeout(target, kill):
    one = Ops(graph := ow.Graph()).constant(1)
    errors = tf.errors.DeadlineExceededError, tf.errors.UnavailableError
    with (
        ow.Session(graph, target=target) as used,
        ow.Session(graph, target=target) as new,
    ):
        assert used.run(one) == 1
        kill()
        for session in used, new:
            with pytest.raises(errors):
                session.run(one, timeout=0.3)


if __name__ == "__main__":
    with Servers() as servers:
        first, _ = servers.start_cluster(2)
        target = f"grpc://{first.address}"
        a_graph_spans_the_cluster(target)
        a_loaded_model_runs(target, sys.argv[1])
        a_dead_server_meets_the_timeout(target, lambda: servers.kill(first))
    print("checked")

"""An op without a CPU kernel fails with TensorFlow's error class, and with our advice."""

import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
import opwright_tf
from opwright_tf import Ops
from tests.registry.test_kernels import retyped_calls
from tests.support import op_cases, op_docs
from tests.support.missing_kernels import CALLS


def in_a_session(call):
    result = call(Ops(graph := ow.Graph()))
    with ow.Session(graph) as session:
        session.run(result.op)


def loaded_again(call):
    name = call(Ops(built := ow.Graph())).op.name
    graph = ow.Graph.from_graph_def(built.to_graph_def(), opwright_tf)
    with ow.Session(graph) as session:
        session.run(graph.operation(name))


def eagerly(call):
    call(Ops(ow.Eager()))


@pytest.mark.parametrize("run", [eagerly, in_a_session, loaded_again])
@pytest.mark.parametrize("name", CALLS)
def test_the_error_says_what_to_use(name, run):
    call, advice = CALLS[name]
    for _ in range(3):  # A call that is repeated may take a shorter path.
        with pytest.raises(tf.errors.OpError) as caught:
            run(call)
        ours, theirs = caught.value.message.split("\nTensorFlow says: ")
        assert advice in ours and "kernel" in theirs.lower()


def test_the_error_keeps_its_class():
    with pytest.raises(tf.errors.OpError) as theirs:
        tf.raw_ops.Cholesky(input=np.float16([[1]]))
    with pytest.raises(type(theirs.value)) as ours:
        eagerly(CALLS["a dtype"][0])
    assert theirs.value.message.splitlines()[0] in ours.value.message


@pytest.mark.parametrize("run", [eagerly, in_a_session])
def test_another_failure_gets_no_advice(run):
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        run(lambda ops: ops.math.segment_sum_v1([1.0, 2.0], [1, 0]))
    assert "CPU kernel" not in caught.value.message


def test_every_dtype_without_a_kernel_is_named():
    scope, entries, count = Ops(ow.Eager()).scope, op_docs.ours(), 0
    for call, dtype in retyped_calls(entries):
        if any(arg.handle for arg in entries[call.op].api_def.in_arg):
            continue  # An array takes the dtype that the handle holds.
        if entries[call.op].kernels.lacks("cpu", {"T": [dtype]}):
            with pytest.raises(tf.errors.NotFoundError) as caught:
                op_cases.build(call, scope)
            name = tf.as_dtype(dtype).name
            assert f"no cpu kernel for {name} in " in caught.value.message.lower()
            count += 1
    assert count > 50

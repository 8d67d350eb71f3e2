"""An op fails after its call has returned."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import opwright as ow
from opwright._calls._build import build
from opwright._ir._results import op_class_for
from opwright._schema._spec import OpSpec
from opwright.remote import RemoteError
from opwright_tf import Ops


def _fail(ops, name=None):
    return ops.reshape([1, 2], [3], name=name)


def test_the_error_names_the_op_and_the_line(ops, server):
    a = ops.ones([2, 3]) + 1.0
    line = sys._getframe().f_lineno + 1
    b = ops.linalg.mat_mul(a, a, name="product")
    c = b + 1.0
    with pytest.raises(RemoteError) as caught:
        c.numpy()
    assert type(caught.value) is RemoteError
    assert caught.value.code == "INVALID_ARGUMENT"
    assert str(caught.value).startswith(
        f"linalg.MatMul 'product', called at {__file__}:{line}, failed on "
        f"{server.address}: Matrix size-incompatible"
    )
    assert (a + 1.0).numpy().tolist() == [[3] * 3] * 2
    for use in (b.numpy, lambda: c.shape, lambda: (c * 2.0).numpy()):
        with pytest.raises(RemoteError, match="'product'"):
            use()


KINDS = ["kept", "dropped", "no output", "two outputs", "upload", "free", "function"]


def test_exactly_the_ops_before_a_failure_run(remote, ops):
    nothing = ops.function(lambda ops, x: x, [ow.Int32])

    @given(st.lists(st.sampled_from(KINDS), max_size=25), st.data())
    def check(kinds, data):
        count, kept = ops.variable(0), []
        place = data.draw(st.integers(0, len(kinds)))

        def run(kinds):
            for kind in kinds:
                if kind == "kept":
                    kept.append(ops.identity(7))
                elif kind == "dropped":
                    ops.identity(0)
                elif kind == "no output":
                    count.assign_add(1)
                elif kind == "two outputs":
                    kept.append(ops.unstack([0, 7], 2)[1])
                elif kind == "upload":
                    kept.append(ops.identity(np.full(1000, 7))[0])
                elif kind == "function":
                    kept.append(ops.call(nothing, 7))
                elif kept:
                    kept[0] = None

        run(kinds[:place])
        good = len(kept)
        if data.draw(st.booleans()):
            _fail(ops, "culprit")
        else:
            ops.assign_add_variable_op(count.handle, [1, 2], name="culprit")
        run(kinds[place:])
        with pytest.raises(RemoteError, match="'culprit'"):
            remote.sync()
        assert count.read().numpy() == kinds[:place].count("no output")
        assert all(x is None or x.numpy() == 7 for x in kept[:good])
        for x in kept[max(good, 1) :]:
            with pytest.raises(RemoteError, match="'culprit'"):
                x.numpy()

    check()


def test_a_failure_deep_in_a_long_run(remote, ops):
    count = ops.variable(0)
    for n in range(1500):
        count.assign_add([1, 1] if n == 1234 else 1)
    with pytest.raises(RemoteError, match="AssignAddVariableOp"):
        remote.sync()
    assert count.read().numpy() == 1234


def test_a_loop_that_never_waits_still_learns_of_it(ops):
    _fail(ops)
    with pytest.raises(RemoteError, match="Reshape"):
        for _ in range(5000):
            ops.no_op()


def test_what_was_skipped_is_sent_when_it_is_needed_again(remote, ops):
    large = ops.constant(np.ones(5000, np.int32))
    size = ops.function(lambda ops, x: ops.size(x), [ow.Int32])
    _fail(ops)
    ops.call(size, large)
    with pytest.raises(RemoteError):
        remote.sync()
    assert ops.call(size, large).numpy() == 5000


def test_a_failure_stays_in_its_thread(remote, ops):
    count = ops.variable(0)
    with ThreadPoolExecutor(1) as other:
        bad = other.submit(_fail, ops).result()
        count.assign_add(1)
        assert count.read().numpy() == 1
        with pytest.raises(RemoteError, match="Reshape"):
            (bad + 1).numpy()
        with pytest.raises(RemoteError, match="Reshape"):
            other.submit(remote.sync).result()


def test_closing_raises_what_nobody_has_seen(server):
    with pytest.raises(RemoteError, match="Reshape"), ow.Remote(server.address) as r:
        _fail(Ops(r))


def test_closing_does_not_hide_another_exception(server):
    with pytest.raises(KeyError) as caught, ow.Remote(server.address) as remote:
        _fail(Ops(remote))
        raise KeyError
    assert "Reshape" in caught.value.__notes__[0]


def test_an_op_that_the_server_lacks(remote, ops):
    build(op_class_for(OpSpec('name: "Unheard"')), ops.scope)
    with pytest.raises(RemoteError, match=r"^Unheard, called at") as caught:
        remote.sync()
    assert caught.value.code == "NOT_FOUND"


@pytest.mark.parametrize(
    "text", ["Stream removed", "é" * 20_000], ids=["words", "long"]
)
def test_no_text_of_an_error_loses_the_context(remote, ops, text):
    ops.strings.to_number(text)
    with pytest.raises(RemoteError) as caught:
        remote.sync()
    assert caught.value.code == "INVALID_ARGUMENT"
    assert ops.identity(1).numpy() == 1


def test_a_failure_inside_a_function(ops):
    broken = ops.function(lambda ops: ops.math.floor_div(1, 0, name="inner"), [])
    with pytest.raises(RemoteError, match=r"(?s)PartitionedCall.*inner"):
        ops.call(broken).numpy()
    assert ops.call(ops.function(lambda ops: ops.constant(1), [])).numpy() == 1


def test_the_branch_not_taken_has_no_value(ops):
    untaken, taken = ops.switch_cond(5, True)
    assert taken.numpy() == 5
    with pytest.raises(RemoteError, match="no value"):
        untaken.numpy()

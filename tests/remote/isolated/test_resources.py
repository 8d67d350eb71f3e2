"""Each resource on a server is its own, and goes with its last handle."""

import gc

import pytest

import opwright as ow
from opwright.remote import RemoteError
from tests.support.environments import values
from tests.support.resources import (
    HOLDERS,
    PAIRS,
    TABLES,
    destroyed,
    destroyed_variables,
    filled_queue,
)


@pytest.mark.parametrize("kind", PAIRS)
def test_two_resources_are_apart_unless_they_share_a_name(ops, kind):
    assert values(PAIRS[kind](ops)) == [1, 0]
    assert values(ops.call(ops.function(lambda ops: PAIRS[kind](ops)))) == [1, 0]
    assert values(PAIRS[kind](ops, shared_name="one")) == [1, 1]


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_queue_lives_just_as_long_as_anything_holds_it(ops, holder):
    queue = filled_queue(ops)
    by_name = ops.io.parse_tensor(ops.io.serialize_tensor(queue), ow.Resource)
    size = HOLDERS[holder](ops, queue)
    del queue
    gc.collect()
    assert int(size()) == int(ops.io.queue_size(by_name)) == 1
    del size
    gc.collect()
    with pytest.raises(RemoteError, match="does not exist"):
        ops.io.queue_size(by_name).numpy()


def test_a_resource_that_was_never_made_fails_once(ops, remote):
    ops.io.fifo_queue([ow.Int32], shapes=[[1], [2]])
    with pytest.raises(RemoteError, match="FifoQueue"):
        remote.sync()
    gc.collect()
    assert int(ops.io.queue_size(filled_queue(ops))) == 1


def test_variables_have_distinct_names(ops):
    names = [ops.variable(0, name=name).name for name in (None, None, "w", "w")]
    assert names == ["Variable", "Variable_1", "w", "w_1"]


def test_a_destroyed_variable_has_no_value_until_it_gets_a_new_one(ops):
    assert values(destroyed_variables(ops)) == [False, False, 2, 2]


@pytest.mark.parametrize("make", TABLES)
def test_a_destroyed_table_is_gone(ops, make):
    with pytest.raises(RemoteError, match="does not exist"):
        ops.lookup_table_size(destroyed(ops, make)).numpy()

"""Each resource is its own unless it is given a name, and goes with its last handle."""

import gc
import uuid

import pytest
import tensorflow as tf

import opwright as ow
import opwright_tf
from opwright import exact
from opwright.eager import _adapter
from opwright_codegen import _bundled
from opwright_tf import Ops
from tests.support.command import python
from tests.support.environments import LOCAL, eagerly, in_a_graph
from tests.support.paths import ROOT
from tests.support.resources import (
    HOLDERS,
    PAIRS,
    TABLES,
    destroyed,
    destroyed_variables,
    filled_queue,
)


@pytest.fixture
def eager():
    return Ops(ow.Eager())


@pytest.mark.parametrize("run", LOCAL)
@pytest.mark.parametrize("kind", PAIRS)
def test_two_resources_are_apart_unless_they_share_a_name(run, kind):
    assert run(PAIRS[kind]) == [1, 0]
    assert run(PAIRS[kind]) == [1, 0]
    assert run(lambda ops: PAIRS[kind](ops, shared_name=uuid.uuid4().hex)) == [1, 1]


@pytest.mark.parametrize("run", LOCAL[:2])
def test_every_op_that_needs_nothing_else_gives_a_new_handle(run):
    specs = (opwright_tf.op_class(name) for name in sorted(_bundled.op_names()))
    makers = [
        each
        for each in specs
        if each._spec.makes_resource
        and each._spec.cpu_kernels != []
        and not each._spec.inputs
        and all(attr.default is not None for attr in each._spec.attrs.values())
    ]
    assert len(makers) >= 9

    def program(ops):
        handles = [each.create(ops.scope) for each in makers for _ in range(2)]
        return [ops.io.serialize_tensor(handle) for handle in handles]

    assert len({*run(program)}) == 2 * len(makers)


def test_a_node_name_shares_a_table_if_the_caller_says_so(eager):
    def table(name):
        return eager.mutable_hash_table(
            ow.Int64, ow.Int64, use_node_name_sharing=True, name=name
        )

    one = eager.constant([1], ow.Int64)
    eager.lookup_table_insert(table("by_node_a"), one, one)
    sizes = [int(eager.lookup_table_size(table(f"by_node_{x}"))) for x in "ab"]
    assert sizes == [1, 0]


@pytest.mark.parametrize("run", LOCAL[:2])
def test_a_function_has_one_resource_for_all_its_calls_and_its_twin_another(run):
    def add(ops):
        queue = ops.io.fifo_queue([ow.Int32])
        ops.io.queue_enqueue(queue, [1])
        return ops.io.queue_size(queue)

    def program(ops):
        sizes, (first, twin) = [], (ops.function(add), ops.function(add))
        for function in first, first, twin:
            sizes.append(ops.with_control_dependencies(sizes).call(function))
        return sizes

    assert run(program) == [1, 2, 1]


def test_a_function_cannot_make_a_resource_from_its_own_values(ops):
    def make(ops, key):
        return ops.mutable_dense_hash_table(key, -2, ow.Int32)

    with pytest.raises(ow.ArgumentError, match=r"'empty_key'.*Make it outside"):
        ops.function(make, [ow.Int32])


def test_exact_keeps_tensorflows_meaning_for_its_own_ops_alone():
    def program(ops):
        other = Ops(ops.scope.environment)
        ops.math.neg(1)
        exact.begin(ops, producer=2474)
        with pytest.warns(ow.ShapeWarning):
            ops.math.add([1, 2], [1, 2, 3])
        with pytest.raises(ow.ArgumentError):
            other.math.add([1, 2], [1, 2, 3])
        return [*PAIRS["variable"](ops), *PAIRS["variable"](other)]

    assert in_a_graph(program) == [1, 1, 1, 0]


def is_alive(description):
    """Whether the queue of a serialized handle exists."""
    try:
        tf.raw_ops.QueueSizeV2(handle=tf.io.parse_tensor(description, tf.resource))
    except tf.errors.NotFoundError:
        return False
    return True


@pytest.mark.parametrize("holder", HOLDERS)
def test_a_queue_lives_just_as_long_as_anything_holds_it(eager, holder):
    queue = filled_queue(eager)
    description = tf.io.serialize_tensor(queue)
    size = HOLDERS[holder](eager, queue)
    del queue
    gc.collect()
    assert int(size()) == 1 and is_alive(description)
    del size
    gc.collect()
    assert not is_alive(description)


def test_a_dropped_queue_leaves_no_function_and_may_go_during_a_trace(eager):
    before = _adapter.context.context().list_function_names()
    queues = [eager.io.fifo_queue([ow.Int32])]
    (made,) = _adapter.context.context().list_function_names() - before
    description = tf.io.serialize_tensor(queues[0])
    tf.function(lambda: queues.clear(), autograph=False)()
    assert not is_alive(description)
    assert not _adapter.has_eager_function(made)


def test_a_table_goes_with_its_last_handle_even_if_that_is_tensorflows():
    program = """
        import os
        os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"  # Its allocator keeps what is freed.
        import tensorflow as tf, opwright as ow
        from benchmarks.harness import memory
        from opwright_tf import Ops
        from tests.support.resources import large_table
        ops = Ops(ow.Eager())
        handle = tf.identity(tf.convert_to_tensor(large_table(ops, 2**26)))
        print(int(ops.lookup_table_size(handle)))
        held = memory()
        del handle
        print(held - memory() > 2**27)"""
    assert python(program, cwd=ROOT).split() == ["0", "True"]


def test_a_destroyed_variable_has_no_value_until_it_gets_a_new_one():
    assert eagerly(destroyed_variables) == [False, False, 2, 2]


@pytest.mark.parametrize("make", [*TABLES, filled_queue])
def test_a_destroyed_resource_is_gone(eager, make):
    handle = destroyed(eager, make)
    size = eager.io.queue_size if make is filled_queue else eager.lookup_table_size
    with pytest.raises(tf.errors.NotFoundError):
        size(handle)


def test_a_function_cannot_destroy_what_only_its_last_handle_frees(eager):
    variable = eager.variable(1)
    with pytest.raises(ow.ArgumentError, match="Destroy it outside"):
        eager.function(lambda ops: [ops.destroy_resource_op(variable.handle)])
    with pytest.raises(ow.ArgumentError, match="Destroy it outside"):
        tf.function(
            lambda: eager.destroy_resource_op(variable.handle), autograph=False
        )()
    assert int(variable.read()) == 1


def test_variables_have_distinct_names_that_the_next_run_has_too():
    program = """
        import opwright as ow
        from opwright_tf import Ops
        for _ in range(2):
            ops = Ops(ow.Eager())
            layer = ops.with_sub_scope("layer")
            made = [ops.variable(0), ops.variable(0), layer.variable(0)]
            made += [ops.variable(0, name=x) for x in ("w", "w_2", "w", "w", "w_1")]
            print(*(v.name for v in made))"""
    named = "w w_2 w_1 w_3 w_1_1"
    assert python(program).splitlines() == [
        f"Variable Variable_1 layer/Variable {named}",
        f"Variable_2 Variable_3 layer/Variable_1 {named}",
    ]

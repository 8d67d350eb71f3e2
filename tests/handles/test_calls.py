"""A call is held against what its handles hold, in every local environment."""

import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
from opwright_proto.attr_value_pb2 import NameAttrList
from opwright_tf import Ops
from tests.handles import programs
from tests.handles.programs import F32, I64, first, numbers, table
from tests.support.environments import LOCAL


@pytest.fixture
def eager():
    return Ops(ow.Eager())


@pytest.fixture(params=[ow.Graph, ow.Eager])
def anywhere(request):
    return Ops(request.param())


@pytest.mark.parametrize("name", programs.MISTAKES)
def test_a_mistake_is_refused_each_time(anywhere, name):
    for _ in range(3):
        programs.assert_refused(anywhere, name)


@pytest.mark.parametrize("name", programs.MISTAKES)
def test_a_mistake_is_refused_in_a_function_and_in_a_trace(eager, name):
    eager.function(lambda ops: programs.assert_refused(ops, name))
    refuse = tf.function(lambda: programs.assert_refused(eager, name), autograph=False)
    refuse.get_concrete_function()


@pytest.mark.parametrize("run", LOCAL)
@pytest.mark.parametrize("program", programs.WORKING)
def test_what_follows_from_a_handle_need_not_be_said(program, run):
    assert run(lambda ops: [*program(ops)]) == programs.WORKING[program]


def test_an_error_says_where_the_handle_comes_from(ops):
    handle = ops.mutable_hash_table(ow.String, I64, name="words")
    with pytest.raises(ow.ArgumentError) as error:
        ops.data.iterator_get_next(handle)
    line = "'iterator' is a Table of (String [], Int64 []). It comes from 'words'"
    assert line in str(error.value)


def test_repeated_calls_tell_tables_apart(anywhere):
    tables = {dtype: table(anywhere, dtype) for dtype in (I64, F32, ow.Int32)}
    other, keys = programs.iterator(anywhere), anywhere.constant(["a"])
    default = anywhere.constant(-1, I64)
    for _ in range(4):
        for dtype, handle in tables.items():
            assert anywhere.lookup_table_find(handle, keys, -1).dtype is dtype
        anywhere.lookup_table_find(tables[I64], keys, default)
        anywhere.lookup_table_size(tables[I64])
        with pytest.raises(ow.ArgumentError, match=r"holds \(String \[\], Float32"):
            anywhere.lookup_table_find(tables[F32], keys, default)
        with pytest.raises(ow.ArgumentError, match="but is an Iterator"):
            anywhere.lookup_table_size(other)


def test_a_list_from_a_repeated_call_keeps_its_dtype(eager):
    lists = {x: eager.empty_tensor_list([], -1, x) for x in (I64, ow.Float64)}
    for _ in range(5):
        for dtype, items in lists.items():
            lists[dtype] = eager.identity(eager.tensor_list_push_back(items, 1))
    for dtype, items in lists.items():
        assert repr(items).endswith(f"a TensorList of {dtype}>")
        assert eager.tensor_list_stack(items, [], dtype).numpy().tolist() == [1] * 5


def test_repeated_calls_see_each_new_shape_and_value(eager):
    for size in 1, 2, 3, 4:
        rows = eager.data.tensor_dataset([eager.zeros([size])], [[None]])
        batches = eager.data.batch_dataset(
            rows, eager.constant(size, I64), True, [F32], [[None, None]]
        )
        assert repr(batches).endswith(f"of Float32 [{size}, {size}]>")


def test_repeated_calls_work_out_their_attrs_for_each_handle(anywhere):
    for dtype, size in [(F32, 1), (F32, 2), (I64, 2)] * 4:
        rows = anywhere.data.tensor_dataset([anywhere.zeros([size], dtype)])
        (row,) = results = first(anywhere, rows)
        assert (row.dtype, results.attrs.output_shapes) == (dtype, ((size,),))


def test_only_the_types_may_be_given(anywhere):
    taken = anywhere.data.take_dataset(numbers(anywhere), 1, [I64])
    assert taken.attrs.output_shapes == ((),)


def test_where_nothing_is_known_the_call_passes(ops):
    handle, data = ops.placeholder(ow.Resource), ops.placeholder(ow.Variant)
    assert ops.lookup_table_find(handle, ["a"], -1).dtype is ow.Int32
    assert ops.data.iterator_get_next(handle, [F32], [[2]])[0].static_shape == (2,)
    mapped = ops.data.map_dataset(data, [], programs.same(ops, F32))
    assert mapped.attrs.output_types == (F32,)
    taken = ops.data.take_dataset(data, 1, [F32])
    assert taken.attrs.output_shapes == (ow.UNKNOWN_RANK,)


def test_a_handle_that_tensorflow_made_passes(eager):
    theirs = tf.lookup.experimental.MutableHashTable(tf.string, tf.int32, 0)
    for _ in range(3):
        found = eager.lookup_table_find(theirs.resource_handle, ["a"], -1)
        assert found.numpy().tolist() == [-1]


def unknown_dataset(ops):
    return ops.placeholder(ow.Variant, name="data")


@pytest.mark.parametrize(
    ("call", "hint"),
    [
        (
            lambda ops: ops.data.take_dataset(unknown_dataset(ops), 1),
            "argument 'output_types': it must be given here, since the contents of "
            "'input_dataset' are unknown. It comes from 'data' (Placeholder)",
        ),
        (
            lambda ops: ops.data.zip_dataset([numbers(ops), unknown_dataset(ops)]),
            "the contents of 'input_datasets[1]' are unknown",
        ),
        (
            lambda ops: ops.data.optional_get_value(ops.data.optional_none()),
            "(OptionalNone)",
        ),
        (
            lambda ops: ops.data.flat_map_dataset(
                ops.data.window_dataset(numbers(ops), 2, 2, 1, False),
                [],
                programs.same(ops, ow.Variant),
            ),
            "'f' returns a handle whose contents are unknown",
        ),
        (
            lambda ops: ops.data.map_dataset(
                numbers(ops), [], NameAttrList(name="elsewhere")
            ),
            "'f' only names a function",
        ),
        (
            lambda ops: ops.data.map_dataset(
                numbers(ops), [], ops.function(lambda _, x: None, [I64])
            ),
            "elements would be empty",
        ),
    ],
)
def test_an_attr_that_does_not_follow_is_asked_for_with_the_cause(ops, call, hint):
    with pytest.raises(ow.ArgumentError) as error:
        call(ops)
    assert hint in str(error.value)


@pytest.mark.lenient
def test_a_lenient_graph_warns_unless_it_lacks_an_attr(ops):
    with pytest.warns(ow.ShapeWarning, match="must be an Iterator, but is a Table"):
        ops.data.iterator_get_next(table(ops), [I64], [[]])
    with pytest.raises(ow.ArgumentError, match="must be an Iterator, but is a Table"):
        ops.data.iterator_get_next(table(ops))


@pytest.mark.filterwarnings("error")
def test_code_that_cannot_run_is_not_checked(ops):
    handle = programs.iterator(ops)
    ops.cond(
        ops.constant(False),
        lambda ops: ops.lookup_table_size(handle),
        lambda ops: first(ops, numbers(ops))[0],
    )


def test_an_eager_branch_is_checked_for_kinds_and_dtypes_but_not_for_shapes(eager):
    handle = eager.io.fifo_queue([F32], shapes=[[2]])

    def put_pairs(x):
        def put(ops):
            ops.io.queue_enqueue(handle, [x])
            return ops.constant(1)

        return eager.cond(eager.size(x) == 2, put, lambda ops: ops.constant(0))

    assert [int(put_pairs(eager.zeros([n]))) for n in (2, 3)] == [1, 0]
    with pytest.raises(ow.ArgumentError, match="is Int64, but 'handle' holds Float32"):
        put_pairs(eager.zeros([2], I64))


@pytest.mark.parametrize("is_exact", [True, False])
def test_a_batch_size_may_be_fed_unless_it_gave_a_shape(graph, ops, is_exact):
    size = ops.constant(2, I64)
    (batch,) = first(ops, ops.data.batch_dataset(numbers(ops), size, is_exact))
    with ow.Session(graph) as session:
        if is_exact:
            with pytest.raises(ow.ArgumentError, match="gives the shape of 'Batch"):
                session.run(batch, {size: np.int64(3)})
        else:
            assert session.run(batch, {size: np.int64(3)}).tolist() == [0, 1, 2]


def test_a_repr_says_what_a_handle_is(anywhere):
    assert repr(table(anywhere)).endswith(", a Table of (String [], Int64 [])>")
    assert repr(anywhere.data.optional_none()).endswith(", an Optional>")

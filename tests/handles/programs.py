"""Mistakes with handles, and programs that leave out what a handle tells.

They need no TensorFlow, so that the tests on real servers can share them.
"""

import pytest

import opwright as ow

I64, F32 = ow.Int64, ow.Float32


def numbers(ops, stop=5):
    return ops.data.range_dataset(0, stop, 1, [I64])


def table(ops, value=I64):
    return ops.mutable_hash_table(ow.String, value)


def iterator(ops, dtypes=(I64,), shapes=((),)):
    return ops.data.anonymous_iterator(dtypes, shapes)


def variable(ops, dtype=F32):
    """The handle of a variable of two elements, which a function can make too."""
    return ops.var_handle_op(dtype, [2])


def floats_list(ops):
    return ops.empty_tensor_list([], -1, F32)


def queue(ops):
    return ops.io.fifo_queue([I64, ow.Float64], shapes=[[], [2]])


def same(ops, *dtypes):
    return ops.function(lambda _, *xs: xs, dtypes)


def integers(ops):
    return ops.constant([1], I64)


def _mapped(ops, *attrs):
    pairs = ops.function(lambda ops, x: ops.stack([x, x]), [I64])
    return ops.data.map_dataset(numbers(ops), [], pairs, *attrs)


def _lengths(ops):
    pairs = ops.data.tensor_dataset([[1.0, 2.0]])
    dot = ops.function(lambda ops, x: x * ops.constant([1.0, 2.0, 3.0]), [F32])
    return ops.data.map_dataset(pairs, [], dot)


# Each program, with the words that its error must have: one side, and the other.
MISTAKES = {
    "an iterator as a table": (
        lambda ops: ops.lookup_table_find(iterator(ops), ["a"], -1),
        "'table_handle' must be a Table, but is an Iterator",
    ),
    "a table as an iterator": (
        lambda ops: ops.data.iterator_get_next(table(ops), [I64], [[]]),
        "'iterator' must be an Iterator, but is a Table",
    ),
    "an iterator as a variable": (
        lambda ops: ops.assign_variable_op(iterator(ops), [0.5]),
        "'resource' must be a Variable, but is an Iterator",
    ),
    "a dataset as an optional": (
        lambda ops: ops.data.optional_get_value(numbers(ops)),
        "'optional' must be an Optional, but is a Dataset",
    ),
    "a list among datasets": (
        lambda ops: ops.data.zip_dataset([numbers(ops), floats_list(ops)]),
        "'input_datasets[1]' must be a Dataset, but is a TensorList",
    ),
    "keys of another dtype": (
        lambda ops: ops.lookup_table_find(table(ops), integers(ops), -1),
        "are (Int64, Int64), but 'table_handle' holds (String [], Int64 [])",
    ),
    "literal keys of another dtype": (
        lambda ops: ops.lookup_table_find(table(ops), [1], -1),
        "argument 'keys'",
        "'table_handle' holds (String [], Int64 [])",
    ),
    "values of another dtype": (
        lambda ops: ops.lookup_table_insert(table(ops, F32), ["a"], integers(ops)),
        "are (String, Int64), but 'table_handle' holds (String [], Float32 [])",
    ),
    "a function of another dtype": (
        lambda ops: ops.data.map_dataset(numbers(ops), [], same(ops, F32)),
        "'f' takes Float32, but the op gives it Int64 []",
    ),
    "a function of two arguments": (
        lambda ops: ops.data.map_dataset(numbers(ops), [], same(ops, I64, I64)),
        "'f' takes (Int64, Int64), but the op gives it Int64 []",
    ),
    "a function for other shapes": (_lengths, "in its function, at", "2", "3"),
    "other types than a function returns": (
        lambda ops: _mapped(ops, [ow.Int32], [[2]]),
        "'output_types' is Int32, but 'f' returns Int64 [2]",
    ),
    "other shapes than a function returns": (
        lambda ops: _mapped(ops, [I64], [[3]]),
        "'output_shapes' is [3], but 'f' returns Int64 [2]",
    ),
    "a filter that gives no Bool": (
        lambda ops: ops.data.filter_dataset(numbers(ops), [], same(ops, I64)),
        "'predicate' returns Int64 [], but the op needs Bool",
    ),
    "a flat map that gives no dataset": (
        lambda ops: ops.data.flat_map_dataset(numbers(ops), [], same(ops, I64)),
        "must return one dataset, but returns Int64 []",
    ),
    "batches of other types": (
        lambda ops: ops.data.batch_dataset(numbers(ops), 2, False, [F32], [[None]]),
        "'output_types' is Float32, but the op gives Int64 [?]",
    ),
    "an iterator for other elements": (
        lambda ops: ops.data.make_iterator(numbers(ops), iterator(ops, [F32])),
        "'dataset' holds Int64 [], but 'iterator' holds Float32 []",
    ),
    "a gather as another dtype": (
        lambda ops: ops.resource_gather(variable(ops), [0], ow.Int32),
        "'dtype' is Int32, but 'resource' holds Float32 [2]",
    ),
    "an update of another dtype": (
        lambda ops: ops.assign_add_variable_op(
            variable(ops), ops.constant([1, 2], ow.Float64)
        ),
        "'value' is Float64, but 'resource' holds Float32 [2]",
    ),
    "an assignment of another dtype": (
        lambda ops: ops.assign_variable_op(
            variable(ops), ops.constant([1, 2], ow.Float64)
        ),
        "'value' is Float64, but 'resource' holds Float32 [2]",
    ),
    "an element of another dtype": (
        lambda ops: ops.tensor_list_push_back(floats_list(ops), ops.constant(1, I64)),
        "'tensor' is Int64, but 'input_handle' holds Float32",
    ),
    "too few components for a queue": (
        lambda ops: ops.io.queue_enqueue(queue(ops), [integers(ops)]),
        "'components' is Int64",
        "but 'handle' holds (Int64 [], Float64 [2])",
    ),
    "a pop of another dtype": (
        lambda ops: ops.stack_pop(ops.stack_create(-1, F32), I64),
        "'elem_type' is Int64, but 'handle' holds Float32",
    ),
}


def assert_refused(ops, name):
    program, *parts = MISTAKES[name]
    with pytest.raises(ow.ArgumentError) as error:
        program(ops)
    assert [part for part in parts if part not in str(error.value)] == [], error.value


def first(ops, dataset):
    return ops.data.dataset_to_single_element(ops.data.take_dataset(dataset, 1))


def _a_literal_beside_a_table(ops):
    found = table(ops)
    after = ops.with_control_dependencies(ops.lookup_table_insert(found, ["a"], [7]))
    return [after.lookup_table_find(found, ["a", "b"], -1)]


def _a_literal_beside_a_list(ops):
    items = ops.tensor_list_push_back(ops.empty_tensor_list([], -1, ow.Float64), 0.1)
    return [ops.tensor_list_stack(ops.tensor_list_push_back(items, 2), [], ow.Float64)]


def _literals_beside_a_queue(ops):
    handle = queue(ops)
    put = ops.io.queue_enqueue(handle, [2**40, [0.1, 2]])
    return ops.with_control_dependencies(put).io.queue_dequeue(handle)


def _literals_beside_a_variable(ops):
    handle = variable(ops, ow.Float64)
    ops = ops.with_control_dependencies(ops.assign_variable_op(handle, [0.1, 2]))
    ops = ops.with_control_dependencies(ops.assign_add_variable_op(handle, [0, 1]))
    return [ops.read_variable_op(handle, ow.Float64)]


def _a_pipeline(ops):
    odd = ops.function(lambda _, x: x[0] % 2 == 1, [I64])
    batches = ops.data.batch_dataset(
        ops.data.filter_dataset(_mapped(ops), [], odd), 2, True
    )
    assert batches.attrs.output_types == (I64,)
    assert batches.attrs.output_shapes == ((2, 2),)
    handle = iterator(ops, [I64], [[2, 2]])
    start = ops.data.make_iterator(batches, handle)
    return ops.with_control_dependencies(start).data.iterator_get_next(handle)


def _a_pipeline_that_gives_its_attrs(ops):
    vague = _mapped(ops, [I64], [ow.UNKNOWN_RANK])
    batches = ops.data.batch_dataset(vague, 2, True, [I64], [[None, 2]])
    assert batches.attrs.output_shapes == ((None, 2),)
    return first(ops, batches)


def _padding(ops):
    ranges = ops.function(lambda ops, x: ops.range(0, x, 1), [I64])
    rows = ops.data.map_dataset(numbers(ops), [], ranges)
    return first(ops, ops.data.padded_batch_dataset(rows, 3, [[-1]], [9], False))


def _through_control_flow(ops):
    data = ops.identity(_mapped(ops))
    skip = ops.function(
        lambda ops, x: ops.data.skip_dataset(x, 1, [I64], [[None]]), [ow.Variant]
    )
    data = ops.call(skip, data)
    data = ops.cond(
        first(ops, data)[0][0] > 0,
        lambda ops: ops.data.skip_dataset(data, 1),
        lambda _: data,
    )
    _, data = ops.while_loop(
        lambda _, n, data: n < 2,
        lambda ops, n, data: (n + 1, ops.data.skip_dataset(data, 1)),
        (0, data),
    )
    return first(ops, data)


# Each program, with its results.
WORKING = {
    _a_literal_beside_a_table: [[7, -1]],
    _a_literal_beside_a_list: [[0.1, 2]],
    _literals_beside_a_queue: [2**40, [0.1, 2]],
    _literals_beside_a_variable: [[0.1, 3]],
    _a_pipeline: [[[1, 1], [3, 3]]],
    _a_pipeline_that_gives_its_attrs: [[[0, 0], [1, 1]]],
    _padding: [[[9, 9], [0, 9], [0, 1]]],
    _through_control_flow: [[4, 4]],
}

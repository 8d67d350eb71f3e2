"""Programs that make two resources with equal attrs, change one, and look at both.

Each takes an `Ops` and the attrs to add, and gives `[1, 0]` if the two are apart.
"""

import opwright as ow

I64 = ow.Int64


def _tables(make, value=1):
    def program(ops, **attrs):
        tables = make(ops, **attrs), make(ops, **attrs)
        keys, values = ops.constant([7], I64), ops.constant([value], I64)
        fill = ops.lookup_table_import if make is _fixed else ops.lookup_table_insert
        after = ops.with_control_dependencies(fill(tables[0], keys, values))
        return [after.lookup_table_size(table) for table in tables]

    return program


def _fixed(ops, **attrs):
    return ops.hash_table(I64, I64, **attrs)


def _dense(ops, **attrs):
    empty, deleted = ops.constant(-1, I64), ops.constant(-2, I64)
    return ops.mutable_dense_hash_table(empty, deleted, I64, **attrs)


def _queues(make):
    def program(ops, **attrs):
        queues = make(ops, **attrs), make(ops, **attrs)
        after = ops.with_control_dependencies(ops.io.queue_enqueue(queues[0], [5]))
        return [after.io.queue_size(queue) for queue in queues]

    return program


def readers(ops, **attrs):
    both = ops.io.identity_reader(**attrs), ops.io.identity_reader(**attrs)
    queue = ops.io.fifo_queue([ow.String])
    after = ops.with_control_dependencies(ops.io.queue_enqueue(queue, ["work"]))
    after = ops.with_control_dependencies(after.io.reader_read(both[0], queue))
    return [after.io.reader_num_records_produced(reader) for reader in both]


def variables(ops, **attrs):
    both = [ops.var_handle_op(ow.Int32, [], **attrs) for _ in range(2)]
    after = ops.with_control_dependencies(ops.assign_variable_op(both[0], 5))
    return [ops.cast(after.var_is_initialized_op(x), ow.Int32) for x in both]


def iterators(ops, shared_name=""):
    both = [ops.data.iterator(shared_name, "", [I64], [[]]) for _ in range(2)]
    for start in 0, 1:
        numbers = ops.data.repeat_dataset(
            ops.data.range_dataset(start, start + 1, 1, [I64], [[]]), -1, [I64], [[]]
        )
        ops = ops.with_control_dependencies(
            ops.data.make_iterator(numbers, both[1 - start])
        )
    return [ops.data.iterator_get_next(x, [I64], [[]])[0] for x in both]


def accumulators(ops, **attrs):
    train = ops.train
    both = [
        train.resource_conditional_accumulator(ow.Float32, [], **attrs) for _ in "ab"
    ]
    added = train.resource_accumulator_apply_gradient(both[0], 0, 1.0)
    train = ops.with_control_dependencies(added).train
    return [train.resource_accumulator_num_accumulated(x) for x in both]


PAIRS = {
    "table": _tables(_fixed),
    "mutable table": _tables(lambda ops, **x: ops.mutable_hash_table(I64, I64, **x)),
    "table of rows": _tables(
        lambda ops, **x: ops.mutable_hash_table_of_tensors(
            I64, I64, value_shape=[1], **x
        ),
        [1],
    ),
    "dense table": _tables(_dense),
    "queue": _queues(lambda ops, **x: ops.io.fifo_queue([ow.Int32], **x)),
    "shuffling queue": _queues(
        lambda ops, **x: ops.io.random_shuffle_queue([ow.Int32], **x)
    ),
    "reader": readers,
    "variable": variables,
    "iterator": iterators,
    "accumulator": accumulators,
}


def filled_queue(ops, size=1):
    queue = ops.io.fifo_queue([ow.Float32])
    ops.io.queue_enqueue(queue, [ops.ones([size])])
    return queue


def large_table(ops, size):
    """It holds so many floats from the start."""
    return ops.mutable_dense_hash_table(
        ops.constant(-1, I64),
        ops.constant(-2, I64),
        ow.Float32,
        value_shape=[max(size // 1024, 1)],
        initial_num_buckets=1024,
    )


def _through_an_iterator(ops, queue):
    size = ops.function(lambda ops, _: ops.io.queue_size(queue), [I64])
    numbers = ops.data.range_dataset(0, 9, 1, [I64], [[]])
    sizes = ops.data.map_dataset(numbers, size.captures, size, [ow.Int32], [[]])
    iterator = ops.data.anonymous_iterator([ow.Int32], [[]])
    ops.data.make_iterator(sizes, iterator)
    return lambda: ops.data.iterator_get_next(iterator, [ow.Int32], [[]])[0]


def _through(copy):
    def hold(ops, queue):
        for _ in range(3):  # A repeated call may take a shortcut.
            handle = copy(ops, queue)
        return lambda: ops.io.queue_size(handle)

    return hold


# Each keeps something other than a queue's own handle, and gives what reads its size.
HOLDERS = {
    "identity": _through(lambda ops, x: ops.identity(x)),
    "call": _through(
        lambda ops, x: ops.call(ops.function(lambda _, y: y, [x.dtype]), x)
    ),
    "iterator": _through_an_iterator,
}


def destroyed_variables(ops):
    """Gives False for each kind of variable, and then 2 for each: it can start anew."""
    handles = ops.var_handle_op(ow.Int32, []), ops.variable(1).handle
    results = []
    for handle in handles:
        ops.assign_variable_op(handle, 1)
        ops.destroy_resource_op(handle, ignore_lookup_error=False)
        results.append(ops.var_is_initialized_op(handle))
        ops.assign_variable_op(handle, 2)
    return results + [ops.read_variable_op(handle, ow.Int32) for handle in handles]


def destroyed(ops, make):
    handle = make(ops)
    ops.destroy_resource_op(handle, ignore_lookup_error=False)
    return handle


TABLES = [_fixed, _dense, lambda ops: ops.mutable_hash_table(I64, I64)]

"""Graphs with each kind of state, and ways to call their exports."""

import opwright as ow

NUMBERS = [ow.Int64], [[]]


def counting(ops, data=None, name="numbers"):
    """The node that starts an iterator, and its next element: 0, 1, 2 and so on."""
    data = ops.data.range_dataset(0, 1000, 1, *NUMBERS) if data is None else data
    iterator = ops.data.iterator("", "", *NUMBERS, name=name)
    (element,) = ops.data.iterator_get_next(iterator, *NUMBERS)
    return ops.data.make_iterator(data, iterator), element


def mutable_table(ops, name="table"):
    """A table of numbers, a function that builds an insertion, and the value for the key 1."""
    table = ops.mutable_hash_table(ow.Int32, ow.Int32, name=name)

    def insert(value, key=1):
        return ops.lookup_table_insert(table, ops.constant(key), ops.constant(value))

    return (
        table,
        insert,
        ops.lookup_table_find(table, ops.constant(1), ops.constant(-1)),
    )


def vocabulary(ops, path, name="vocabulary"):
    """The node that fills a table from a file, and the line of "pear" in it."""
    table = ops.hash_table(ow.String, ow.Int64, name=name)
    fill = ops.initialize_table_from_text_file(table, path, -2, -1)
    default = ops.constant(-1, ow.Int64)
    return fill, ops.lookup_table_find(table, ops.constant("pear"), default)

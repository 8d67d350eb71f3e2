"""A tf.data pipeline: keep the even numbers, square them, and read them in batches."""

import opwright as ow
from opwright_tf import Ops

Ints = ow.Operand[ow.Int64]


def is_even(ops: Ops, number: Ints) -> ow.Operand[ow.Bool]:
    return ops.math.equal(number % 2, 0)


def square(ops: Ops, number: Ints) -> Ints:
    return ops.math.square(number)


def main() -> None:
    ops = Ops(ow.Eager())
    dtypes = [ow.Int64]
    numbers = ops.data.range_dataset(0, 10, 1, dtypes, [[]])
    evens = ops.data.filter_dataset(numbers, [], ops.function(is_even), dtypes, [[]])
    squares = ops.data.map_dataset(evens, [], ops.function(square), dtypes, [[]])
    batches = ops.data.batch_dataset(squares, 3, False, dtypes, [[None]])

    iterator = ops.data.anonymous_iterator(dtypes, [[None]])
    ops.data.make_iterator(batches, iterator)
    while True:
        batch = ops.data.iterator_get_next_as_optional(iterator, dtypes, [[None]])
        if not ops.data.optional_has_value(batch):
            break
        (values,) = ops.data.optional_get_value(batch, dtypes, [[None]])
        print(values.expect(ow.Int64).numpy().tolist())


if __name__ == "__main__":
    main()

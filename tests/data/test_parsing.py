import pytest
import tensorflow as tf

import opwright as ow
from opwright_data import Dataset, Feature, parse_example
from opwright_tf import Ops
from tests.data.reading import example, lists

Fixed = tf.io.FixedLenFeature
RECORDS = [
    example(id=[1], box=[1.0, 2.0, 3.0, 4.0], words=[b"a", b"b"], spans=[1, 2]),
    example(id=[2], name=[b"x"], pair=[5, 6], spans=[3, 4, 5, 6]),
]


def varying(shape, dtype, default=None):
    return tf.io.FixedLenSequenceFeature(shape, dtype, True, default)


FEATURES = {
    Feature("id", ow.Int64): Fixed([], tf.int64),
    Feature("words", ow.String, [None]): varying([], tf.string),
    Feature("name", ow.String, default="?"): Fixed([], tf.string, "?"),
    Feature("box", ow.Float32, [2, 2], 0.5): Fixed([2, 2], tf.float32, [[0.5] * 2] * 2),
    Feature("pair", ow.Int64, [2], [8, 9]): Fixed([2], tf.int64, [8, 9]),
    Feature("spans", ow.Int64, [None, 2], -1): varying([2], tf.int64, -1),
    Feature("absent", ow.Float32, [None]): varying([], tf.float32),
}


@pytest.mark.parametrize(
    "group",
    [lambda x: x, lambda x: x.batch(2), lambda x: x.batch(2, True)],
    ids=["single", "batched", "exact"],
)
def test_it_gives_tensorflows_values_and_shapes(read, group):
    def ours(ops):
        records = group(Dataset.from_tensor_slices(ops, RECORDS))
        return records.map(lambda ops, x: parse_example(ops, x, *FEATURES))

    def parse(records):
        parsed = tf.io.parse_example(records, {x.key: y for x, y in FEATURES.items()})
        return tuple(parsed[x.key] for x in FEATURES)

    theirs = group(tf.data.Dataset.from_tensor_slices(RECORDS)).map(parse)
    assert read(ours) == lists(theirs)
    shapes = [x.static_shape for x in ours(Ops(ow.Graph())).iterator().get_next()]
    assert shapes == [tuple(x.shape) for x in theirs.element_spec]


def test_it_parses_outside_a_pipeline():
    ops = Ops(ow.Eager())
    (number,) = parse_example(ops, RECORDS[1], Feature("id", ow.Int64))
    assert number.numpy() == 2
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"name .* is required"):
        parse_example(ops, RECORDS[0], Feature("name", ow.String))

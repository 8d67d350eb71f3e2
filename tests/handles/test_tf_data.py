"""TensorFlow's own pipelines: as inputs under `Eager`, and in the graphs that it saves."""

import gc

import keras
import pytest
import tensorflow as tf

import opwright as ow
import opwright_tf
from opwright._model._survey import Survey
from opwright_proto.graph_pb2 import GraphDef
from opwright_tf import Ops
from tests.handles.programs import I64, first
from tests.support.environments import values

Dataset = tf.data.Dataset


@pytest.fixture
def ops():
    return Ops(ow.Eager())


def test_a_dataset_is_an_input_each_time(ops):
    for start in range(4):
        data = Dataset.range(start, 9).batch(start + 1, drop_remainder=True)
        (batch,) = first(ops, data)
        assert batch.numpy().tolist() == [*range(start, 2 * start + 1)]
        assert int(ops.data.dataset_cardinality(data)) == len(data)


def test_a_nested_dataset_is_flat_in_tensorflows_order(ops):
    data = Dataset.from_tensors({"b": (1.5, "x"), "a": [1, 2]})
    both = ops.data.zip_dataset([data, Dataset.range(3)])
    assert repr(both).endswith("of (Int32 [2], Float32 [], String [], Int64 [])>")
    assert values(first(ops, both)) == [[1, 2], 1.5, b"x", 0]


def test_a_ragged_component_is_one_variant(ops):
    data = Dataset.from_tensors(tf.ragged.constant([[1], [2, 3]]))
    taken = ops.data.take_dataset(data, 1)
    assert taken.attrs.output_types == (ow.Variant,)
    back = tf.data.experimental.from_variant(tf.identity(taken), data.element_spec)
    assert next(iter(back)).to_list() == [[1], [2, 3]]


def test_a_dataset_from_a_generator_lives_as_long_as_what_reads_it(ops):
    def make():
        spec = tf.TensorSpec([], tf.int64)
        return Dataset.from_generator(lambda: iter([4, 5, 6]), output_signature=spec)

    iterator = ops.data.anonymous_iterator([I64], [[]])
    ops.data.make_iterator(ops.data.skip_dataset(make(), 1), iterator)
    gc.collect()
    assert [int(ops.data.iterator_get_next(iterator)[0]) for _ in range(2)] == [5, 6]


def test_a_dataset_is_an_input_in_a_trace_and_in_a_function(ops):
    outer = Dataset.range(7, 8)

    def read(ops, data):
        return ops.data.dataset_to_single_element(data)[0]

    traced = tf.function(lambda x: [read(ops, x), read(ops, outer.map(tf.negative))])
    for _ in range(3):
        assert int(read(ops, outer)) == 7
    assert values(traced(outer)) == [7, -7]
    assert int(ops.call(ops.function(lambda ops: read(ops, outer)))) == 7


def test_a_mistake_with_a_dataset_is_refused(ops):
    with pytest.raises(ow.ArgumentError, match="but 'input_dataset' holds Int64"):
        ops.data.take_dataset(Dataset.range(3), 1, [ow.Float32])
    with pytest.raises(ow.ArgumentError, match="must be an Optional, but is a Dataset"):
        ops.data.optional_has_value(Dataset.range(3))


def test_a_graph_refuses_a_dataset():
    with pytest.raises(ow.ArgumentError, match="argument 'input_dataset'"):
        Ops(ow.Graph()).data.take_dataset(Dataset.range(3), 1)


def _rows():
    return Dataset.range(1, 7).map(tf.range)


def _parsed():
    features = {
        "dense": tf.io.FixedLenFeature([2], tf.float32, [0, 0]),
        "sparse": tf.io.VarLenFeature(tf.int64),
        "ragged": tf.io.RaggedFeature(tf.string),
    }
    data = Dataset.from_tensors(b"").repeat(4).batch(2)
    return data.map(lambda x: tf.io.parse_example(x, features)).unbatch().batch(3)


def _looked_up():
    with tf.init_scope():
        words = tf.lookup.KeyValueTensorInitializer(["a"], tf.constant([1], tf.int64))
        table = tf.lookup.StaticHashTable(words, -1)
    return Dataset.from_tensor_slices(["a", "b"]).map(table.lookup, tf.data.AUTOTUNE)


PIPELINES = [
    lambda: _rows().shuffle(4).padded_batch(2, drop_remainder=True).prefetch(1),
    lambda: _rows().ragged_batch(2).unbatch().enumerate().cache(),
    lambda: _rows().sparse_batch(2, [9]).unbatch().batch(2),
    lambda: _rows().bucket_by_sequence_length(tf.size, [3], [2, 4]),
    lambda: Dataset.range(8).window(3, 1).flat_map(lambda w: w.batch(3, True)),
    lambda: Dataset.range(8).window(2).batch(2).unbatch().interleave(lambda w: w),
    lambda: Dataset.range(8).batch(4, True).rebatch(2, True).rebatch([1, 3]),
    lambda: _rows().scan(
        tf.zeros([0], tf.int64), lambda s, x: (tf.concat([s, x], 0), s)
    ),
    lambda: Dataset.sample_from_datasets([_rows(), Dataset.range(4).batch(2, True)]),
    lambda: Dataset.zip(_rows(), Dataset.range(3)).filter(lambda x, n: n > 0),
    lambda: Dataset.range(4)
    .batch(2, True)
    .concatenate(_rows())
    .take_while(lambda x: tf.size(x) < 4),
    lambda: tf.data.experimental.from_list([(1, "a"), (2, "b")]).repeat(2).skip(1),
    lambda: Dataset.range(2).map(
        lambda x: (x, None, tf.experimental.Optional.from_value(x))
    ),
    _parsed,
    _looked_up,
]


def assert_no_alarm(function):
    concrete = tf.function(function).get_concrete_function()
    concrete()
    graph_def = GraphDef.FromString(concrete.graph.as_graph_def().SerializeToString())
    survey = Survey(graph_def, opwright_tf)
    assert [*survey.mismatches()] == []
    handles = [x for op in survey.graph.operations for x in op.outputs]
    assert any(", a" in repr(x) for x in handles)


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_a_pipeline_of_tensorflows_gives_no_false_alarm(pipeline):
    def consume():
        data = pipeline()
        iterator = iter(data)
        next(iterator)
        count = data.reduce(0, lambda n, x: n + 1)
        return count, iterator.get_next_as_optional().has_value()

    assert_no_alarm(consume)


@pytest.mark.sweep
def test_a_keras_model_and_its_gradients_give_no_false_alarm():
    layers = keras.layers
    words = layers.TextVectorization(vocabulary=["a", "b"], output_sequence_length=3)
    model = keras.Sequential(
        [
            layers.Embedding(4, 2, mask_zero=True),
            layers.Bidirectional(layers.LSTM(2, return_sequences=True, dropout=0.1)),
            layers.GRU(2),
        ]
    )
    model.build((None, 3))
    (optimizer := keras.optimizers.Adam()).build(model.trainable_variables)

    def train():
        for text in Dataset.from_tensor_slices(["a b", "c"]).batch(2):
            with tf.GradientTape() as tape:
                y = model(words(text), training=True)
                loss = tf.cond(y[0, 0] > 0, lambda y=y: y * y, lambda y=y: tf.exp(y))
            optimizer.apply(tape.gradient(loss, model.trainable_variables))

    assert_no_alarm(train)

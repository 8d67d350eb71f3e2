"""Writes the models of `models.py`. Each function takes a path and an example input."""

from contextlib import contextmanager

import keras
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import (
    convert_variables_to_constants_v2,
)


def convolution(path, example):
    network = _convolutional_network(example)
    _save(path, example, network, network=network)


def frozen_convolution(path, example):
    network = _convolutional_network(example)
    traced = tf.function(lambda x: network(x), autograph=False)
    frozen = convert_variables_to_constants_v2(
        traced.get_concrete_function(_spec(example))
    )
    path.write_bytes(frozen.graph.as_graph_def().SerializeToString())


def lstm(path, example):
    network = _network(example, keras.layers.LSTM(4), keras.layers.Dense(2))
    _save(path, example, network, network=network)


def control_flow(path, example):
    def collatz_steps(x):
        def step(n, count):
            return tf.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), count + 1

        _, count = tf.while_loop(lambda n, _: n > 1, step, (x, 0))
        return tf.switch_case(x % 3, [lambda: count, lambda: -count, lambda: count * 2])

    _save(path, example, collatz_steps)


def dataset(path, example):
    def sum_of_even_squares(x):
        numbers = tf.data.Dataset.from_tensor_slices(x)
        batches = numbers.filter(lambda n: n % 2 == 0).map(tf.square).batch(2)
        zero = tf.constant(0, tf.int64)
        return batches.reduce(zero, lambda total, batch: total + tf.reduce_sum(batch))

    _save(path, example, sum_of_even_squares)


def strings(path, example):
    def hashed_words(x):
        plain = tf.strings.regex_replace(tf.strings.lower(x, "utf-8"), r"[,.\\\"]", "")
        words = tf.strings.split(plain).to_tensor()
        buckets = tf.strings.as_string(tf.strings.to_hash_bucket_fast(words, 100))
        return tf.strings.reduce_join(buckets, axis=1, separator=b"\xff")

    _save(path, example, hashed_words)


def lookup(path, example):
    pairs = tf.lookup.KeyValueTensorInitializer(["apple", "pear"], [3, 5])
    table = tf.lookup.StaticHashTable(pairs, default_value=-1)
    _save(path, example, table.lookup, table=table)


def keras_convolution(path, example):
    _export(path, example, _convolutional_network(example))


def keras_recurrent(path, example):
    layers = keras.layers.LSTM(4), keras.layers.Dropout(0.1), keras.layers.Dense(2)
    _export(path, example, _network(example, *layers))


def keras_embedding(path, example):
    keras.utils.set_random_seed(0)
    with _vocabulary(path) as file:
        layers = [
            keras.Input((1,), dtype="string"),
            keras.layers.TextVectorization(vocabulary=file, output_sequence_length=3),
            keras.layers.Embedding(5, 4),
            keras.layers.GlobalAveragePooling1D(),
            keras.layers.Dense(2),
        ]
        _export(path, example, keras.Sequential(layers))


def partitioned(path, example):
    """TensorFlow 1, with ref variables that its checkpoint holds as slices of one."""
    v1 = tf.compat.v1
    with tf.Graph().as_default():
        x = v1.placeholder(tf.int64, [None], name="x")
        rows = v1.get_variable(
            "rows",
            [10, 3],
            initializer=v1.random_normal_initializer(seed=1),
            partitioner=v1.fixed_size_partitioner(3),
            use_resource=False,
        )
        _save_v1(path, x, v1.nn.embedding_lookup(rows, x))


def mutable_table(path, example):
    table = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    table.insert(["pear"], tf.constant([5], tf.int64))
    _save(path, example, table.lookup, table=table)


def vocabulary_v1(path, example):
    """TensorFlow 1, with an asset. The file that it was made from is gone."""
    v1 = tf.compat.v1
    with _vocabulary(path) as file, tf.Graph().as_default():
        x = v1.placeholder(tf.string, [None], name="x")
        lines = v1.lookup.TextFileInitializer(file, tf.string, -2, tf.int64, -1)
        found = v1.lookup.StaticHashTable(lines, -1).lookup(x)
        _save_v1(path, x, found * v1.Variable(2, dtype=tf.int64, name="factor"))


def composite(path, example):
    """Its output `words` is ragged, and `sparse` is sparse."""
    module = tf.Module()
    module.serve = tf.function(
        lambda x: {"words": (w := tf.strings.split(x)), "sparse": w.to_sparse()},
        input_signature=[_spec(example)],
        autograph=False,
    )
    tf.saved_model.save(module, str(path), signatures=module.serve)


@contextmanager
def _vocabulary(path):
    file = path.with_suffix(".txt")
    file.write_text("apple\npear\nfig\n")
    yield str(file)
    file.unlink()


def _export(path, example, network):
    network.export(str(path), verbose=False, input_signature=[_spec(example)])


def _save_v1(path, x, y):
    v1 = tf.compat.v1
    with v1.Session() as session:
        session.run(v1.global_variables_initializer())
        v1.saved_model.simple_save(
            session, str(path), {"x": x}, {"y": y}, v1.tables_initializer()
        )


def _convolutional_network(example):
    return _network(
        example,
        keras.layers.Conv2D(4, 3, activation="relu"),
        keras.layers.BatchNormalization(),
        keras.layers.MaxPooling2D(),
        keras.layers.DepthwiseConv2D(2, padding="same"),
        keras.layers.Flatten(),
        keras.layers.Dense(10, activation="softmax"),
    )


def _network(example, *layers):
    keras.utils.set_random_seed(0)
    return keras.Sequential([keras.Input(example.shape[1:]), *layers])


def _spec(example):
    shape = [None, *example.shape[1:]] if example.ndim else []
    return tf.TensorSpec(shape, tf.as_dtype(example.dtype), name="x")


def _save(path, example, compute, *, network=None, table=None):
    module = tf.Module()
    module.table = table
    module.weights = [each.value for each in network.variables] if network else []
    serve = tf.function(
        lambda x: {"y": compute(x)}, input_signature=[_spec(example)], autograph=False
    )
    tf.saved_model.save(module, str(path), signatures=serve)

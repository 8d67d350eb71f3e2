"""Reads all of a dataset as Python lists, in each environment."""

import numpy as np

import opwright as ow
from opwright_tf import Ops


def lists(elements):
    """Of our dataset or of tf.data's, whose nested tuples are flattened."""
    return [_flat(element) for element in elements]


def _flat(element):
    if isinstance(element, tuple | list):
        return [x for part in element for x in _flat(part)]
    array = np.asarray(element)
    return [("object" if array.dtype.kind == "S" else str(array.dtype), array.tolist())]


def eagerly(make):
    return lists(make(Ops(ow.Eager())))


def in_a_graph(make):
    element = make(Ops(graph := ow.Graph())).iterator().get_next()
    with ow.Session(graph) as session:
        return rest(session, element)


def rest(session, element):
    import tensorflow as tf

    found = []
    try:
        while True:
            found.append(session.run(element))
    except tf.errors.OutOfRangeError as error:
        assert "End of sequence" in error.message
    return lists(found)


def example(**features):
    """A serialized `tf.train.Example`."""
    import tensorflow as tf

    message = tf.train.Example()
    for key, values in features.items():
        kind = {bytes: "bytes_list", int: "int64_list", float: "float_list"}
        feature = message.features.feature[key]
        getattr(feature, kind[type(values[0])]).value.extend(values)
    return message.SerializeToString()


def write_records(path, records, compression=None):
    import tensorflow as tf

    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in records:
            writer.write(record)
    return str(path)

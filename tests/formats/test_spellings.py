"""References and device names. TensorFlow's two device parsers are the oracle."""

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from opwright._formats import (
    DeviceName,
    Reference,
    is_importable_device,
    node_of,
    portable_device,
)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a/b", Reference("a/b")),
        ("a:12", Reference("a", 12)),
        ("^a", Reference("a", is_control=True)),
        ("a:out", Reference("a", None, "out")),
        ("a:out:0", Reference("a", 0, "out")),
    ],
)
def test_a_reference_is_read_and_spelt_again(text, expected):
    assert (Reference.parse(text), str(expected)) == (expected, text)
    assert node_of(text) == expected.node


@pytest.mark.parametrize(
    "text", ["a:", ":0", "^a:0", "a:-1", "a:0:1", "a:x:y", "a:x:0:0", "a:²"]
)
def test_malformed_reference(text):
    with pytest.raises(ValueError, match="does not name a tensor"):
        Reference.parse(text)


HOSTS = ["job:localhost", "job:*", "replica:0", "replica:*", "task:00", "task:x"]
UNITS = ["cpu:0", "CPU:*", "Cpu:0", "cpu", "XLA_CPU:0", "gpu0", "TPU:1"]
UNITS += [
    f"device:{x}" for x in ("CPU", "CPU:0", "cpu:0", "*:0", "*", "CPU:x", "A:0:0")
]
NAMES = st.lists(
    st.sampled_from(["", *HOSTS, *UNITS]),
    max_size=4,
    unique_by=lambda part: part[:3] if part in HOSTS else object(),
).map("/".join)


def python_reads(text):
    try:
        return tf.DeviceSpec.from_string(text)
    except ValueError:
        return None


def cpp_reads(text):
    with tf.Graph().as_default() as graph:
        op = tf.no_op()
    op._set_device_from_string(text)
    config = tf.compat.v1.ConfigProto(allow_soft_placement=True)
    try:
        with tf.compat.v1.Session(graph=graph, config=config) as session:
            session.run(op)
    except tf.errors.InvalidArgumentError:
        return False
    return True


@given(NAMES)
def test_we_read_what_either_parser_reads_and_write_what_both_do(text):
    spec = python_reads(text)
    assert is_importable_device(text) == (spec is not None)
    try:
        name = DeviceName.parse(text)
    except ValueError:
        assert spec is None and not cpp_reads(text)
        return
    if spec is not None:
        parts = spec.job, spec.replica, spec.task, spec.device_type, spec.device_index
        assert name == tuple(None if part == "*" else part for part in parts)
    portable = portable_device(text)
    assert python_reads(portable) is not None and cpp_reads(portable)
    assert DeviceName.parse(portable) == name


@pytest.mark.parametrize("outer", ["", "/job:a/task:1", "/job:a/device:GPU:1"])
@pytest.mark.parametrize("inner", ["", "/job:b", "/cpu:0", "/replica:2/device:CPU:*"])
def test_names_merge_as_in_tensorflow(outer, inner):
    merged = DeviceName.parse(outer).merged(DeviceName.parse(inner))
    expected = python_reads(outer).make_merged_spec(python_reads(inner))
    assert str(merged) == expected.to_string()
    assert DeviceName.parse(inner).matches(merged)
    assert not DeviceName.parse("/job:c").matches(merged)

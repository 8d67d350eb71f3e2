"""Checkpoints, in both directions against TensorFlow, and damaged in every way."""

import os
import shutil
import struct
import tracemalloc
from contextlib import suppress

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import opwright as ow
from opwright._formats import FileError, _pinned
from opwright._formats._sorted_table import (
    Damaged,
    _unsnappy,
    masked_crc,
    read_table,
    write_table,
)
from opwright._schema import ALL_DTYPES
from opwright._schema.arrays import numpy_dtype
from opwright_proto.tensor_bundle_pb2 import BundleEntryProto
from tests.support.models import WEIGHTED_MODELS
from tests.support.paths import needs_reference

DATA = "ck.data-00000-of-00001"
SMALL = {"a": np.arange(6.0).reshape(2, 3), "s": np.array([b"x", b"yz"], object)}


def save_with_tensorflow(prefix, values, specs=None):
    keys, tensors = zip(*values, strict=True)
    specs = specs or [""] * len(keys)
    tf.raw_ops.SaveV2(
        prefix=str(prefix), tensor_names=keys, shape_and_slices=specs, tensors=tensors
    )


def read_with_tensorflow(prefix, key, dtype):
    return tf.raw_ops.RestoreV2(
        prefix=str(prefix), tensor_names=[key], shape_and_slices=[""], dtypes=[dtype]
    )[0]


def bits(array):
    array = np.asarray(array, object if isinstance(array, bytes) else None)
    return array.shape, array.tolist() if array.dtype.hasobject else array.tobytes()


def sliced(prefix):
    whole = np.arange(900, dtype=np.int32).reshape(300, 3)
    parts = [whole[:70], whole[70:, :1], whole[70:, 1:]]
    specs = [f"300 3 {x}" for x in ("0,70:-", "70,230:0,1", "70,230:1,2")]
    save_with_tensorflow(prefix, [("w", part) for part in parts], specs)
    return whole


@pytest.mark.parametrize(
    "dtype", [x for x in ALL_DTYPES if x._kind != "opaque"], ids=str
)
@pytest.mark.parametrize("shape", [(), (2, 0), (2, 3)], ids=str)
def test_every_dtype_both_ways(dtype, shape, tmp_path):
    numbers = np.arange(1, 1 + np.prod(shape, dtype=int)).reshape(shape) % 2
    if dtype is ow.String:
        array = np.array([b"\0\xff" * 99 * n for n in numbers.flat], object)
    else:
        array = numbers.astype(numpy_dtype(dtype))
    ow.write_checkpoint(tmp_path / "ours", {"k": array.reshape(shape)})
    tensor = read_with_tensorflow(tmp_path / "ours", "k", tf.as_dtype(dtype.enum))
    assert bits(tensor.numpy()) == bits(array.reshape(shape))

    save_with_tensorflow(tmp_path / "theirs", [("k", tensor)])
    again = ow.read_checkpoint(tmp_path / "theirs")["k"]
    assert (again.dtype, bits(again)) == (array.dtype, bits(array.reshape(shape)))


@settings(max_examples=25)
@given(
    st.dictionaries(
        st.text(st.characters(codec="utf-8", min_codepoint=1), min_size=1),
        arrays.arrays(
            st.sampled_from(["f4", ">f8", "i2", "?", "c8"]),
            arrays.array_shapes(min_dims=0, min_side=0),
        ).map(np.transpose),
    )
)
def test_any_keys_and_layouts(tmp_path_factory, values):
    prefix = tmp_path_factory.mktemp("any") / "ck"
    ow.write_checkpoint(prefix, values)
    ours, theirs = ow.read_checkpoint(prefix), tf.train.load_checkpoint(str(prefix))
    assert ours.keys() == values.keys() == theirs.get_variable_to_shape_map().keys()
    for key, value in values.items():
        np.testing.assert_array_equal(ours[key], value)
        np.testing.assert_array_equal(theirs.get_tensor(key), value)


def test_an_index_of_many_blocks(tmp_path):
    values = {f"layer/{n}/{'k' * 200}": np.int32(n) for n in range(3000)}
    ow.write_checkpoint(tmp_path / "ours", values)
    theirs = tf.train.load_checkpoint(str(tmp_path / "ours"))
    assert {key: theirs.get_tensor(key) for key in values} == values
    save_with_tensorflow(tmp_path / "theirs", values.items())
    assert dict(ow.read_checkpoint(tmp_path / "theirs")) == values


def test_slices_and_shards(tmp_path):
    whole = sliced(tmp_path / "ck")
    checkpoint = ow.read_checkpoint(tmp_path / "ck")
    assert [*checkpoint] == ["w"] and bits(checkpoint["w"]) == bits(whole)
    assert bits(checkpoint.read("w", "300 3 60,20:1,1")) == bits(whole[60:80, 1:2])

    policy = tf.train.experimental.MaxShardSizePolicy(max_shard_size=1000)
    options = tf.train.CheckpointOptions(experimental_sharding_callback=policy)
    tf.train.Checkpoint(v=tf.Variable(whole)).write(str(tmp_path / "many"), options)
    assert len([*tmp_path.glob("many.data-*")]) > 3
    stored = ow.read_checkpoint(tmp_path / "many")["v/.ATTRIBUTES/VARIABLE_VALUE"]
    assert bits(stored) == bits(whole)


def test_a_variant_is_refused_but_can_be_copied(tmp_path):
    items = tf.raw_ops.TensorListFromTensor(tensor=[1.0, 2.0], element_shape=-1)
    save_with_tensorflow(tmp_path / "ck", [("a", 1), ("list", items)])
    checkpoint = ow.read_checkpoint(tmp_path / "ck")
    with pytest.raises(ValueError, match=r"ck\.index: 'list' is a variant"):
        checkpoint["list"]
    ow.write_checkpoint(tmp_path / "copy", checkpoint)
    copy = read_with_tensorflow(tmp_path / "copy", "list", tf.variant)
    assert tf.raw_ops.TensorListLength(input_handle=copy) == 2


@needs_reference
@pytest.mark.parametrize("name", WEIGHTED_MODELS)
def test_public_checkpoints(name):
    prefix = str(WEIGHTED_MODELS[name] / "variables/variables")
    ours, theirs = ow.read_checkpoint(prefix), tf.train.load_checkpoint(prefix)
    assert ours.keys() == theirs.get_variable_to_shape_map().keys()
    for key, array in ours.items():
        assert bits(array) == bits(theirs.get_tensor(key))


@given(st.binary(max_size=40))
def test_snappy(junk):
    run, near, far = b"\x08abc", b"\x0d\x03", b"\x06\x09\x00"
    long_run = b"\xf0\x45" + b"z" * 70
    assert (
        _unsnappy(b"\x52" + run + near + far + long_run) == b"abcabcabcabc" + b"z" * 70
    )
    with suppress(Damaged):
        assert len(_unsnappy(b"\x09" + run + junk)) == 9


def compressed(data):
    end = data.index(struct.pack("<I", 3) + b"\0") + 4
    block = data[:end] + b"\1"
    return block + struct.pack("<I", masked_crc(block)) + data[end + 5 :]


POINTER = b"version https://git-lfs.github.com/spec/v1\n" + b"oid sha256:" + b"0" * 64


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("ck.index", None, "index is missing"),
        ("ck.index", lambda data: data[:-1], "truncated"),
        ("ck.index", lambda data: b"\1" + data[1:], "checksum"),
        ("ck.index", lambda data: POINTER, "Git LFS pointer"),
        ("ck.index", compressed, "compressed"),
        (DATA, None, "missing"),
        (DATA, lambda data: data[:-1], "truncated"),
        (DATA, lambda data: b"\1" + data[1:], "'a' fails its checksum"),
        (DATA, lambda data: data[:-1] + b"!", "'s' fails its checksum"),
        (DATA, lambda data: POINTER, "Git LFS pointer"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(name, change, cause, tmp_path):
    ow.write_checkpoint(tmp_path / "ck", SMALL)
    file = tmp_path / name
    file.write_bytes(change(file.read_bytes())) if change else file.unlink()
    with pytest.raises(ValueError, match=f"{name}: .*{cause}"):
        dict(ow.read_checkpoint(tmp_path / "ck"))


@pytest.fixture(scope="module")
def specimens(tmp_path_factory):
    folder = tmp_path_factory.mktemp("specimens")
    ow.write_checkpoint(folder / "plain", SMALL)
    sliced(folder / "sliced")
    indexes = {
        x.with_suffix(""): x.read_bytes() for x in sorted(folder.glob("*.index"))
    }
    return [(k, v, dict(ow.read_checkpoint(k))) for k, v in indexes.items()]


def read_all(prefix, index):
    """What can be read. Nothing else may be raised, or much memory taken."""
    prefix.with_suffix(".index").write_bytes(index)
    tracemalloc.start()
    try:
        return dict(ow.read_checkpoint(prefix))
    except FileError:
        return {}
    finally:
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < 2**21


@settings(max_examples=150)
@given(st.booleans(), st.integers(0, 999), st.integers(0, 4), st.binary(max_size=6))
def test_a_damaged_index_gives_the_truth_or_an_error(specimens, which, at, cut, junk):
    prefix, index, truth = specimens[which]
    at %= len(index)
    damaged = index[:at] + junk + index[at + cut :]
    for key, array in read_all(prefix, damaged).items():
        assert bits(array) == bits(truth[key])

    # With its checksum made right, the damage reaches the parser of rows.
    end = index.index(read_table(index)[b""]) + 1
    while masked_crc(index[:end]) != struct.unpack_from("<I", index, end)[0]:
        end += 1
    block = damaged[:end]
    read_all(prefix, block + struct.pack("<I", masked_crc(block)) + index[end + 4 :])


SIZES = st.sampled_from([-1, 0, 1, 2, 3, 70, 300, 2**31, 2**40, 2**63 - 1])


@settings(max_examples=150)
@given(st.data())
def test_no_number_in_an_entry_is_trusted(specimens, data):
    prefix, index, _ = data.draw(st.sampled_from(specimens))
    rows = read_table(index)
    key = data.draw(st.sampled_from([*rows][1:]))
    entry = BundleEntryProto.FromString(rows[key])
    fields = [
        (entry, "size"),
        (entry, "offset"),
        *((x, "size") for x in entry.shape.dim),
    ]
    fields += [
        (x, f) for s in entry.slices for x in s.extent for f in ("start", "length")
    ]
    for message, field in data.draw(st.lists(st.sampled_from(fields), max_size=3)):
        setattr(message, field, data.draw(SIZES))
    entry.dtype = data.draw(st.sampled_from([entry.dtype] * 4 + [0, 7, 20, 99]))
    entry.shard_id = data.draw(st.sampled_from([0, 0, 0, -1, 1]))
    read_all(prefix, write_table({**rows, key: entry.SerializeToString()}))


def test_one_array_takes_memory_for_itself_alone(tmp_path):
    ow.write_checkpoint(tmp_path / "ck", {str(n): np.zeros(2**19) for n in range(8)})
    tracemalloc.start()
    array = ow.read_checkpoint(tmp_path / "ck")["5"]
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert array.nbytes < peak < 1.2 * array.nbytes


@pytest.mark.parametrize("is_held", [True, False])
def test_it_never_gives_what_was_written_later(is_held, tmp_path, monkeypatch):
    monkeypatch.setattr(_pinned, "_MOST_HELD", 10**6 * is_held)
    ow.write_checkpoint(tmp_path / "run/ck", {"a": 1})
    checkpoint = ow.read_checkpoint(tmp_path / "run/ck")
    assert checkpoint["a"] == 1
    for change in (
        lambda: ow.write_checkpoint(tmp_path / "run/ck", {"a": 2}),
        lambda: shutil.rmtree(tmp_path / "run"),
    ):
        change()
        if is_held:
            assert checkpoint["a"] == 1
        else:
            with pytest.raises(ValueError, match="has changed or gone"):
                checkpoint["a"]


def test_mistakes_are_named_and_leave_the_earlier_checkpoint(tmp_path):
    ow.write_checkpoint(tmp_path / "ck", {"a": 1.5})
    for values in ({"b": 1, "": 2}, {3: 1}, {"b": object()}, [1]):
        with pytest.raises(
            ow.ArgumentError, match="write_checkpoint, argument 'arrays'"
        ):
            ow.write_checkpoint(tmp_path / "ck", values)
    with pytest.raises(ow.ArgumentError, match="it is a folder"):
        ow.write_checkpoint(tmp_path, {})
    with pytest.raises(FileNotFoundError, match=r"Did you mean .*/ck\?"):
        ow.read_checkpoint(tmp_path)
    assert sorted(os.listdir(tmp_path)) == [DATA, "ck.index"]
    assert ow.read_checkpoint(tmp_path / "ck.index")["a"].dtype == np.float32

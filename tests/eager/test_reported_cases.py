"""Calls that went wrong in similar tools, and ops with many options."""

import gzip
import runpy
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
from opwright_tf import Ops, op_class
from tests.support.paths import ROOT


@pytest.fixture(params=["eager", "session"])
def runner(request):
    """An `Ops`, and the function that gives an operand's array."""
    if request.param == "eager":
        yield Ops(ow.Eager()), ow.Operand.numpy
    else:
        graph = ow.Graph()
        with ow.Session(graph) as session:
            yield Ops(graph), session.run


def double(ops):
    return ops.function(lambda _, x: x * 2, [ow.Int32])


CASES = {
    "list inputs": (
        lambda o: o.math.add_n([[1, 2], [3, 4], [5, 6]]),
        np.int32([9, 12]),
    ),
    "function attrs": (
        lambda o: op_class("PartitionedCall").create(
            o.scope, [21], [ow.Int32], double(o)
        )[0],
        np.int32(42),
    ),
    "empty list attrs": (
        lambda o: o.squeeze(o.ones([1, 2, 1]), axis=[]),
        np.float32([1, 1]),
    ),
    "strings are bytes": (
        lambda o: o.strings.join(["a", "b"], separator=b"\xff\x00\xfe"),
        np.array(b"a\xff\x00\xfeb", object),
    ),
    "default output type": (lambda o: o.math.arg_max([1.0, 9.0, 3.0], 0), np.int64(1)),
    "chosen output type": (
        lambda o: o.math.arg_max([1.0, 9.0, 3.0], 0, output_type=ow.Int32),
        np.int32(1),
    ),
    "literals": (
        lambda o: o.math.maximum(o.constant([-1, 2], ow.Float64), 0),
        np.float64([0, 2]),
    ),
    "tensor attrs": (
        lambda o: op_class("Const").create(o.scope, [1, 2], ow.Int32),
        np.int32([1, 2]),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_reported_case(runner, case):
    (ops, read), (make, expected) = runner, CASES[case]
    np.testing.assert_array_equal(read(make(ops)), expected, strict=True)


def test_four_shape_attrs_reach_tensorflow_as_four_shapes():
    ops = Ops(ow.Eager())
    handles = [
        op_class("VarHandleOp").create(ops.scope, ow.Float32, shape)
        for shape in ([2, 3], [], ow.UNKNOWN_RANK, [None, 3])
    ]
    texts = [repr(tf.convert_to_tensor(handle)) for handle in handles]
    shapes = [text.partition("Shape: ")[2].split()[0] for text in texts]
    assert shapes == ["[2,3]", "[]", "<unknown>", "[?,3]"]


@pytest.mark.parametrize("encoding", ["", "GZIP"])
def test_fixed_length_records_with_a_header_a_footer_and_a_hop(
    runner, encoding, tmp_path
):
    ops, read = runner
    content, path = b"HEAD" + b"abcdefghi" + b"FOOT!", tmp_path / "records"
    path.write_bytes(gzip.compress(content) if encoding else content)
    reader = ops.io.fixed_length_record_reader(
        3,
        header_bytes=4,
        footer_bytes=5,
        hop_bytes=2,
        encoding=encoding,
        shared_name=tmp_path.name,
    )
    files = ops.io.fifo_queue([ow.String], shared_name=f"{tmp_path.name}_files")
    queued = ops.io.queue_enqueue(files, [str(path)])
    closed = ops.with_control_dependencies(queued).io.queue_close(files)
    _, records = ops.with_control_dependencies(closed).io.reader_read_up_to(
        reader, files, 10
    )
    assert read(records).tolist() == [b"abc", b"cde", b"efg", b"ghi"]


@pytest.mark.parametrize(
    "options, text",
    [
        ({}, None),
        ({"precision": 2}, b"1234.57"),
        ({"precision": 0}, b"1235"),
        ({"scientific": True}, b"1.234568e+03"),
        ({"shortest": True}, b"1234.57"),
        ({"width": 13, "precision": 1}, b"       1234.6"),
        ({"width": 9, "fill": "0", "precision": 1}, b"0001234.6"),
        ({"width": 9, "fill": "-", "precision": 1}, b"1234.6   "),
    ],
)
def test_as_string_gives_tensorflows_text(runner, options, text):
    (ops, read), values = runner, np.float64([1234.5678, -0.5, np.inf])
    actual = read(ops.dtypes.as_string(values, **options)).tolist()
    assert actual == tf.raw_ops.AsString(input=values, **options).numpy().tolist()
    assert text in (None, actual[0])


def test_the_example_trains_as_plain_tensorflow_does():
    example = runpy.run_path(str(ROOT / "examples" / "train.py"))
    typed, plain = (
        list(example["train"](example[loss])) for loss in ("typed_loss", "plain_loss")
    )
    np.testing.assert_allclose(typed, plain, rtol=1e-4)
    assert typed[-1] < typed[0] / 4


def test_tensorflow_loads_only_to_run_and_is_asked_for_by_name():
    script = """
import sys
import opwright as ow
print(sorted({"numpy", "tensorflow"} & set(sys.modules)))
sys.modules["tensorflow"] = None
for start in (ow.Eager, ow.Eager, lambda: ow.Session(ow.Graph())):
    try:
        start()
    except ImportError as error:
        print(error)
"""
    loaded, *errors = subprocess.check_output(
        [sys.executable, "-c", script], text=True
    ).splitlines()
    assert loaded == "[]"
    assert ["pip install 'opwright[tensorflow]'" in e for e in errors] == [True] * 3

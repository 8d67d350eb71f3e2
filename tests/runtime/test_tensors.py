"""Arrays and Python values to `TensorProto` and back, held against TensorFlow."""

import math
from fractions import Fraction
from typing import get_args

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes

import opwright as ow
from opwright._ops._base import BaseOps
from opwright._schema import _dtypes
from opwright._schema._errors import Misfit
from opwright._schema.arrays import decode, numpy_dtype
from opwright_proto.tensor_pb2 import TensorProto

HELD = [dtype for dtype in _dtypes.ALL if dtype._kind != "opaque"]
INTEGERS = [dtype for dtype in HELD if dtype._kind in ("int", "quantized")]
FLOATS = [dtype for dtype in HELD if dtype._kind == "float"]
SERIALIZABLE = {ow.String, ow.Bool, *get_args(ow.RealNumber | ow.ComplexFloating)}
NARROW_BITS = {ow.Bool: 1, ow.Int2: 2, ow.UInt2: 2, ow.Int4: 4, ow.UInt4: 4}
NARROW_BITS[ow.Float4E2M1FN] = 4
SHAPES = array_shapes(min_dims=0, max_dims=3, min_side=0, max_side=3)


@st.composite
def arrays(draw, dtype):
    """Arrays of any bits: NaNs with payloads, negative zeros, bytes that are no text."""
    shape = draw(SHAPES)
    size = math.prod(shape)
    if dtype is ow.String:
        strings = draw(st.lists(st.binary(max_size=200), min_size=size, max_size=size))
        return np.array(strings, object).reshape(shape)
    element = numpy_dtype(dtype)
    length = size * element.itemsize
    raw = np.frombuffer(draw(st.binary(min_size=length, max_size=length)), np.uint8)
    return (raw & (2 ** NARROW_BITS.get(dtype, 8) - 1)).view(element).reshape(shape)


def proto_of(value, dtype=None):
    graph = ow.Graph()
    BaseOps(graph).constant(value, dtype)
    (node,) = graph.to_graph_def().node
    return TensorProto.FromString(node.attr["value"].tensor.SerializeToString())


def constant(value, dtype=None):
    return decode(proto_of(value, dtype))


def bits(array):
    content = array.tolist() if array.dtype == object else array.tobytes()
    return array.dtype, array.shape, content


def read_by_tensorflow(proto):
    dtype = _dtypes.BY_ENUM[proto.dtype]
    tensor = tf.io.parse_tensor(proto.SerializeToString(), tf.as_dtype(proto.dtype))
    array = np.asarray(tensor.numpy(), object if dtype is ow.String else None)
    if dtype in (ow.Int2, ow.Int4):
        # TensorFlow fills the unused bits of a negative number with ones.
        array = array.astype(np.int8).astype(array.dtype)
    return array.view(numpy_dtype(dtype))


@pytest.mark.parametrize("dtype", HELD)
@settings(max_examples=10)
@given(data=st.data())
def test_every_dtype_keeps_its_bits_here_and_in_tensorflow(dtype, data):
    array = data.draw(arrays(dtype))
    proto = proto_of(array)
    assert proto.dtype == tf.as_dtype(dtype.name).as_datatype_enum
    assert bits(decode(proto)) == bits(array)
    assert bits(read_by_tensorflow(proto)) == bits(array)

    eager = BaseOps(ow.Eager()).constant(array)
    assert (eager.dtype, eager.shape) == (dtype, array.shape)
    assert bits(eager.numpy()) == bits(array)
    if dtype in SERIALIZABLE:
        written = tf.io.serialize_tensor(eager).numpy()
        assert bits(decode(TensorProto.FromString(written))) == bits(array)


@pytest.mark.parametrize("dtype", HELD)
@settings(max_examples=5)
@given(data=st.data())
def test_every_dtype_keeps_its_bits_through_a_session(dtype, data):
    array, fed = data.draw(arrays(dtype)), data.draw(arrays(dtype))
    graph = ow.Graph()
    ops = BaseOps(graph)
    stored, replaced = ops.constant(array), ops.constant(np.roll(fed, 1))
    with ow.Session(graph) as session:
        results = session.run([stored, replaced], {replaced: fed})
    assert [*map(bits, results)] == [bits(array), bits(fed)]


def test_tensorflow_computes_with_the_narrow_values_that_we_write():
    operand = BaseOps(ow.Eager()).constant([-8, -1, 7], ow.Int4)
    assert tf.cast(operand, tf.int32).numpy().tolist() == [-8, -1, 7]


def typed_field(dtype):
    """The field that holds a dtype's values, and a strategy for the field's content."""
    element = numpy_dtype(dtype)
    if dtype is ow.String:
        return "string_val", st.lists(st.binary(), max_size=6)
    if dtype is ow.Bool:
        return "bool_val", st.lists(st.booleans(), max_size=6)
    if dtype in INTEGERS:
        limits = limits_of(dtype)
        wide = dtype in (ow.Int64, ow.UInt32, ow.UInt64)
        values = st.integers(int(limits.min), int(limits.max))
        return f"{dtype.name if wide else 'int'}_val", st.lists(values, max_size=6)
    if element.itemsize == 1:
        codes = st.integers(0, 2 ** NARROW_BITS.get(dtype, 8) - 1)
        return "float8_val", st.lists(codes, max_size=6).map(bytes)
    if element.itemsize == 2:
        return "half_val", st.lists(st.integers(0, 2**16 - 1), max_size=6)
    numbers = st.floats(width=32, allow_nan=False, allow_subnormal=False)
    if dtype in FLOATS:
        name = "float_val" if dtype is ow.Float32 else "double_val"
        return name, st.lists(numbers, max_size=6)
    pairs = st.lists(st.tuples(numbers, numbers), max_size=6)
    name = "scomplex_val" if dtype is ow.Complex64 else "dcomplex_val"
    return name, pairs.map(lambda pairs: [part for pair in pairs for part in pair])


def limits_of(dtype):
    element = numpy_dtype(dtype)
    return ml_dtypes.iinfo(element[0] if element.names else element)


@pytest.mark.parametrize("dtype", HELD)
@settings(max_examples=10)
@given(data=st.data(), shape=SHAPES)
def test_typed_fields_with_too_few_or_many_values_read_as_in_tensorflow(
    dtype, data, shape
):
    field, values = typed_field(dtype)
    dims = {"dim": [{"size": size} for size in shape]}
    content = {field: data.draw(values)}
    proto = TensorProto(dtype=dtype.enum, tensor_shape=dims, **content)
    assert bits(decode(proto)) == bits(read_by_tensorflow(proto))


@pytest.mark.parametrize(
    "proto, complaint",
    [
        ({"dtype": "DT_INT32", "tensor_content": b"abc"}, "3 bytes do not fill"),
        ({"dtype": "DT_STRING", "tensor_content": b"\x05ab"}, "do not hold 1 strings"),
        ({"dtype": "DT_STRING", "tensor_content": b"\xff" * 12}, "do not hold"),
        ({"dtype": "DT_INVALID"}, "DataType number 0"),
        ({"dtype": "DT_FLOAT_REF"}, "DataType number 101"),
        ({"dtype": "DT_VARIANT"}, "no NumPy form"),
        ({"dtype": 1, "tensor_shape": {"unknown_rank": True}}, "fully known"),
        ({"dtype": 1, "tensor_shape": {"dim": [{"size": -1}]}}, "fully known"),
        ({"dtype": 1, "tensor_shape": {"dim": [{"size": 2**40}] * 2}}, "NumPy cannot"),
        ({"dtype": 1, "tensor_shape": {"dim": [{"size": 1}] * 99}}, "NumPy cannot"),
        (
            {
                "dtype": "DT_BOOL",
                "tensor_shape": {"dim": [{"size": 1}] * 99},
                "tensor_content": b"\x01",
            },
            "NumPy cannot",
        ),
    ],
)
def test_a_damaged_proto_is_refused(proto, complaint):
    with pytest.raises(Misfit, match=complaint):
        decode(TensorProto(**proto))


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6, dtype=">i4"),
        np.arange(6, dtype=">f8")[0:1].reshape(()),
        np.arange(12.0).reshape(3, 4).T,
        np.arange(12)[::-2],
        np.broadcast_to(np.int8(3), (2, 2)),
        np.array([["é", "b"], ["", "d"]]).T,
        np.array([b"a\x00b"]),
        np.full((1,) * 32, b"deep", object),
    ],
)
def test_memory_layout_does_not_matter(array):
    theirs = tf.make_tensor_proto(array.astype(array.dtype.newbyteorder("=")).copy())
    assert bits(constant(array)) == bits(read_by_tensorflow(theirs))


@pytest.mark.parametrize("environment", [ow.Graph, ow.Eager])
def test_a_constant_keeps_its_value_when_the_array_changes(environment):
    array = np.zeros(1024, np.float32)
    operand = BaseOps(environment()).constant(array)
    array += 1
    value = operand.numpy() if environment is ow.Eager else operand.op.attrs.value
    assert not value.any()


@pytest.mark.parametrize(
    "value, expected",
    [
        (True, np.array(True)),
        (3, np.array(3, np.int32)),
        (-0.0, np.array(-0.0, np.float32)),
        (0.0, np.array(0.0, np.float32)),
        (1j, np.array(1j, np.complex64)),
        ([1, 2.5], np.array([1, 2.5], np.float32)),
        ([], np.zeros(0, np.float32)),
        ([[], ()], np.zeros((2, 0), np.float32)),
        (range(3), np.arange(3, dtype=np.int32)),
        (["é", b"\xff\x00"], np.array([b"\xc3\xa9", b"\xff\x00"], object)),
        (np.float64(0.1), np.array(0.1)),
        ([np.float64(0.5)], np.array([0.5], np.float32)),
        ([[np.int8(1)], [np.int8(2)]], np.array([[1], [2]], np.int8)),
        ([np.ones(2), np.ones(2)], np.ones((2, 2))),
        ([np.array(1), 2], np.array([1, 2], np.int32)),
        ([np.arange(2), [2, 3.5]], np.array([[0, 1], [2, 3.5]], np.float32)),
        ([ml_dtypes.bfloat16(1)], np.ones(1, ml_dtypes.bfloat16)),
        ([np.array(["a"]), np.array(["bc"])], np.array([[b"a"], [b"bc"]], object)),
        (np.array([1, 2], object), np.array([1, 2], np.int32)),
    ],
)
def test_the_natural_dtype(value, expected):
    assert bits(constant(value)) == bits(expected)


@pytest.mark.parametrize("dtype", INTEGERS)
@settings(max_examples=20)
@given(data=st.data())
def test_an_integer_fits_exactly_or_is_refused(dtype, data):
    limits = limits_of(dtype)
    low, high = int(limits.min), int(limits.max)
    value = data.draw(st.sampled_from([low - 1, low, high, high + 1]) | st.integers())
    forms = [value, [0, value]]
    if -(2**63) <= value < 2**64:
        forms.append(np.array([value]))
    for form in forms:
        if low <= value <= high:
            assert int(constant(form, dtype).ravel().view(limits.dtype)[-1]) == value
        else:
            with pytest.raises(ow.ArgumentError, match=f"does not fit {dtype}"):
                constant(form, dtype)


@pytest.mark.parametrize("dtype", FLOATS)
@settings(max_examples=30)
@given(data=st.data())
def test_a_float_rounds_to_a_neighbour_or_is_refused(dtype, data):
    limits = ml_dtypes.finfo(numpy_dtype(dtype))
    largest = float(limits.max)
    near = st.floats(-2, 2).map(lambda scale: scale * largest).filter(math.isfinite)
    value = data.draw(st.floats(allow_nan=False, allow_infinity=False) | near)
    try:
        result = float(constant(value, dtype))
    except ow.ArgumentError:
        assert abs(value) > largest
    else:
        step = max(abs(value) * float(limits.eps), float(limits.smallest_subnormal))
        assert abs(Fraction(result) - Fraction(value)) <= Fraction(step) * 0.51


@pytest.mark.parametrize("dtype", [*FLOATS, ow.Complex64])
@settings(max_examples=20)
@given(value=st.integers(-300, 300) | st.integers(-(2**63), 2**63 - 1))
def test_an_integer_becomes_a_float_exactly_or_is_refused(dtype, value):
    with np.errstate(all="ignore"):
        nearest = complex(np.array(float(value)).astype(numpy_dtype(dtype)))
    for form in (value, np.array(value)):
        if nearest == value:
            assert complex(constant(form, dtype)) == value
        else:
            with pytest.raises(ow.ArgumentError, match=r"would round|does not fit"):
                constant(form, dtype)


def endless():
    rows = []
    rows += [rows, rows]
    return rows


@pytest.mark.parametrize(
    "value, dtype, complaint",
    [
        (300, ow.UInt8, "300 does not fit UInt8, which holds 0 to 255"),
        (2**31, None, "2147483648 does not fit Int32"),
        (np.array([7], ml_dtypes.int4), ow.Int2, "7 does not fit Int2"),
        pytest.param(10**5000, ow.Int64, "does not fit Int64", id="huge"),
        pytest.param(10**5000, ow.Float64, "too large for Float64", id="huge"),
        (1.5, ow.Int32, "the float 1.5 cannot become Int32"),
        (np.ones(2), ow.Int32, "Float64 values cannot become Int32"),
        (1j, ow.Float32, "cannot become Float32"),
        (1, ow.Bool, "cannot become Bool"),
        (True, ow.Int32, "cannot become Int32"),
        ("1", ow.Int32, "cannot become Int32"),
        (1, ow.String, "cannot become String"),
        (1, ow.Resource, "no NumPy form"),
        (2**24 + 1, ow.Float32, "would round to 16777216"),
        (np.array([2**63 - 1]), ow.Float64, "would round"),
        (1e39, None, "does not fit Float32"),
        (65520.0, ow.Float16, "largest value is 65504"),
        (7.2, ow.Float4E2M1FN, "largest value is 6"),
        (math.inf, ow.Float8E4M3FN, "inf does not fit"),
        (math.nan, ow.Float4E2M1FN, "nan does not fit"),
        (complex(math.inf, 1e39), None, "1e\\+39 does not fit Complex64"),
        ([[1], [2, 3]], None, "ragged"),
        ([[1], 2], None, "ragged"),
        ([1, [2]], None, "ragged"),
        ([[], [1]], None, "ragged"),
        ([np.ones((2, 2)), np.ones((2, 3))], None, "ragged"),
        (np.array([[1], [2, 3]], object), None, "ragged"),
        pytest.param(endless(), None, "at most 32 deep", id="endless"),
        ([1, "a"], None, "mixes int and string"),
        ([1, True], None, "mixes bool and int"),
        ([np.zeros(1, [("qint8", "i1")]), [1]], None, "mixes QInt8"),
        ([BaseOps(ow.Graph()).constant(1)], None, "ops.stack"),
        ([[tf.constant(1.0)]], None, "ops.stack"),
        ([tf.Variable(1.0)], None, "ops.stack"),
        ("\ud800", None, "UTF-8"),
        (None, None, "got NoneType"),
        ({1: 2}, None, "got dict"),
        ([Fraction(1, 2)], None, "got Fraction"),
        (np.zeros(1, "datetime64[s]"), None, "no dtype for NumPy's datetime64"),
        ([np.datetime64(0, "ns"), 1], None, "no dtype for NumPy's datetime64"),
        (np.zeros(1, ml_dtypes.float8_e3m4), None, "no dtype for NumPy's float8_e3m4"),
    ],
)
def test_a_value_that_would_change_is_refused(value, dtype, complaint):
    with pytest.raises(ow.ArgumentError, match=complaint):
        constant(value, dtype)


@given(st.recursive(st.integers(-9, 9), lambda rows: st.lists(rows, max_size=2)))
def test_nested_lists_are_ragged_just_where_numpy_says(value):
    try:
        expected = np.array(value, np.int32)
    except ValueError:
        with pytest.raises(ow.ArgumentError, match="ragged"):
            constant(value, ow.Int32)
    else:
        assert bits(constant(value, ow.Int32)) == bits(expected)

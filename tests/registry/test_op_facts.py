"""Facts that op docs have had wrong: each is in the docstring, and holds in a run."""

import functools
import os
import re
import subprocess
import sys
import warnings

import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
import opwright_tf
from opwright_tf.data import WeightedFlatMapDataset
from tests.registry.cpu_sweep import HAS_ONEDNN
from tests.support.op_docs import ours

SCALARS = [ow.Int64], [[]]


@pytest.fixture
def ops():
    return opwright_tf.Ops(ow.Eager())


def doc(op):
    return " ".join(opwright_tf.op_class(op).__doc__.split())


def elements(ops, dataset, dtype):
    iterator = ops.data.anonymous_iterator([dtype], [[]])
    ops.data.make_iterator(dataset, iterator)
    values = []
    with pytest.raises(tf.errors.OutOfRangeError):
        while True:
            values.append(ops.data.iterator_get_next(iterator, [dtype], [[]])[0])
    return [value.numpy().item() for value in values]


def test_xla_self_adjoint_eig_is_for_real_matrices(ops):
    assert "real symmetric" in doc("XlaSelfAdjointEig")
    assert "results are wrong" in doc("XlaSelfAdjointEig")

    def is_right(matrix):
        values = ops.xla.self_adjoint_eig(matrix, True, 15, 1e-6).w.numpy()
        return np.allclose(values, np.linalg.eigvalsh(matrix), atol=1e-4)

    assert is_right(np.float32([[2, 1], [1, 2]]))
    assert not is_right(np.complex64([[2, 1j], [-1j, 2]]))


def test_weighted_flat_map_concatenates_and_truncates(ops):
    assert "end to end, cutting each short" in doc("WeightedFlatMapDataset")
    inputs = [ops.data.range_dataset(n, n + 6, 1, *SCALARS) for n in (0, 10)]
    joined = WeightedFlatMapDataset.create(ops.scope, inputs, [1.0, 2.0], *SCALARS)
    assert elements(ops, joined, ow.Int64) == [0, 1, 2, *range(10, 16)]


@pytest.mark.parametrize(("sigma", "kept"), [(0.0, [0]), (0.5, [0, 1])])
def test_soft_suppression_ignores_the_iou_threshold(ops, sigma, kept):
    assert "`soft_nms_sigma` is above 0 it is ignored" in doc("NonMaxSuppressionV5")
    boxes = [[0.0, 0, 1, 1], [0.0, 0, 1, 0.9]]
    picked = ops.image.non_max_suppression(boxes, [0.9, 0.8], 2, 0.5, 0.0, sigma)
    assert picked.selected_indices.numpy().tolist() == kept


@pytest.mark.parametrize(
    ("words", "value", "options", "text"),
    [
        ("Booleans ignore it", True, {"width": 8}, b"true"),
        ("significant digits", 31.4159, {"precision": 3, "shortest": True}, b"31.4"),
    ],
)
def test_as_strings_options(ops, words, value, options, text):
    assert words in doc("AsString")
    assert ops.dtypes.as_string(value, **options).numpy().item() == text


def test_the_docs_and_a_method_lead_to_the_tf_record_dataset_that_works(ops, tmp_path):
    assert "Use `data.tf_record_dataset_v1`" in doc("TFRecordDatasetV2")
    path = str(tmp_path / "records")
    with tf.io.TFRecordWriter(path) as writer:
        writer.write(b"one")
    working = ops.data.tf_record_dataset_v1(path, "", 0)
    assert elements(ops, working, ow.String) == [b"one"]
    assert "tf_record_dataset_v1" in ops.data.tf_record_dataset.__deprecated__
    with (
        pytest.raises(tf.errors.InternalError),
        warnings.catch_warnings(action="ignore"),
    ):
        elements(ops, ops.data.tf_record_dataset(path, "", 0, 0), ow.String)


def test_every_op_without_a_cpu_kernel_says_so_and_boosted_trees_say_what_to_use():
    lacking = [name for name, x in ours().items() if x.kernels.lacks("cpu", {})]
    assert [name for name in lacking if "No CPU" not in doc(name)] == []
    trees = [name for name in ours() if "BoostedTrees" in name]
    assert len(trees) >= 27 and set(trees) <= set(lacking)
    for name in trees:
        advice = ours()[name].api_def.without_kernel
        assert advice and advice in doc(name)
        assert advice in opwright_tf.op_class(name)._spec.without_kernel


def test_advice_names_methods_that_run_on_a_cpu(ops):
    named = {
        path
        for entry in ours().values()
        for path in re.findall(r"`([a-z_\d.]+)`", entry.api_def.without_kernel)
        if path not in [arg.name for arg in entry.op_def.input_arg]
    }
    assert len(named) > 20
    for path in named:
        assert "Runs on CPU" in functools.reduce(getattr, path.split("."), ops).__doc__


@pytest.mark.parametrize(
    "op",
    [
        "StatelessParameterizedTruncatedNormal",
        "StatelessRandomBinomial",
        "StatefulRandomBinomial",
    ],
)
def test_a_shape_must_end_with_that_of_the_parameters(ops, op):
    assert "`shape` must end with exactly the sizes that result" in doc(op)
    state = tf.Variable(np.int64([1, 2, 3]))
    *sources, extra = {
        "StatelessParameterizedTruncatedNormal": ([3, 5], [1, 2], (0.0, 2.0)),
        "StatelessRandomBinomial": ([3, 5], [1, 2], ()),
        "StatefulRandomBinomial": (state.handle, 1, [3, 5], ()),
    }[op]

    def draw(*shapes):
        parameters = [np.ones(shape, np.float32) for shape in shapes]
        create = opwright_tf.op_class(op).create
        return create(ops.scope, *sources, *parameters, *extra).numpy()

    assert draw([5], []).shape == draw([3, 1], [5]).shape == (3, 5)
    with pytest.raises(tf.errors.InvalidArgumentError):
        draw([3, 1], [])


def test_to_bool_takes_scalars_of_few_dtypes(ops):
    named = "Int8, Int16, Int32, Int64, UInt8, Float32 or Float64"
    assert f"scalar fails unless it is a bool, a string, or of {named}" in doc("ToBool")
    for name in re.split(", | or ", named):
        assert ops.dtypes.to_bool(ops.constant(1, getattr(ow, name))).numpy()
    for dtype in (ow.Complex64, ow.Complex128, ow.Float16, ow.UInt16):
        assert ops.dtypes.to_bool(ops.constant([1], dtype)).numpy()
        with pytest.raises(tf.errors.InvalidArgumentError):
            ops.dtypes.to_bool(ops.constant(1, dtype))


def test_xla_sort_refuses_complex_numbers(ops):
    assert "On CPU it works only for RealNumber, Bool," in doc("XlaSort")
    assert "Complex" not in doc("XlaSort")
    with pytest.raises(tf.errors.UnimplementedError):
        ops.xla.sort(np.complex64([2, 1]))


def test_the_old_seed_generator_never_runs(ops):
    text = doc("AnonymousRandomSeedGenerator")
    assert "Its CPU kernel always fails." in text and "Runs on" not in text
    assert "Use `random.anonymous_seed_generator`" in text
    ops.random.anonymous_seed_generator(1, 2, True)
    with pytest.raises(tf.errors.InvalidArgumentError):
        opwright_tf.op_class("AnonymousRandomSeedGenerator").create(ops.scope, 1, 2)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_removed_op_runs_only_in_an_old_graph(ops):
    words = "Runs on CPU, but only in a graph older than version 13."
    assert words in doc("BatchMatrixSolveLs")

    def solve(environment):
        create = opwright_tf.op_class("BatchMatrixSolveLs").create
        return create(opwright_tf.Ops(environment).scope, [[2.0]], [[8.0]], 0.0)

    def solved(graph):
        solution = solve(graph)
        with ow.Session(graph) as session:
            return session.run(solution).item()

    assert solved(ow.Graph(producer=12)) == 4
    with pytest.raises(tf.errors.UnimplementedError):
        solve(ow.Eager())
    with pytest.raises(tf.errors.UnimplementedError):
        solved(ow.Graph(producer=13))


# Prints each result's sum. On a side of 3, a dilated window fits once, a plain one twice.
ONEDNN_CALLS = """
import numpy as np, tensorflow as tf, opwright as ow, opwright_tf
ops = opwright_tf.Ops(ow.Eager())
def show(call, *args, **options):
    try:
        print(call(*args, **options).numpy().astype(float).sum())
    except tf.errors.InvalidArgumentError:
        print("fails")
for call, n, layout in (
    (ops.nn.conv2d_backprop_filter, 2, "NCHW"),
    (ops.nn.conv3d_backprop_filter, 3, "NCDHW"),
):
    sizes, strides = [2] * n + [1, 1], [1] * (n + 2)
    x, grad = ops.ones([1, *[3] * n, 1]), ops.ones([1] * (n + 2))
    show(call, x, sizes, grad, strides, "VALID", dilations=[1, *[2] * n, 1])
    x, grad = ops.ones([1, 1, *[3] * n]), ops.ones([1, 1, *[2] * n])
    show(call, x, sizes, grad, strides, "VALID", data_format=layout)
"""


@pytest.mark.parametrize(
    ("switch", "results"), [("0", ["fails"] * 4), ("1", ["4.0", "16.0", "8.0", "64.0"])]
)
def test_filter_gradients_need_onednn_for_dilations_and_channels_first(switch, results):
    words = 'needs oneDNN for "{}" in `data_format`, and for `dilations` above 1'
    assert words.format("NCHW") in doc("Conv2DBackpropFilter")
    assert words.format("NCDHW") in doc("Conv3DBackpropFilterV2")
    if switch == "1" and not HAS_ONEDNN:
        pytest.skip("this build of TensorFlow has no oneDNN kernels for x86-64")
    env = {**os.environ, "TF_ENABLE_ONEDNN_OPTS": switch, "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [sys.executable, "-c", ONEDNN_CALLS], env=env, capture_output=True, text=True
    )
    assert done.stdout.split() == results, done.stderr


@pytest.mark.parametrize("by", ["Filter", "Input"])
def test_depthwise_gradients_ignore_dilations(ops, by):
    op = f"DepthwiseConv2dNativeBackprop{by}"
    assert "A CPU ignores it, so above 1 the gradient is wrong" in doc(op)
    x = np.arange(25, dtype=np.float32).reshape(1, 5, 5, 1)
    weights = np.float32([1, 2, 3, 4]).reshape(2, 2, 1, 1)
    inputs = (x, [2, 2, 1, 1]) if by == "Filter" else ([1, 5, 5, 1], weights)
    call = getattr(ops.nn, f"depthwise_conv2d_native_backprop_{by.lower()}")
    plain, dilated = (
        call(*inputs, x, [1] * 4, "SAME", dilations=[1, d, d, 1]).numpy()
        for d in (1, 2)
    )
    assert dilated.tolist() == plain.tolist()


@pytest.mark.parametrize("op", ["QuantizeV2", "Dequantize"])
def test_min_first_takes_no_axis(ops, op):
    assert 'In the mode "MIN_FIRST", anything but -1 fails' in doc(op)
    ranges = [0.0, 0.0], [3.0, 3.0]

    def run(mode):
        if op == "QuantizeV2":
            call, inputs = ops.quantization.quantize, ([[1.0, 2.0]], *ranges, ow.QUInt8)
        else:
            codes = ops.constant([[1, 2]], ow.QUInt8)
            call, inputs = ops.quantization.dequantize, (codes, *ranges)
        call(*inputs, mode=mode, axis=1)

    run("SCALED")
    with pytest.raises(tf.errors.UnimplementedError):
        run("MIN_FIRST")


@pytest.mark.parametrize("op", ["QuantizedRelu", "QuantizedRelu6"])
def test_a_quantized_relu_keeps_its_dtype(ops, op):
    assert "On CPU `features` and `out_type` must be of one dtype." in doc(op)
    create = opwright_tf.op_class(op).create
    codes = ops.constant([1, 2], ow.QInt32)
    create(ops.scope, codes, -1.0, 1.0, out_type=ow.QInt32)
    with pytest.raises(tf.errors.NotFoundError):
        create(ops.scope, codes, -1.0, 1.0, out_type=ow.QUInt8)


@pytest.mark.parametrize("op", ["CreateSummaryFileWriter", "CreateSummaryDbWriter"])
def test_a_summary_writer_is_set_up_once(ops, op, tmp_path):
    assert "If it is set up already, the call does nothing: close it first" in doc(op)
    writer = ops.summary.summary_writer(shared_name=op)
    settings = (10, 1000, ".v2") if "File" in op else ("", "", "")

    def set_up(name):
        create = opwright_tf.op_class(op).create
        create(ops.scope, writer, str(tmp_path / name), *settings)
        return (tmp_path / name).exists()

    assert set_up("first") and not set_up("second")
    ops.summary.close_summary_writer(writer)
    assert set_up("third")
    ops.summary.close_summary_writer(writer)


def test_cast_does_not_cross_between_strings_and_numbers(ops):
    assert "A cast between strings and numbers fails" in doc("Cast")
    for value, dtype in (("1", ow.Int32), (1, ow.String)):
        with pytest.raises(tf.errors.UnimplementedError):
            ops.dtypes.cast(ops.constant(value), dtype)


def test_max_pool_is_wrong_for_vectors_of_channels(ops):
    assert '"NCHW_VECT_C", but its results are wrong' in doc("MaxPoolV2")
    x = np.arange(72, dtype=np.float32).reshape(1, 2, 3, 3, 4)
    window = [1, 1, 2, 2], [1, 1, 1, 1], "VALID"
    pooled = ops.nn.max_pool(x, *window, data_format="NCHW_VECT_C").numpy()
    # The values rise, so each window's largest is its last.
    right = x[:, :, 1:, 1:]
    assert pooled.shape == right.shape and not np.array_equal(pooled, right)

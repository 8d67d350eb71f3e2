"""Facts that op docs have had wrong: each is in the docstring, and holds in a run."""

import functools
import re
import warnings

import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
import opwright_tf
from opwright_tf.data import WeightedFlatMapDataset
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

"""Calls that no CPU kernel takes, each with the advice that its error has to give."""

import numpy as np

import opwright as ow

_SEGMENTS = "has no CPU kernel. It runs on XLA. Use `math.unsorted_segment_sum`"


def _segment_sum(ops, x=(1.0, 2.0)):
    return ops.math.segment_sum(x, [0, 0], 2)


def _in_a_call(ops):
    function = ops.function(_segment_sum, (ow.Float32,))
    return ops.call(function, ops.constant([1.0, 2.0]))


def _in_a_branch(ops):
    return ops.cond(ops.constant(True), _segment_sum, lambda ops: ops.zeros([2]))


def _in_a_loop(ops):
    def step(ops, count, x):
        return count + 1, _segment_sum(ops, x)

    start = (ops.constant(0), ops.constant([1.0, 2.0]))
    return ops.while_loop(lambda ops, count, x: count < 2, step, start)[1]


def _sparse_add(ops):
    matrix = ops.linalg.sparse.dense_to_csr_sparse_matrix([[1.0]], [[0, 0]])
    return ops.linalg.sparse.sparse_matrix_add(matrix, matrix, 1.0, 1.0)


CALLS = {
    "a dtype": (
        lambda ops: ops.linalg.cholesky(ops.constant([[1]], ow.Float16)),
        "linalg.Cholesky has no CPU kernel for Float16 in 'input'. "
        "It has one for ComplexFloating, Float32 or Float64 in 'input'.",
    ),
    "an operator": (
        lambda ops: ops.constant([[1]], ow.UInt8) @ [[1]],
        "BatchMatMulV2 has no CPU kernel for UInt8 in 'x'. It has one for Floating",
    ),
    "segment_sum": (_segment_sum, _SEGMENTS),
    "in a call": (_in_a_call, _SEGMENTS),
    "in a branch": (_in_a_branch, _SEGMENTS),
    "in a loop": (_in_a_loop, _SEGMENTS),
    "fft_nd": (
        lambda ops: ops.signal.fft_nd(np.complex64([1, 2]), [2], [0]),
        "It runs on GPU. Use `signal.fft`",
    ),
    "ctc_loss_v2": (
        lambda ops: ops.nn.ctc_loss_v2(ops.ones([2, 1, 3]), [[0, 0]], [1], [2])[0],
        "Use `nn.ctc_loss`",
    ),
    "sparse add": (_sparse_add, "with `sparse.sparse_add`"),
    "boosted trees": (
        lambda ops: ops.estimator.boosted_trees_bucketize([[1.0]], [[0.5]])[0],
        "has no CPU kernel. Use `bucketize`",
    ),
}

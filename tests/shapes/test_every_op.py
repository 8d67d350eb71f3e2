"""Every op's rule, against its kernel and against TensorFlow's inference."""

import random
from collections import Counter

import pytest
import tensorflow as tf

import opwright as ow
import opwright_tf
from opwright_codegen import _bundled
from opwright_codegen.registry import OWN_SHAPES, excluded_names
from tests.shapes import exceptions
from tests.shapes.cases import cases
from tests.shapes.exceptions import ops_of
from tests.shapes.sweeping import sweep

WITHOUT_RULE = excluded_names(OWN_SHAPES / "without_rule.txt")
DIFFERENT = {"contradicts", "vaguer"}


def group_of(op):
    return (
        opwright_tf.op_class(op)
        .__module__.removeprefix("opwright_tf.")
        .rpartition(".")[0]
    )


def ruled_ops():
    """For each op that has a line in a file of rules, that file's group."""
    return {
        line.split()[0]: file.stem
        for file in OWN_SHAPES.glob("*.shapes")
        for line in file.read_text().splitlines()
        if line and not line.startswith("#")
    }


def test_every_op_has_a_rule_in_its_group_or_a_reason():
    ruled = ruled_ops()
    assert _bundled.op_names() - ruled.keys() == WITHOUT_RULE
    assert all(opwright_tf.op_class(op)._spec.shape_rule for op in ruled)
    assert ruled == {op: group_of(op) for op in ruled}


def assert_only(found, verdicts, expected):
    """Exactly the expected ones, of the ops that were swept, have these verdicts."""
    seen = {op: example for (op, v), (_, example) in found.items() if v in verdicts}
    news = [f"{op}: {seen[op]}" for op in sorted(seen.keys() - expected)]
    assert not news, "\n".join(news)
    swept = {op for op, _ in found}
    assert (expected & swept) - seen.keys() == set(), "these exceptions are stale"


def totals(found):
    counts = Counter()
    for (_, verdict), (count, _) in found.items():
        counts[verdict] += count
    print(dict(counts), f"over {len({op for op, _ in found})} ops")
    return counts


@pytest.fixture(
    scope="module", params=["sample", pytest.param("all", marks=pytest.mark.sweep)]
)
def found(request):
    ops = sorted({case.op for case in cases()})
    usual = [
        "Reshape",
        "StridedSlice",
        "Conv2D",
        "ConcatV2",
        "GatherV2",
        "MatrixDiagV3",
    ]
    if request.param == "sample":
        ops = [*random.Random(0).sample(ops, 40), *usual]
    return sweep(["blurred", "perturbed", "run_at_random"], ops)


def test_with_unknown_inputs_a_shape_holds_and_is_as_precise_as_tensorflows(found):
    assert_only(found["blurred"], {"wrong", "error", "died"}, set())
    assert_only(found["blurred"], DIFFERENT, ops_of(exceptions.ON_CASES))
    assert totals(found["blurred"])["equal"] > 400


def test_we_catch_what_tensorflow_refuses(found):
    assert_only(found["perturbed"], {"error"}, set())
    counts = totals(found["perturbed"])
    assert counts["caught"] >= 0.95 * (counts["caught"] + counts["missed"]) > 100


def test_whatever_a_kernel_takes_gets_no_warning_and_the_right_shape(found):
    assert_only(found["run_at_random"], {"false alarm", "error"}, set())
    assert_only(found["run_at_random"], {"wrong"}, ops_of(exceptions.BELIEVED))
    assert totals(found["run_at_random"])["holds"] > 1000


@pytest.mark.sweep
def test_made_up_inputs_to_every_op():
    found = sweep(["walked"])["walked"]
    assert_only(found, {"error"}, set())
    on_cases = ops_of(exceptions.ON_CASES)
    others = {key: row for key, row in found.items() if key[0] not in on_cases}
    contradicted = ops_of(exceptions.CONTRADICTED)
    assert_only(others, {"contradicts"}, contradicted)
    assert_only(others, DIFFERENT, ops_of(exceptions.ON_MADE_UP_INPUTS) | contradicted)
    assert totals(found)["equal"] > 30_000

    # Of the ops without a rule, few are known better to TensorFlow, and no usual one.
    behind = {op for op in WITHOUT_RULE if (op, "vaguer") in found}
    assert len(behind) <= 100
    usual = {"core", "math", "nn", "linalg", "image", "random", "strings"}
    assert not [op for op in behind if group_of(op) in usual]


def test_each_exception_is_an_op_that_its_sweep_tries():
    listed = ops_of(exceptions.BELIEVED) | ops_of(exceptions.ON_CASES)
    assert listed <= {case.op for case in cases()}
    made_up = ops_of(exceptions.ON_MADE_UP_INPUTS) | ops_of(exceptions.CONTRADICTED)
    assert made_up <= _bundled.op_names() - ops_of(exceptions.ON_CASES)


def einsum(equation, *shapes):
    return lambda ops: ops.xla.einsum(*map(ops.zeros, shapes), equation)


def encoded(ops):
    sizes, values = ops.ones([2, 3, 1], ow.Int32), ops.zeros([2, 3, 1], ow.Int64)
    return ops.encode_proto(
        sizes, [values], ["size"], "tensorflow.TensorShapeProto.Dim"
    )


def gathered(ops):
    items = ops.tensor_list_from_tensor(ops.zeros([3, 2]), [2])
    return ops.tensor_list_gather(items, [0], [2], ow.Float32)


DISPUTED = {
    "sum of rows": einsum("ij,ij->i", [2, 3], [2, 3]),
    "batch": einsum("bij,bjk->bik", [5, 2, 3], [5, 3, 4]),
    "ellipsis": einsum("...ij,jk->...ik", [5, 2, 3], [3, 4]),
    "DenseBincount": lambda ops: ops.math.dense_bincount(1, 3, ops.zeros([0])),
    "EncodeProto": encoded,
    "QueueSizeV2": lambda ops: ops.io.queue_size(ops.io.fifo_queue([ow.Int32])),
    "TensorListGather": gathered,
}


@pytest.mark.parametrize("name", DISPUTED)
def test_where_tensorflows_inference_is_no_oracle_a_run_is(ops, name):
    def run():
        return DISPUTED[name](opwright_tf.Ops(ow.Eager()))

    result = DISPUTED[name](ops)
    is_xla = result.op.type.startswith("Xla")
    assert (
        result.static_shape
        == (tf.function(run, jit_compile=True) if is_xla else run)().shape
    )


@pytest.mark.parametrize(
    "call",
    [
        lambda ops: ops.broadcast_to([1.0, 2.0], [-1]),
        lambda ops: ops.broadcast_to([1.0, 2.0], [3, -1]),
        lambda ops: ops.random.uniform([-1], ow.Float32),
        lambda ops: ops.random.stateless_random_normal([2, -1], [0, 0]),
        lambda ops: ops.random.random_gamma([-1], 1.0),
        lambda ops: ops.sparse.sparse_to_dense([0], [-1], [1], 0),
    ],
)
def test_a_negative_size_is_refused_as_its_kernel_would(ops, call):
    with pytest.raises(ow.ArgumentError, match="a size cannot be -1"):
        call(ops)
    with pytest.raises(tf.errors.InvalidArgumentError):
        call(opwright_tf.Ops(ow.Eager()))

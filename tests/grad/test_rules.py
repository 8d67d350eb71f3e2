"""Each built-in rule, against TensorFlow's gradient and against finite differences."""

import csv
import importlib
import pkgutil
from statistics import NormalDist

import numpy as np
import pytest

import opwright as ow
import opwright_grad as grad
import opwright_tf
from opwright_grad import _registry, _rules
from opwright_grad._without_rule import FLAT, REASONS
from tests.grad.cases import CASES
from tests.grad.flow_cases import FLOW_CASES
from tests.grad.oracle import check
from tests.support.paths import REFERENCE, needs_reference

# Their gradients are kernels that have no gradient in turn, here or in TensorFlow.
ONLY_ONCE = [
    "BlockLSTM",
    "BlockLSTMV2",
    "CTCLoss",
    "CropAndResize-1",
    "Dilation2D",
    "FractionalMaxPool",
    "Igamma",
    "Igammac",
    "LRN",
    "MaxPoolWithArgmax",
    "ResizeBicubic",
    "ResizeBilinear",
    "ScaleAndTranslate",
]
# These need a variable or a reference, or refuse. `test_gradients.py` has them.
ELSEWHERE = [
    "DebugGradientRefIdentity",
    "PreventGradient",
    "ReadVariableOp",
    "RefIdentity",
    "ResourceGather",
    "ResourceGatherNd",
]


def named(cases, every=1):
    """Parameters, of which `make test` takes only one in `every`."""
    return [
        pytest.param(case, id=case.name, marks=[pytest.mark.sweep] * bool(n % every))
        for n, case in enumerate(cases)
    ]


def op_of(case):
    return case.name.partition("-")[0]


def every_rule():
    for module in pkgutil.iter_modules(_rules.__path__):
        importlib.import_module(f"{_rules.__name__}.{module.name}")
    return set(_registry.BUILT_IN)


@pytest.mark.parametrize("case", named(CASES, every=5))
def test_first_derivative(case):
    check(case)


@pytest.mark.parametrize("case", named([c for c in CASES if c.smooth], every=40))
def test_second_derivative(case):
    if {case.name, op_of(case)}.isdisjoint(ONLY_ONCE):
        check(case, order=2)
    else:
        with pytest.raises(ow.ArgumentError, match="cannot be differentiated"):
            check(case, order=2)


@pytest.mark.parametrize("case", named(FLOW_CASES, every=2))
def test_first_derivative_through_functions(case):
    check(case, has_functions=True)


@pytest.mark.parametrize("case", named(FLOW_CASES, every=8))
def test_second_derivative_through_functions(case):
    check(case, order=2, has_functions=True)


def test_every_rule_has_a_case():
    through_functions = set()
    for case in FLOW_CASES:
        ops = opwright_tf.Ops(graph := ow.Graph())
        case.build(ops, *map(ops.constant, case.inputs))
        through_functions |= {op.type for op in graph.operations}
    assert every_rule() - {*map(op_of, CASES), *through_functions} == set(ELSEWHERE)


def test_each_rule_is_in_a_module_that_its_group_loads():
    for name in every_rule():
        group = opwright_tf.op_class(name).__module__.partition(".")[2]
        modules = _registry.MODULES[group.rpartition(".")[0]]
        home = _registry.BUILT_IN[name].function.__module__.rpartition(".")[2]
        assert home in (*modules, "_forms"), name


def test_no_op_is_on_two_lists():
    assert every_rule().isdisjoint([*FLAT, *REASONS])
    assert FLAT.isdisjoint(REASONS)


@needs_reference
def test_what_tensorflow_differentiates_has_a_rule_or_a_reason():
    with (REFERENCE / "differentiable.tsv").open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    lacking = [row for row in rows if _registry.find(row["op"]) is None]
    assert {row["op"] for row in lacking} == set(REASONS)
    assert not [row for row in lacking if row["has_cpp_gradient"] == "1"]
    assert len(rows) - len(lacking) >= 340


def test_a_truncated_normal_sample_moves_with_its_quantile(ops, graph):
    values = np.array([0.25, 0.75, -0.5, 1.5])
    xs = [ops.constant(value) for value in values]
    sample = ops.random.stateless_parameterized_truncated_normal([1], [1, 2], *xs)
    with ow.Session(graph) as session:
        (drawn,), *ours = session.run([sample, *grad.gradients(ops, sample, xs)])

    def mass(mean, deviation, *points):
        return [NormalDist(mean, deviation).cdf(point) for point in points]

    low, high, own = mass(*values, drawn)
    quantile = (own - low) / (high - low)

    def draw(values):
        low, high = mass(*values)
        return NormalDist(*values[:2]).inv_cdf(low + quantile * (high - low))

    measured = [(draw(values + h) - draw(values - h)) / 2e-6 for h in 1e-6 * np.eye(4)]
    np.testing.assert_allclose(ours, measured, atol=1e-6)

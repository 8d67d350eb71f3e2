"""`opwright lint` and the nodes that have no kernel."""

import json
from pathlib import Path

import pytest
import tensorflow as tf

import opwright as ow
from opwright_codegen import _bundled
from opwright_codegen.model_tools import read_model
from opwright_codegen.model_tools.lint import kernel_findings
from tests.support.linting import registry, run_lint
from tests.support.models import EVERY_MODEL, model_path


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def lint(model, *flags):
    """The exit code, and each finding's severity, kind, op and message."""
    result = run_lint(model, "--json", *flags)
    rows = json.loads(result.stdout)["findings"]
    keys = ("severity", "kind", "op", "message")
    return result.exit_code, [tuple(row[key] for key in keys) for row in rows]


def lacking(model, device):
    loaded = read_model(model)
    findings = kernel_findings(loaded, registry(), device)
    return {each.node_in(loaded.graphs[each.graph]).op for each in findings}


def test_no_cpu_kernel_is_a_note_unless_a_flag_makes_it_a_fault(graph, ops):
    ops.math.segment_sum([1.0], [0], 1)
    graph.save("xla.pb")
    code, [(severity, *finding)] = lint("xla.pb")
    assert (code, severity, finding[:2]) == (0, "note", ["no-kernel", "SegmentSumV2"])
    assert run_lint("xla.pb").stdout.endswith("[no-kernel]\n\nNo faults.\n")
    for flags in (["--device", "cpu"], ["--device", "CPU"], ["--strict"]):
        assert lint("xla.pb", *flags) == (1, [("fault", *finding)])


def test_a_node_that_no_device_runs_is_a_fault(graph, ops):
    ops.estimator.boosted_trees_bucketize([[1.0]], [[0.5]])
    graph.save("trees.pb")
    message = (
        "no device runs it: the op has no CPU kernel. "
        "Use `bucketize`, one feature at a time."
    )
    finding = ("fault", "no-kernel", "BoostedTreesBucketize", message)
    assert lint("trees.pb") == (1, [finding])


def test_a_compiled_node_without_an_xla_kernel_is_a_fault():
    function = tf.function(
        tf.strings.length, [tf.TensorSpec([], tf.string)], jit_compile=True
    )
    call = tf.function(lambda x: function(x)).get_concrete_function(
        tf.TensorSpec([], tf.string)
    )
    Path("compiled.pb").write_bytes(call.graph.as_graph_def().SerializeToString())
    code, findings = lint("compiled.pb")
    assert (code, findings[0][:3]) == (1, ("fault", "no-kernel", "StringLength"))
    with pytest.raises(tf.errors.InvalidArgumentError):
        call(tf.constant("a"))


def test_a_dtype_without_a_kernel_in_a_function(graph, ops):
    function = ops.function(lambda ops, x: ops.linalg.cholesky(x), (ow.Float16,))
    ops.call(function, ops.placeholder(ow.Float16))
    graph.save("graph.pb")
    [(_, _, op, message)] = lint("graph.pb")[1]
    assert op == "Cholesky"
    assert message.endswith("T = half, only for float, double, complex64 or complex128")


def test_each_device_has_its_own_gaps(graph, ops):
    x = ops.placeholder(ow.Float32)
    ops.signal.fft_nd(ops.complex(x, x), [2], [0])
    ops.math.segment_sum(x, [0, 0], 1)
    ops.as_string(x)
    ops.with_device("/device:CPU:0").strings.to_number(ops.placeholder(ow.String))
    graph.save("graph.pb")
    assert lacking("graph.pb", "cpu") == {"FFTND", "SegmentSumV2"}
    assert lacking("graph.pb", "gpu") == {"AsString", "SegmentSumV2"}
    assert lacking("graph.pb", "xla") == {"AsString", "FFTND", "StringToNumber"}


@pytest.mark.parametrize("jit_compile", [False, True])
@pytest.mark.parametrize("op", ["SegmentSumV2", "AsString", "Cumsum"])
def test_a_saved_model_has_a_finding_just_if_it_fails_to_run(op, jit_compile):
    attrs = {
        "SegmentSumV2": lambda x: {"data": x, "segment_ids": [0, 0], "num_segments": 1},
        "AsString": lambda x: {"input": x},
        "Cumsum": lambda x: {"x": x, "axis": 0},
    }[op]
    module = tf.Module()
    module.weights = tf.Variable([1.0, 2.0])
    inner = tf.function(lambda x: getattr(tf.raw_ops, op)(**attrs(x)), autograph=False)
    module.f = tf.function(
        lambda x: inner(x * module.weights),
        input_signature=[tf.TensorSpec([2])],
        jit_compile=jit_compile,
        autograph=False,
    )
    tf.saved_model.save(module, "model", module.f)
    loaded = tf.saved_model.load("model")
    try:
        loaded.f(tf.ones([2]))
        runs = True
    except tf.errors.OpError:
        runs = False
    assert runs == (op != ("AsString" if jit_compile else "SegmentSumV2"))
    assert (op not in lacking("model", None)) == runs
    if op == "Cumsum":  # Its saver and its variable are not held against the device.
        assert [lacking("model", x) for x in ("cpu", "gpu", "xla")] == [set()] * 3


@pytest.mark.parametrize("name", EVERY_MODEL)
def test_real_models_have_their_cpu_kernels(name, tmp_path_factory):
    assert lacking(model_path(name, tmp_path_factory), "cpu") == set()


def test_what_no_source_says_is_not_guessed(graph, ops, tmp_path):
    ops.math.segment_sum([1.0], [0], 1)
    graph.save("graph.pb")
    signatures = ("--ops", _bundled.TENSORFLOW_OPS)
    assert lint("graph.pb", *signatures) == (0, [])
    refused = run_lint("graph.pb", *signatures, "--device", "gpu")
    assert refused.exit_code == 1 and "say nothing of GPU kernels" in refused.stderr

    (tmp_path / "some.pbtxt").write_text('kernels { op: "Const" gpu: "any" }')
    flags = (*signatures, "--ops", "some.pbtxt", "--device", "gpu", "--strict")
    code, [finding] = lint("graph.pb", *flags)
    assert (code, finding[:3]) == (0, ("note", "unknown-kernel", "SegmentSumV2"))

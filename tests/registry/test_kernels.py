"""Where ops run: the data, its sources, its line in a docstring, and real runs."""

import shutil
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import opwright_tf
from opwright_codegen import _bundled
from opwright_codegen.registry import allowed_dtypes, load_registry, type_attrs
from tests.eager.test_differential import apply_raw_op
from tests.support import op_cases
from tests.support.command import python
from tests.support.op_library import compile_library
from tests.support.paths import ROOT

SCALE = """op {
  name: "Scale"
  input_arg { name: "x" type_attr: "T" }
  input_arg { name: "by" type_attr: "U" }
  output_arg { name: "y" type_attr: "T" }
  attr { name: "T" type: "type" allowed_values { list { type: [DT_FLOAT, DT_INT32] } } }
  attr { name: "U" type: "type" }
}
"""


@pytest.fixture(scope="module")
def entries():
    return load_registry(_bundled.SETTINGS.ops, _bundled.SETTINGS.api).entries


def flat(text):
    return " ".join(text.split())


def test_the_stored_kernels_are_those_of_the_installed_tensorflow(entries):
    installed = load_registry(["tensorflow"]).entries

    def facts(entry):
        kernels = entry.kernels
        devices = (kernels.by_device[device] for device in ("cpu", "xla"))
        return [
            {frozenset(k.items()) for k in d} for d in devices
        ], kernels.has_gradient

    differing = {n for n, e in entries.items() if facts(e) != facts(installed[n])}
    assert differing == set(), "run `make registry`"
    assert sum(bool(entry.kernels.by_device["gpu"]) for entry in entries.values()) > 600


def test_a_cpu_only_build_is_refused_as_a_source(opwright):
    result = opwright("dump tensorflow --kernels -o kernels.pbtxt")
    assert result.exit_code == 1
    assert "CPU-only" in result.stderr and "--python" in result.stderr
    assert not Path("kernels.pbtxt").exists()


def test_a_library_brings_its_kernels(opwright):
    source = (ROOT / "tests/authors/lab.cc").read_text()
    shutil.copy(compile_library(source), "twice.so")
    assert opwright("dump twice.so --kernels").stdout == (
        'kernels { op: "Lab>Twice" cpu: ["any"] unknown: ["xla"] }\n'
    )


@pytest.mark.parametrize(
    ("kernels", "line"),
    [
        ('cpu: "any" gradient: true', "Runs on CPU. It has a gradient."),
        ('cpu: "T: float"', "Runs on CPU. No CPU kernel for Int32 in `x`."),
        ('cpu: ["T: float", "T: int32"] xla: "any"', "Runs on CPU and XLA."),
        ('cpu: "U: float"', "Runs on CPU. On CPU only Float32 in `by`."),
        (
            'gpu: "any" gradient: false',
            "Runs on GPU. No CPU kernel. It has no gradient.",
        ),
        ('unknown: "xla"', "No CPU or GPU kernel."),
    ],
)
def test_the_line_in_a_docstring(opwright, kernels, line):
    Path("ops.pbtxt").write_text(f'{SCALE} kernels {{ op: "Scale" {kernels} }}')
    assert (
        opwright("generate --ops ops.pbtxt --package p --out . --no-format").exit_code
        == 0
    )
    docstring = Path("p/core/scale.py").read_text().partition("Graph op: `Scale`.")[2]
    assert " ".join(docstring.partition("\n\n")[0].split()) == line


def test_a_kernel_that_cannot_be_read(opwright):
    Path("ops.pbtxt").write_text(f'{SCALE}kernels {{ op: "Scale" cpu: "T: flaot" }}')
    result = opwright("validate ops.pbtxt")
    assert result.exit_code == 1
    assert result.stderr.startswith("ops.pbtxt:9:") and "flaot" in result.stderr


@pytest.mark.parametrize(
    ("op", "advice"),
    [
        ("SegmentSumV2", "Runs on XLA. No CPU kernel. Use `math.unsorted_segment_sum`"),
        ("FFTND", "Runs on GPU. No CPU kernel. Use `signal.fft`"),
        ("CTCLossV2", "No CPU kernel. Use `nn.ctc_loss`"),
        ("SparseMatrixAdd", "No CPU kernel. Add in the COO layout"),
        ("BoostedTreesPredict", "No CPU, GPU or XLA kernel. TensorFlow has dropped"),
    ],
)
def test_an_op_without_a_cpu_kernel_says_what_to_use(op, advice):
    assert advice in flat(opwright_tf.op_class(op).__doc__)


def test_advice_is_only_for_ops_without_a_cpu_kernel(entries):
    advised = [entry for entry in entries.values() if entry.api_def.without_kernel]
    assert [e.op_def.name for e in advised if e.kernels.by_device["cpu"]] == []


def retyped_calls(entries):
    """Each case whose inputs are arrays, with each plain dtype that its `T` allows."""
    plain = [
        "float16",
        "float32",
        "float64",
        "int8",
        "int32",
        "int64",
        "uint8",
        "uint32",
        "complex64",
    ]
    for case in {case.op: case for case in reversed(op_cases.cases())}.values():
        call, op_def = case.call, entries[case.op].op_def
        attrs = {attr.name: attr for attr in type_attrs(op_def)}
        typed = [arg.name for arg in op_def.input_arg if arg.type_attr == "T"]
        has_arrays = all(isinstance(call.inputs.get(x), np.ndarray) for x in typed)
        if call.op != case.op or len(attrs) != 1 or not typed or not has_arrays:
            continue
        if any(call.inputs[name].dtype.kind not in "fiu" for name in typed):
            continue
        for dtype in map(tf.as_dtype, plain):
            if dtype.as_datatype_enum in allowed_dtypes(attrs["T"]):
                cast = {x: call.inputs[x].astype(dtype.as_numpy_dtype) for x in typed}
                yield replace(call, inputs=call.inputs | cast), dtype.as_datatype_enum


def runs_on_cpu(call):
    try:
        op_cases.evaluate(call, apply_raw_op)
    except tf.errors.NotFoundError:
        return False
    except tf.errors.OpError:
        pass  # The kernel refuses these values.
    return True


def runs_in_xla(call):
    # As arguments, since an op on constants is folded away on the CPU.
    arrays = {k: v for k, v in call.inputs.items() if isinstance(v, np.ndarray)}

    def compute(tensors):
        fed = replace(call, inputs=call.inputs | tensors)
        return op_cases.evaluate(fed, apply_raw_op)

    try:
        tf.function(compute, jit_compile=True, autograph=False)(arrays)
    except tf.errors.OpError as error:
        return "unsupported op" not in error.message
    return True


@pytest.mark.parametrize(
    ("device", "runs", "step"),
    [
        ("cpu", runs_on_cpu, 1),
        ("xla", runs_in_xla, 23),
        pytest.param("xla", runs_in_xla, 1, marks=pytest.mark.sweep),
    ],
)
def test_the_data_foretells_real_runs(entries, device, runs, step):
    outcomes, surprises = Counter(), []
    for call, dtype in list(retyped_calls(entries))[::step]:
        foretold = not entries[call.op].kernels.lacks(device, {"T": [dtype]})
        outcomes[foretold] += 1
        if runs(call) != foretold:
            surprises.append((call.op, tf.as_dtype(dtype).name, foretold))
    assert not surprises, surprises
    assert min(outcomes[True], outcomes[False]) > 50 // step


PASS = """
#include "tensorflow/core/framework/op.h"
#include "tensorflow/core/framework/op_kernel.h"
using namespace tensorflow;
REGISTER_OP("Pass").Input("x: T").Output("y: T").Attr("T: {float, double, int32}");
REGISTER_OP("Elsewhere").Input("x: float").Output("y: float");
struct PassOp : OpKernel {
  using OpKernel::OpKernel;
  void Compute(OpKernelContext* context) override {
    context->set_output(0, context->input(0));
  }
};
REGISTER_KERNEL_BUILDER(Name("Pass").Device(DEVICE_CPU).TypeConstraint<float>("T"), PassOp);
REGISTER_KERNEL_BUILDER(Name("Pass").Device(DEVICE_CPU).TypeConstraint<double>("T"), PassOp);
REGISTER_KERNEL_BUILDER(Name("Pass").Device(DEVICE_GPU).TypeConstraint<float>("T"), PassOp);
"""


@pytest.mark.sweep
def test_a_librarys_gaps_reach_its_docstring_its_errors_and_lint(opwright):
    shutil.copy(compile_library(PASS), "pass.so")
    assert opwright("generate --ops pass.so --package p --out .").exit_code == 0
    program = """
        import opwright as ow, p, opwright_tf, tensorflow as tf
        print(p.op_class("Pass").__doc__)
        print("Elsewhere:", "kernel" in p.op_class("Elsewhere").__doc__)
        p.Ops(graph := ow.Graph()).pass_(1)
        graph.save("graph.pb")
        try:
            p.Ops(ow.Eager()).pass_(1)
        except tf.errors.NotFoundError as error:
            print(error.message)"""
    printed = flat(python(program))
    assert (
        "Runs on CPU and GPU. No CPU kernel for Int32. On GPU only Float32." in printed
    )
    assert "Elsewhere: False" in printed
    assert "for Int32 in 'x'. It has one for Float32 or Float64 in 'x'." in printed
    result = opwright(f"lint graph.pb --ops {_bundled.OPS} --ops pass.so --device cpu")
    assert result.exit_code == 1
    assert "no CPU kernel for T = int32, only for float or double" in result.stdout

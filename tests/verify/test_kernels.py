"""`verify` finds each planted fault of a real kernel, and passes the correct twins."""

import re
import signal
import subprocess
import sys
from contextlib import chdir

import pytest

from tests.verify.projects import KERNELS, clamp_op, verify, write_project

SHAPES = "SaysThree -> [3]\nSaysFour -> [4]\nRight -> x\n"
GRADIENTS = """
    import tensorflow as tf

    @tf.RegisterGradient("Right")
    def _(op, gradient):
        x = op.inputs[0]
        return gradient * tf.cast((x > -1) & (x < op.get_attr("limit")), x.dtype)

    @tf.RegisterGradient("WrongGradient")
    def _(op, gradient):
        return gradient * tf.cast(op.inputs[0] > -1, gradient.dtype)
"""
FUNCTIONS = """
    import tensorflow as tf

    def right(x, *, limit):
        return tf.minimum(tf.maximum(x, -1), limit)

    wrong_values = strict_kernel = scaffold = right

    def strict_function(x, *, limit):
        if x.shape.rank == 2:
            raise ValueError("no matrices")
        return right(x, limit=limit)
"""
FILES = {
    "ops.pbtxt": "".join(map(clamp_op, KERNELS)),
    "ops.shapes": SHAPES,
    "lab/__init__.py": GRADIENTS,
    "lab/functions.py": FUNCTIONS,
}
# For each op, the kind of its fault, words of the report, and its smallest input.
FAULTS = {
    "SaysFour": ("shape", "expected: [4]\n    found:    [3]", "0.0"),
    "WrongShapeFunction": (
        "shape function",
        "expected: [1]\n    found:    []",
        "[0.0]",
    ),
    "WrongDtype": ("dtype", "int64", "0.0"),
    "Internal": ("error", "InternalError", "0.0"),
    "WrongValues": ("values", "from the kernel", "[0.0, 0.0, "),
    "StrictFunction": ("refusal", "no matrices", "[[0.0]]"),
    "WrongGradient": ("gradient", "expected: 0\n    found:    2", "2.0"),
    "LacksDouble": ("no kernel", "no kernel for T = float64", "0.0"),
    "Scaffold": ("unimplemented", "fill me in", "0.0"),
    "Segfaults": ("crash", signal.strsignal(signal.SIGSEGV), "[]"),
    "FailsCheck": ("crash", "planted", "[[0.0]]"),
    "Hangs": ("hang", "no result after 4 s", "0.0"),
}


@pytest.fixture
def project(tmp_path):
    write_project(tmp_path, "tensorflow", FILES, library=True)
    return tmp_path


@pytest.fixture
def reports(project):
    with chdir(project):
        status, output, reports = verify("--timeout", "4")
    print(output)
    assert status == 1
    assert output.endswith(": 4 passed, 2 unverified, 12 failed.\n")
    return reports


# One test, so that `verify` runs once however the tests are spread over processes.
def test_each_fault_is_found_and_each_twin_passes(reports, project, subtests):
    for name, (kind, words, smallest) in FAULTS.items():
        with subtests.test(name):
            report = reports[name]
            assert (report.status, report.kinds) == ("failed", [kind])
            assert words in report.text
            assert f"x = tf.constant({smallest}" in report.program
            assert "limit=" not in report.program
    assert "shape=[0])" in reports["Segfaults"].program
    assert re.search(r"\(\[0.0, 0.0, [^,]+\], ", reports["WrongValues"].program)

    with subtests.test("twins"):
        assert reports["SaysThree"].status == "passed"
        for checked in (
            "T = float32, float64",
            "shapes, against the shape rule and the shape function",
            "the kernel's values, against the function's",
            "the kernel's gradient for 'x', against finite differences",
            "the function's gradient for 'x', against finite differences",
        ):
            assert checked in reports["Right"].text
        assert "note: the kernel has no gradient for 'x'" in reports["NoGradient"].text
        assert "note: the kernel refuses" in reports["StrictKernel"].text

    with subtests.test("unverified"):
        assert reports["RefusesAll"].status == "unverified"
        assert "no valid input was found: InvalidArg" in reports["RefusesAll"].text
        assert reports["RefusesDouble"].status == "unverified"
        assert "found for T = float64: InvalidArg" in reports["RefusesDouble"].text

    with subtests.test("the printed programs show the faults"):
        names = ["SaysFour", "WrongValues", "WrongGradient", "Segfaults"]
        program = "\n".join(reports[name].program for name in names)
        command = [sys.executable, "-u", "-c", program]
        done = subprocess.run(command, cwd=project, capture_output=True, text=True)
        shape, kernel, function, gradient = done.stdout.splitlines()
        assert "shape=(3,)" in shape
        assert kernel != function
        assert gradient.startswith("tf.Tensor(2.0,")
        assert done.returncode == -signal.SIGSEGV


def test_the_function_never_stands_in_for_a_library_that_does_not_load(
    tmp_path, monkeypatch
):
    files = {**FILES, "ops.pbtxt": clamp_op("Right"), "ops.shapes": ""}
    write_project(tmp_path, "tensorflow", {**files, "planted.so": "no"}, library=True)
    monkeypatch.chdir(tmp_path)
    status, _, reports = verify("--python", sys.executable)
    assert (status, reports["Right"].kinds[0]) == (1, "library")
    assert "planted.so" in reports["Right"].text


RULES = """
    import opwright_grad
    from lab import ops as lab

    def right(ops, x, *, limit):
        return ops.math.minimum(ops.math.maximum(x, -1), limit)

    wrong_values = right

    @opwright_grad.rule(lab.op_class("Right"))
    def _(ops, op, gradient):
        x = op.inputs.x
        return gradient * ops.dtypes.cast((x > -1) & (x < op.attrs.limit), x.dtype)

    @opwright_grad.rule(lab.op_class("WrongGradient"))
    def _(ops, op, gradient):
        return gradient
"""


@pytest.mark.sweep
def test_kernels_in_the_opwright_target(tmp_path, monkeypatch):
    files = {**FILES, "lab/__init__.py": "", "lab/functions.py": RULES}
    write_project(tmp_path, "opwright", files, library=True)
    monkeypatch.chdir(tmp_path)
    _, output, reports = verify("--timeout", "4", "--exclude", "StrictFunction")
    print(output)
    failed = {name: x.kinds for name, x in reports.items() if x.status == "failed"}
    assert failed == {x: [y[0]] for x, y in FAULTS.items() if x != "StrictFunction"}
    assert "the kernel's gradient for 'x', against" in reports["Right"].text
    assert "the kernel's values, against the function's" in reports["Right"].text
    assert "by opwright_grad" in reports["WrongGradient"].text

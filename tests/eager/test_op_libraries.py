"""An op's library loads before the op first runs, wherever the op is."""

import subprocess
import sys

import pytest

import opwright as ow
from opwright._ir._results import op_class_for
from opwright.wrapper import OpSpec, build
from opwright_tf import Ops
from tests.support.op_library import compile_library
from tests.support.paths import ROOT

TWICE = """
    name: "Lab>Twice"
    input_arg { name: "in" type_attr: "T" }
    output_arg { name: "out" type_attr: "T" }
    attr { name: "T" type: "type" }
    attr { name: "lambda" type: "int" default_value { i: 0 } }"""

IN_A_FUNCTION = f"""
import sys
import opwright as ow
import tensorflow as tf
from opwright._ir._results import op_class_for
from opwright.wrapper import BaseOps, OpSpec, build

twice = op_class_for(OpSpec({TWICE!r}, library=("", sys.argv[1])))
ops = BaseOps(ow.Eager())
function = ops.function(lambda ops, x: build(twice, ops.scope, [x]), [ow.Int32])
print(ops.call(function, 21).numpy())
print(tf.function(lambda: build(twice, ops.scope, [21], {{"lambda": 1}}), autograph=False)().numpy())
"""


def test_an_op_with_awkward_names_runs_in_a_function_and_in_a_trace():
    library = compile_library((ROOT / "tests/authors/lab.cc").read_text())
    # In a process of its own, since a loaded op stays registered.
    command = [sys.executable, "-c", IN_A_FUNCTION, library]
    assert subprocess.check_output(command, text=True).split() == ["42", "43"]


@pytest.mark.parametrize("in_a_function", [False, True])
@pytest.mark.parametrize("environment", [ow.Eager, ow.Graph])
def test_a_missing_library_is_named(environment, in_a_function):
    op_def = TWICE.replace("Lab>Twice", "Absent")
    absent = op_class_for(OpSpec(op_def, library=(__file__, "absent.so")))
    ops = Ops(environment())

    def use(ops, x):
        return build(absent, ops.scope, [x])

    with pytest.raises(FileNotFoundError, match=r"Absent needs .*eager/absent\.so"):
        y = ops.call(ops.function(use, [ow.Int32]), 1) if in_a_function else use(ops, 1)
        ow.Session(ops.scope.environment).run(y)

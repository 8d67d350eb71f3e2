"""A newcomer's first mistakes each get one error, which says what to do."""

from pathlib import Path

import pytest

from opwright_codegen import _bundled

ENTRY = """name: "Clamp"
input_arg { name: "x" type_attr: "T" }
output_arg { name: "y" type_attr: "T" }
attr { name: "T" type: "type" }
attr { name: "limit" type: "float" }
summary: "Clamps."
"""


def the_error(project, *arguments):
    report = project.run("validate", *arguments, status=1)
    assert report.count("error:") == 1, report
    return report


def test_an_entry_with_no_op_around_it(project):
    project.ops.write_text(ENTRY)
    assert "fix: wrap the entry in op { ... }" in the_error(project, "ops.pbtxt")


def test_an_api_def_with_no_op_around_it(project):
    project.api.write_text('graph_op_name: "Scale"\nendpoint { name: "a.Scale" }\n')
    assert "fix: wrap the entry in op { ... }" in the_error(project)


def test_cpp_under_another_name(project):
    name = "ops.txt"
    Path(name).write_text('// Ops.\n#include "op.h"\nREGISTER_OP("A").Input("x: T");\n')
    report = the_error(project, name)
    assert "this is C++" in report
    assert "end its name in .cc" in report


@pytest.mark.parametrize("value", ['"T"', "T", '"Tidx"', '"dtype"'])
def test_an_attrs_name_as_a_dtype(project, value):
    project.edit(project.ops, '"bias" type_attr: "T"', f'"bias" type: {value}')
    assert "fix: use type_attr" in the_error(project)


@pytest.mark.parametrize("step", [1, -1])
def test_an_op_named_like_one_of_tensorflows(project, step):
    project.edit(project.ops, '"Halves"', '"Relu"')
    report = the_error(project, *["ops.pbtxt", str(_bundled.OPS)][::step])
    assert report.startswith("ops.pbtxt:")
    assert "tensorflow.pbtxt:" in report

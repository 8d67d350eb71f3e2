"""Kinds of handle in a generated package."""

from typing import Any, get_args, get_origin

import pytest

import opwright as ow
from opwright import Operand, Resource, handles
from opwright_codegen import _bundled
from opwright_tf import Ops
from tests.generator.test_check import plant
from tests.support import checkers

# An op, an input and a kind are each named like something that the module imports.
OPS = """
op { name: "Handles" output_arg { name: "handles" type: DT_RESOURCE } is_stateful: true }
op {
  name: "Advance"
  input_arg { name: "own_handles" type: DT_RESOURCE }
  input_arg { name: "handles" type: DT_RESOURCE }
  output_arg { name: "rows" type: DT_VARIANT }
}
"""
API = """
op { graph_op_name: "Handles" out_arg { name: "handles" handle: "Cursor" } }
op {
  graph_op_name: "Advance"
  endpoint { name: "db.rows.Advance" }
  in_arg { name: "own_handles" handle: "Cursor" }
  in_arg { name: "handles" handle: "Table" }
  out_arg { name: "rows" handle: "Operand" }
}
"""
PROGRAM = """\
import my_ops
import opwright as ow
from my_ops.handles import Cursor
ops = my_ops.Ops(ow.Graph())
table: ow.Operand[ow.Resource, ow.handles.Table] = ops.constant(0).op.outputs[0]
cursor: ow.Operand[ow.Resource, Cursor] = ops.handles()
rows: ow.Operand[ow.Variant, my_ops.handles.Operand] = ops.db.rows.advance(cursor, table)
ops.db.rows.advance(table, table)
ops.db.rows.advance(cursor, cursor)
"""


@pytest.fixture
def project(project):
    project.ops.write_text(OPS)
    project.api.write_text(API)
    return project


def test_a_checker_tells_a_packages_own_kinds_from_ours(generated):
    assert "all agree" in generated.run("check")
    (generated.root / "out/program.py").write_text(PROGRAM)
    found = checkers.errors("ty", generated.root / "out", strict=False)
    assert list(found) == [("program.py", 8), ("program.py", 9)]


def test_the_module_has_just_the_kinds_in_use(generated):
    assert '["Cursor", "Operand"]' in generated.files()["handles.py"].decode()
    generated.run("generate", "--only", "Handles")
    assert '["Cursor"]' in generated.files()["handles.py"].decode()
    generated.edit(generated.api, '"Cursor"', '"Queue"')
    generated.run("generate", "--only", "Handles")
    assert "handles.py" not in generated.files()
    assert "all agree" in generated.run("check")


def test_a_group_named_handles_is_refused_only_beside_own_kinds(project):
    project.edit(project.api, "db.rows.", "handles.")
    assert "give the group another name" in project.run("generate", status=1)
    project.edit(project.api, '"Cursor"', '"Queue"')
    project.edit(project.api, '"Operand"', '"Dataset"')
    project.run("generate", "--then-check")
    assert "handles/advance.py" in project.files()


@pytest.mark.parametrize("target", ["opwright", "tensorflow"])
def test_the_docstring_names_the_kind(project, target):
    project.run("generate", "--target", target)
    text = project.files()["db/rows/advance.py"].decode()
    assert "Kind: Cursor." in text and "Kind: Table." in text


def test_show_names_the_kinds(project):
    shown = project.run("show", "Advance")
    assert "own_handles: Operand[Resource, my_ops.handles.Cursor]" in shown
    assert "handles: Operand[Resource, handles.Table]" in shown


@pytest.mark.parametrize("wrong", ['{"handles": "Table"}', "{}"])
def test_check_finds_other_kinds(generated, wrong):
    plant(generated, "core/handles.py", '{"handles": "Cursor"}', wrong)
    assert "the kinds of its handles differ" in generated.run("check", status=1)


def test_a_package_from_before_kinds_lacks_ours_without_fault(project):
    ops = project.root / _bundled.TENSORFLOW_OPS.name
    ops.write_text("""op {
        name: "LookupTableSizeV2"
        input_arg { name: "table_handle" type: DT_RESOURCE }
        output_arg { name: "size" type: DT_INT64 }
    }""")
    project.edit(project.root / "pyproject.toml", "ops.pbtxt", ops.name)
    project.api.write_text("")
    project.run("generate")
    project.api.write_text("""op {
        graph_op_name: "LookupTableSizeV2"
        in_arg { name: "table_handle" handle: "Table" }
    }""")
    assert "all agree" in project.run("check")
    project.run("generate")
    project.edit(project.api, '"Table"', '"Queue"')
    assert "stale" in project.run("check", status=1)


def test_an_annotation_has_just_the_arguments_that_were_written():
    assert get_args(Operand[Resource]) == (Resource,)
    assert get_args(Operand[Resource, handles.Table]) == (Resource, handles.Table)
    assert get_origin(Operand[Any]) is Operand


def test_a_function_may_declare_the_kind_of_a_parameter():
    def size(ops: Ops, table: Operand[Resource, handles.Table]):
        return ops.lookup_table_size(table)

    ops = Ops(ow.Eager())
    table = ops.anonymous_mutable_hash_table(ow.String, ow.Int32)
    ops.lookup_table_insert(table, ["a", "b"], [1, 2])
    assert int(ops.call(ops.function(size), table)) == 2

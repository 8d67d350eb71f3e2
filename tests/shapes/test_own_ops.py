"""A user's ops get their shape rules as ours do."""

import json

import pytest

from tests.generator.conftest import project
from tests.support.command import python

__all__ = ["project"]

RULES = "Scale  x: [*b, n], bias: [n] -> [*b, n]\nHalves x: [n] -> [n / 2], [n / 2]\n"
SCALE = "x: [*b, n], bias: [n] -> [*b, n]"


def write(project, name, text=RULES):
    path = project.root / name
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return path


def scale_module(project):
    return (project.package / "core/scale.py").read_text()


def test_a_rule_beside_the_ops_reaches_the_wrapper_and_its_docstring(project):
    write(project, "ops.shapes")
    project.run("generate")
    assert f'shape="{SCALE}"' in scale_module(project)
    shown = " ".join(project.run("show", "Scale").split())
    assert "`bias` has shape `[n]`. The result has shape `[..., n]`." in shown
    program = "import my_ops; print(my_ops.op_class('Scale')._spec.shape_rule)"
    assert python(program, cwd="out") == SCALE + "\n"


def test_a_docstring_has_the_names_of_python(project):
    write(project, "ops.shapes")
    renaming = (
        'op { graph_op_name: "Scale" in_arg { name: "bias" rename_to: "offset" } }'
    )
    project.api.write_text(renaming)
    assert "`offset` has shape `[n]`" in project.run("show", "Scale")


@pytest.mark.parametrize("source", ["rules", "rules/mine.shapes"])
def test_the_flag_and_the_setting_win_over_what_lies_beside(project, source):
    write(project, "ops.shapes")
    write(project, "rules/mine.shapes", "Scale -> x")
    project.run("generate", "--shapes", source)
    by_flag = scale_module(project)
    assert 'shape="-> x"' in by_flag
    assert "The result has the shape of `x`." in by_flag
    project.edit(
        project.root / "pyproject.toml", "out =", f'shapes = "{source}"\nout ='
    )
    assert "up to date" in project.run("generate")


def test_a_file_as_people_save_it_gives_the_same_package(project):
    write(project, "ops.shapes")
    project.run("generate")
    clean = scale_module(project)
    messy = "\ufeff# Größen\n\n  " + RULES.replace(" ", "\t ").replace("\n", " # é\n")
    write(project, "ops.shapes", messy.replace("\n", "\r\n"))
    project.run("generate")
    assert scale_module(project) == clean


def test_validate_shows_each_fault_in_its_place(project):
    write(project, "ops.shapes", "Scale  bais: [n] -> x\nHalves -> x\nHalves -> x, x\n")
    output = project.run("validate", status=1)
    assert "ops.shapes:1:8" in output
    assert "no input 'bais'; did you mean 'bias'?" in output
    assert "(low, high), but got 1" in output
    assert "already has a rule at ops.shapes:2:1" in output


def test_a_rule_for_no_op_is_a_warning(project):
    write(project, "ops.shapes", "Scael -> x")
    assert "did you mean 'Scale'?" in project.run("validate")
    project.run("validate", "--strict", status=1)


def test_a_missing_source_is_refused(project):
    assert "no such file" in project.run("generate", "--shapes", "gone", status=1)
    assert not project.package.exists()


@pytest.mark.parametrize(
    ("before", "after"), [(RULES, "Scale -> x"), ("", RULES), (RULES, "")]
)
def test_check_and_generate_see_a_changed_rule(project, before, after):
    write(project, "ops.shapes", before)
    project.run("generate")
    project.run("check")
    write(project, "ops.shapes", after)
    assert "Scale: its shape rule differs" in project.run("check", status=1)
    project.run("generate", "--check", status=1)
    project.run("generate")
    project.run("check")


def test_diff_shows_a_rule_and_finds_nothing_broken(project):
    write(project, "new.pbtxt", project.ops.read_text())
    write(project, "new.shapes", "Scale -> x")
    write(project, "old", f"Scale {SCALE}")
    arguments = ["diff", "ops.pbtxt", "new.pbtxt", "--old-shapes", "old"]
    expected = f"  shape rule: breaks nothing\n    - {SCALE}\n    + -> x\n"
    assert expected in project.run(*arguments)
    assert json.loads(project.run(*arguments, "--json"))["breaking"] is False


NEW = ["new", "Twice", "--input", "x: float", "--output", "y: float", "--shape"]


def test_new_writes_the_rule_beside_the_op(project):
    rules = write(project, "ops.shapes", "Scale -> x")
    project.run(*NEW, "x: [n]\n -> [2 * n]")
    assert rules.read_text() == "Scale -> x\nTwice x: [n] -> [2 * n]\n"
    project.run("generate")
    assert "x: [n] -> [2 * n]" in (project.package / "core/twice.py").read_text()


def test_new_writes_nothing_for_a_bad_rule(project):
    before = project.ops.read_text()
    assert "'m' is no input or attr" in project.run(*NEW, "-> [m]", status=1)
    assert project.ops.read_text() == before
    assert not (project.root / "ops.shapes").exists()


def test_our_rule_serves_an_op_of_tensorflows_only_while_it_fits(project):
    def rule_for_relu(argument):
        relu = f"""op {{ name: "Relu" input_arg {{ name: "{argument}" type: DT_FLOAT }}
            output_arg {{ name: "activations" type: DT_FLOAT }} }}"""
        project.ops.write_text(relu)
        project.run("generate")
        return "shape=" in (project.package / "core/relu.py").read_text()

    assert rule_for_relu("features")
    assert not rule_for_relu("x")

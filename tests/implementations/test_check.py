"""`check` holds each function's parameters against its op."""

import pytest

from tests.generator.conftest import project

__all__ = ["project"]

HALVES = "def halves(*arguments): ...\n"


@pytest.fixture
def check(project):
    """Checks the project with this text as its module of functions."""

    def check(text, *flags, status=0):
        (project.root / "fns.py").write_text(text)
        project.run("generate", "--implementations=fns", *flags)
        return project.run("check", "--implementations=fns", *flags, status=status)

    return check


@pytest.mark.parametrize(
    "parameters",
    [
        "ops, x, bias, *, factor",
        "_, a, b, factor=1",
        "ops, x, bias, /, *, T, factor, spare=0",
        "ops, *inputs, **attrs",
    ],
)
def test_a_function_that_fits_passes(check, parameters):
    output = check(f"{HALVES}def scale({parameters}): ...")
    assert output == "Checked 2 ops in out/my_ops: all agree with the registry.\n"


@pytest.mark.parametrize(
    ("definition", "problem"),
    [
        ("def scale(x, bias, *, factor): ...", "too many positional"),
        ("def scale(ops, x, bias): ...", "unexpected keyword argument 'factor'"),
        ("def scale(ops, x, bias, *, factor, more): ...", "'more'"),
        ("def scale(ops, bias, x, *, factor): ...", "'bias' would get 'x'"),
        ("def scale(ops, x, factor): ...", "multiple values"),
        ("scale = 2.0", "is a float, and no function"),
    ],
)
def test_a_function_that_does_not_fit_is_a_fault(check, definition, problem):
    output = check(HALVES + definition, status=1)
    assert "ops.pbtxt:2:1: error: function: Scale: fns.scale " in output
    assert problem in output
    assert "write `def scale(ops, x, bias, *, factor):` in fns" in output


def test_generate_checks_the_functions_though_no_wrapper_changed(check, project):
    check(f"{HALVES}def scale(ops, x, bias, *, factor): ...")
    (project.root / "fns.py").write_text(f"{HALVES}def scale(ops): ...")
    flags = "--then-check", "--implementations=fns"
    assert "function: Scale" in project.run("generate", *flags, status=1)


def test_an_op_that_cannot_run_is_pointed_out(check):
    output = check(f"{HALVES}def scales(ops, x, bias, *, factor): ...")
    assert "warning: Scale has no library and no function" in output
    assert "or rename scales" in output
    assert "warning" not in check(HALVES, "--library=kernels.so")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nimport absent", "fns.py:2: error: the implementations, fns, do not import"),
        ("\n\ndef (", "fns.py:3: error:"),
        ("raise SystemExit(0)", "SystemExit"),
        ("import os; os.abort()", "ended the process"),
    ],
)
def test_a_module_that_does_not_import_is_a_fault(check, text, message):
    assert message in check(text, status=1)


def test_the_module_is_found_beside_the_package(project):
    project.run("generate", "--implementations=mine.fns")
    output = project.run("check", "--implementations=mine.fns", status=1)
    assert "No module named 'mine'" in output and "put the module in out" in output
    (project.root / "out/mine").mkdir()
    (project.root / "out/mine/fns.py").write_text(HALVES)
    assert "all agree" in project.run("check", "--implementations=mine.fns")


def test_a_package_for_other_functions_is_stale(check, project):
    check(HALVES)
    output = project.run("check", status=1)
    assert (
        "stale: Scale: its function is fns.scale, but the settings name none" in output
    )


def test_ops_of_one_name_have_their_groups_in_front(check, project):
    with project.api.open("a") as file:
        file.write('op { graph_op_name: "Scale" endpoint { name: "more.Halves" } }')
    output = check("def parts_halves(ops, x): ...")
    assert "def more_halves(" in output and "def parts_halves(" not in output


def test_functions_of_the_other_target_are_checked_without_tensorflow(check, tmp_path):
    import venv

    venv.create(tmp_path / "bare")
    flags = "--target=tensorflow", "--python=bare"
    text = """
import tensorflow as tf
from elsewhere import halves

@tf.function
def scale(x: tf.Tensor, bias=tf.zeros([]), *, factor): ...
"""
    assert "warning" not in check(text, *flags)
    output = check(text.replace("factor", "fact"), *flags, status=1)
    assert "write `def scale(x, bias, *, factor):`" in output


def test_a_package_that_would_hide_the_functions_own_ops_is_refused(project):
    flags = "--implementations=fns", "--package=opwright_tf"
    assert "--package" in project.run("generate", *flags, status=1)


@pytest.mark.parametrize("name", ["a b", "a..b", "class", "os; import sys", "a:b"])
def test_the_setting_must_be_a_modules_name(project, name):
    project.run("generate", "--implementations", name, status=2)
    with (project.root / "pyproject.toml").open("a") as file:
        file.write(f'implementations = "{name}"\n')
    assert "Python can import" in project.run("generate", status=1)

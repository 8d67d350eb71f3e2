"""Each fault that `check` reports, planted."""

import json
import re

import pytest

from opwright.wrapper import FORMAT
from opwright_codegen._manifest import NAME, digest
from opwright_codegen.check import _history


def plant(project, path, old, new):
    """A fault as a broken generator would leave it, with a manifest that agrees."""
    project.edit(project.package / path, old, new)
    # Python would miss a change of the same size within the same second.
    for bytecode in [*project.package.rglob("*.pyc")]:
        bytecode.unlink()
    manifest = json.loads((project.package / NAME).read_text())
    manifest["files"][path][0] = digest((project.package / path).read_bytes())
    (project.package / NAME).write_text(json.dumps(manifest))


def test_a_fresh_package_is_clean(generated):
    assert "Checked 2 ops" in generated.run("check")


def test_no_package(project):
    assert "no generated package is here" in project.run("check", status=1)


@pytest.mark.parametrize("path", ["core/scale.py", "_index.py", "py.typed"])
def test_a_missing_file(generated, path):
    (generated.package / path).unlink()
    assert f"{path}: error: missing" in generated.run("check", status=1)


def test_an_op_that_was_added_since(generated):
    generated.ops.write_text(generated.ops.read_text() + 'op { name: "Later" }')
    assert "missing: the module of Later" in generated.run("check", status=1)


def test_a_file_of_the_users(generated):
    (generated.package / "core/mine.py").touch()
    assert "mine.py: error: extra" in generated.run("check", status=1)


def test_an_op_that_was_removed_since(generated):
    generated.ops.write_text(generated.ops.read_text().partition("}\nop")[0] + "}")
    generated.api.write_text("")
    assert "halves.py: error: extra" in generated.run("check", status=1)


def test_changed_docs_make_a_module_stale(generated):
    generated.edit(generated.api, "endpoint", 'summary: "New." endpoint')
    output = generated.run("check", status=1)
    assert "halves.py: error: stale" in output
    assert "scale.py" not in output


def test_an_edited_module(generated):
    generated.edit(generated.package / "core/scale.py", "Builds the", "Makes the")
    assert "scale.py: error: edited" in generated.run("check", status=1)


def test_windows_line_ends_are_no_edit(generated):
    file = generated.package / "core/scale.py"
    file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert "all agree" in generated.run("check")


@pytest.mark.parametrize(
    ("path", "old", "new", "report"),
    [
        (
            "core/scale.py",
            "bias",
            "offset",
            "op_def() differs from the registry in input_arg",
        ),
        ("core/scale.py", 'OP_NAME = "Scale"', 'OP_NAME = "S"', "OP_NAME is 'S'"),
        (
            "core/scale.py",
            "bias: Operand",
            "b: Operand",
            "create takes (scope, x, b, *options)",
        ),
        ("core/scale.py", "int | None = None", "int = 0", "Options takes (factor=0)"),
        ("_ops.py", "factor: int | None = None,", "", "ops.scale takes"),
        ("_ops.py", "def scale(", "def scaled(", "ops.scale is not there"),
        ("core/scale.py", "{ i: 7 }", "{ i: 8 }", "the default {i: 8}, not {i: 7}"),
        ("core/scale.py", "[x, bias]", "[bias, x]", "inputs in another order"),
        (
            "core/scale.py",
            '_with("factor", value)',
            '_with("factor", None)',
            "create with setters",
        ),
        (
            "core/scale.py",
            "Options(factor=value)",
            "Options()",
            "create with shortcuts",
        ),
        ("_ops.py", '{"factor": factor}', "{}", "ops.scale gives the attr factor"),
        ("parts/halves.py", "self[1]", "self[0]", "gives the output high as"),
        ("parts/halves.py", "def low(", "def lower(", "gives no output low"),
        (
            "parts/halves.py",
            '"high" type: DT_FLOAT',
            '"high" type: DT_HALF',
            "as ['DT_HALF:1']",
        ),
        (
            "parts/halves.py",
            "class Halves",
            "klass Halves",
            "broken: Halves: SyntaxError",
        ),
        (
            "_index.py",
            "parts.halves:Halves",
            "core.scale:Scale",
            "op_class() gives another",
        ),
        ("parts/__init__.py", '"Halves": ', '"H": ', "parts.Halves is not its class"),
        (
            "__init__.py",
            f"format_version={FORMAT}",
            "format_version=99",
            "newer opwright runtime",
        ),
    ],
)
def test_a_wrapper_that_disagrees(generated, path, old, new, report):
    plant(generated, path, old, new)
    output = generated.run("check", status=1)
    assert report in output
    assert "edited" not in output


def test_a_method_for_a_hidden_op(generated):
    generated.edit(generated.api, "endpoint", "visibility: HIDDEN endpoint")
    assert "is there, but the op is hidden" in generated.run("check", status=1)


@pytest.mark.parametrize("flags", [("--only", "Scale"), ("--exclude", "Halves")])
def test_a_flag_checks_some_ops_of_a_whole_package(generated, flags):
    plant(generated, "parts/halves.py", "self[1]", "self[0]")
    assert "Checked 1 op " in generated.run("check", *flags)
    plant(generated, "core/scale.py", "[x, bias]", "[bias, x]")
    assert "found faults: 1" in generated.run("check", *flags, status=1)


def test_a_selection_in_the_settings_is_what_the_package_must_hold(generated):
    generated.edit(
        generated.root / "pyproject.toml", "out =", 'only = ["Scale"]\nout ='
    )
    assert "halves.py: error: extra" in generated.run("check", status=1)


def test_faults_from_every_core_are_reported(project):
    fields = 'input_arg { name: "x" type: DT_FLOAT }'
    project.ops.write_text(
        "".join(f'op {{ name: "Op{n}" {fields} }}\n' for n in range(100, 220))
    )
    project.api.write_text("")
    project.run("generate")
    for n in 100, 159, 160, 219:
        plant(project, f"core/op{n}.py", f'OP_NAME = "Op{n}"', 'OP_NAME = "S"')
    assert project.run("check", status=1).count("OP_NAME is 'S'") == 4
    plant(project, "__init__.py", f"format_version={FORMAT}", "format_version=99")
    assert project.run("check", status=1).count("does not import") == 1


def then_checked(project, *flags):
    output = project.run("generate", "--then-check", *flags)
    return re.search(r"Checked (\d+ of \d+)", output)[1]


@pytest.mark.parametrize("target", ["--target=opwright", "--target=tensorflow"])
def test_then_check_takes_the_wrappers_that_changed(project, target, monkeypatch):
    assert [then_checked(project, target) for _ in "12"] == ["2 of 2", "0 of 2"]
    project.ops.write_text(project.ops.read_text() + 'op { name: "Later" }')
    assert then_checked(project, target) == "1 of 3"
    project.edit(project.ops, "i: 7", "i: 8")
    project.run("generate", target)
    assert then_checked(project, target) == "1 of 3"
    assert "Checked 3 ops" in project.run("check")
    monkeypatch.setattr(_history, "generator_digest", lambda formatted: "new runtime")
    assert then_checked(project, target) == "3 of 3"
    assert "up to date" in project.run("generate", "--check", target)


def test_then_check_reports_a_fault_until_it_is_mended(generated):
    assert "all agree" in generated.run("check")
    assert then_checked(generated) == "0 of 2"
    plant(generated, "core/scale.py", "[x, bias]", "[bias, x]")
    for _ in "12":
        assert "another order" in generated.run("generate", "--then-check", status=1)
    plant(generated, "core/scale.py", "[bias, x]", "[x, bias]")
    assert then_checked(generated) == "1 of 2"
    (generated.package / "core/mine.py").touch()
    assert "mine.py: error: extra" in generated.run(
        "generate", "--then-check", status=1
    )


def test_a_damaged_history_costs_a_whole_check(generated):
    generated.run("check")
    [file] = generated.package.glob("__pycache__/*.txt")
    file.write_bytes(b"Scale \xff")
    assert then_checked(generated) == "2 of 2"

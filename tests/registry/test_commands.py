"""`opwright validate` and `opwright new`."""

from pathlib import Path

import pytest

from opwright_codegen import _bundled
from opwright_codegen.registry import load_registry
from tests.support.op_defs import op_from_specs


def test_our_registry_is_strictly_valid(opwright):
    result = opwright(f"validate --strict '{_bundled.OPS}' --api '{_bundled.API}'")
    assert (result.exit_code, result.stderr) == (0, "")


def test_a_fault_shows_its_line_and_a_fix(opwright):
    Path("a.pbtxt").write_text('op {\n  name: "A"\n  sumary: "Text."\n}\n')
    result = opwright("validate a.pbtxt")
    assert result.exit_code == 1
    assert result.stderr.splitlines() == [
        "a.pbtxt:3:3: error: OpDef has no field 'sumary'",
        '      sumary: "Text."',
        "      ^",
        "  fix: did you mean 'summary'?",
    ]


@pytest.mark.parametrize(
    ("ops", "api", "phrase"),
    [
        ('op { name: "A" }', 'op { graph_op_name: "B" }', "there is no op 'B'"),
        (
            'op { name: "A" }',
            'op { graph_op_name: "A" attr { name: "k" } }',
            "no attr 'k'",
        ),
        ('op { name: "Fft" } op { name: "FFT" }', "#", "both claim core/fft.py"),
        ('op { name: "A" }', "", "the file is empty"),
    ],
)
def test_strict_makes_errors_of_warnings(opwright, ops, api, phrase):
    Path("ops.pbtxt").write_text(ops)
    Path("api.pbtxt").write_text(api)
    Path("pyproject.toml").write_text(
        '[tool.opwright]\nops = "ops.pbtxt"\napi = "api.pbtxt"'
    )
    for flags, status, severity in ("", 0, "warning"), ("--strict", 1, "error"):
        result = opwright(f"validate {flags}")
        assert result.exit_code == status
        assert f": {severity}: " in result.stderr and phrase in result.stderr


def test_validate_needs_a_source_or_a_project(opwright):
    assert opwright("validate").exit_code == 2


def test_new_writes_into_the_projects_folder(opwright):
    Path("pyproject.toml").write_text('[tool.opwright]\nops = ["ops"]')
    result = opwright(
        "new 'Lab>SumUp' --input 'xs: N * T' --output 'y: T' --attr 'N: int' --attr 'T: type' --summary Adds."
    )
    assert result.stdout == "Added Lab>SumUp to ops/lab_sum_up.pbtxt.\n"
    specs = ["I xs: N * T", "O y: T", "A N: int", "A T: type", "D Adds."]
    (entry,) = load_registry(["ops"]).entries.values()
    assert entry.op_def == op_from_specs(*specs, name="Lab>SumUp")
    again = opwright("new 'Lab>SumUp' --file other.pbtxt")
    assert (
        "ops/lab_sum_up.pbtxt:1:1: error: op 'Lab>SumUp' is already defined"
        in again.stderr
    )
    assert not Path("other.pbtxt").exists()


def test_new_keeps_what_a_file_holds(opwright):
    Path("pyproject.toml").write_text('[tool.opwright]\nops = ["mine.pbtxt"]')
    before = b'op { name: "A" }\r\n# No final newline'
    Path("mine.pbtxt").write_bytes(before)
    assert opwright("new B").exit_code == 0
    assert Path("mine.pbtxt").read_bytes().startswith(before)
    assert list(load_registry(["mine.pbtxt"]).entries) == ["A", "B"]


def test_new_refuses_a_file_that_dump_owns(opwright):
    opwright("new A")
    opwright("dump a.pbtxt -o dumped.pbtxt")
    assert "the next dump would drop" in opwright("new B --file dumped.pbtxt").stderr


@pytest.mark.parametrize(
    ("arguments", "errors"),
    [("A --input x --attr 'k: integer'", 2), ("A --input 'x: T'", 1), ("../Up", 1)],
)
def test_new_writes_nothing_for_a_bad_op(opwright, arguments, errors):
    result = opwright(f"new {arguments}")
    assert (result.exit_code, result.stderr.count("error:")) == (1, errors)
    assert not list(Path().iterdir())

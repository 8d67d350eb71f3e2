"""`opwright diff`. `test_against_tensorflow.py` has each rule for saved graphs."""

import json
from pathlib import Path

import pytest

from opwright._formats import PRODUCER
from opwright_codegen import _bundled
from opwright_codegen.registry import format_ops
from tests.support.op_defs import op_from_specs
from tests.support.paths import REFERENCE, needs_reference


def write(before, after):
    for name, specs in ("old", before), ("new", after):
        op = op_from_specs(*filter(None, specs.split(";")))
        Path(f"{name}.pbtxt").write_text(format_ops([op]))


def broken(result):
    report = json.loads(result.stdout)
    (op,) = report["ops"]
    kinds = [kind for kind in ("graphs", "python") if op[f"breaks_{kind}"]]
    assert result.exit_code == report["breaking"] == bool(kinds)
    return " ".join(kinds)


@pytest.mark.parametrize(
    ("before", "after", "breaks"),
    [
        ("", "A a: int = 1", ""),
        ("", "A a: int", "graphs python"),
        ("A a: int = 1", "", "graphs python"),
        ("A a: int", "A a: int = 1", "python"),
        ("A a: int = 1", "A a: int = 2", "graphs python"),
        ("A a: int", "A a: float", "graphs python"),
        ("A a: {'x'}", "A a: {'x', 'y'}", ""),
        ("A a: {'x', 'y'}", "A a: {'x'}", "graphs python"),
        ("A a: int;A b: int", "A b: int;A a: int", "python"),
        ("I x: float", "I y: float", "python"),
        ("I x: float", "I x: double", "graphs python"),
        ("I x: float", "I x: Ref(float)", "graphs python"),
        ("I x: Ref(float)", "I x: float", ""),
        ("I x: float", "I x: N * float;A N: int = 1", "python"),
        ("I x: float;O y: float", "I x: T;O y: T;A T: type = DT_FLOAT", ""),
        ("I x: T;O y: T;A T: type", "I x: U;O y: U;A U: type", "graphs"),
        (
            "I x: T;I y: U;A T: type;A U: type",
            "I x: T;I y: T;A T: type",
            "graphs python",
        ),
        ("O y: float", "O z: float", "graphs python"),
        ("O y: float", "O y: half", "graphs python"),
        ("O y: Ref(float)", "O y: float", "graphs python"),
        ("O y: float", "O y: N * float;A N: int = 1", "python"),
        ("O y: float", "O y: T;A T: type = DT_FLOAT", ""),
    ],
)
def test_what_a_change_of_an_op_breaks(opwright, before, after, breaks):
    write(before, after)
    assert broken(opwright("diff old.pbtxt new.pbtxt --json")) == breaks


@pytest.mark.parametrize(
    ("layer", "breaks"),
    [
        ("endpoint { name: 'a.New' } endpoint { name: 'Op' }", ""),
        ("endpoint { name: 'a.New' }", "python"),
        ("visibility: HIDDEN", "python"),
        ("visibility: SKIP", "python"),
        ("arg_order: ['y', 'x']", "python"),
        ("attr { name: 'k' rename_to: 'n' }", "python"),
        ("attr { name: 'k' default_value { i: 2 } }", "python"),
    ],
)
def test_what_a_change_of_an_api_def_breaks(opwright, layer, breaks):
    write("I x: float;I y: float;A k: int = 1", "")
    Path("none").mkdir()
    Path("api.pbtxt").write_text(f"op {{ graph_op_name: 'Op' {layer} }}")
    result = opwright("diff old.pbtxt old.pbtxt --old-api none --api api.pbtxt --json")
    assert broken(result) == breaks


@pytest.mark.parametrize(
    ("before", "after", "breaks"),
    [
        (None, 2, "graphs python"),
        (None, 0, "graphs python"),
        (None, PRODUCER, "graphs python"),
        (PRODUCER + 1, PRODUCER, "graphs python"),
        (None, PRODUCER + 1, ""),
        (20, 10, "graphs"),
        (10, 20, ""),
        (10, None, ""),
    ],
)
def test_a_deprecation_breaks_from_the_version_that_we_write(
    opwright, before, after, breaks
):
    for name, version in ("old", before), ("new", after):
        field = "" if version is None else f"deprecation {{ version: {version} }}"
        Path(f"{name}.pbtxt").write_text(f"op {{ name: 'Op' {field} }}")
    assert broken(opwright("diff old.pbtxt new.pbtxt --json")) == breaks


def test_prose_and_order_are_no_change(opwright):
    write(
        "A a: {half, float} = DT_HALF;A b: int = 1",
        "A b: int = 1;A a: {float, half} = DT_HALF;D New.",
    )
    result = opwright("diff old.pbtxt new.pbtxt")
    assert (result.exit_code, result.stdout) == (
        0,
        "0 added, 0 removed, 0 changed; 0 breaking.\n",
    )


def test_the_report(opwright):
    write("I x: float", "I y: float;A k: int = 0")
    for file, name in ("old.pbtxt", "Gone"), ("new.pbtxt", "Fresh"):
        opwright(f"new {name} --file {file}")
    assert opwright("diff old.pbtxt new.pbtxt").stdout.splitlines() == [
        "added Fresh",
        "removed Gone: breaks saved graphs and Python callers",
        "changed Op: breaks Python callers",
        "  inputs: breaks Python callers",
        "    - x: float",
        "    + y: float",
        "    Python: the parameters (x) are now (y)",
        "  attr k: breaks nothing",
        "    + k: int = 0",
        "1 added, 1 removed, 1 changed; 2 breaking.",
    ]


@needs_reference
def test_from_the_previous_release(opwright):
    result = opwright(f"diff '{REFERENCE}/ops-2.21.pbtxt' '{_bundled.OPS}'")
    assert result.exit_code == 1
    assert "removed TpuHandleToProtoKey: breaks saved graphs" in result.stdout
    assert "changed BatchFunction: breaks nothing" in result.stdout

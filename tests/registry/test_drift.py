"""`opwright dump --check`."""

from pathlib import Path

import pytest

SOURCE = """REGISTER_OP("A").Input("x: float").Input("y: float").Doc("Adds.");
REGISTER_OP("B").Attr("rate: float = nan");
"""
CHECK = "dump ops.cc -o ops.pbtxt --check"


@pytest.fixture(autouse=True)
def project(opwright):
    Path("ops.cc").write_text(SOURCE)
    opwright("dump ops.cc -o ops.pbtxt")


def drift(opwright, command=CHECK):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = opwright(command)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before
    assert result.exit_code == 1
    assert "again without --check" in result.stderr
    return result.stderr


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (".Doc", '.Attr("fast: bool = false").Doc', '+ attr { name: "fast"'),
        (".Doc", ".SetIsStateful().Doc", "+ is_stateful: true"),
        ("Adds.", "Sums.", '- summary: "Adds."\n    + summary: "Sums."'),
        ('"y: float"', '"y: half"', "ops.pbtxt:5: error: op 'A' differs"),
        ('x: float").Input("y', 'y: float").Input("x', '- input_arg { name: "x"'),
        ('"B"', '"C"', "op 'C' is in the sources, but not here"),
        ('"B"', '"C"', "ops.pbtxt:8:1: error: op 'B' is here, but a dump would drop"),
    ],
)
def test_any_change_is_drift_until_the_next_dump(opwright, old, new, expected):
    assert opwright(CHECK).exit_code == 0
    Path("ops.cc").write_text(SOURCE.replace(old, new))
    assert expected in drift(opwright)
    opwright(CHECK.removesuffix(" --check"))
    assert opwright(CHECK).exit_code == 0


def test_layout_is_no_drift(opwright):
    Path("ops.pbtxt").write_bytes(
        b"\xef\xbb\xbf# Mine.\r\n"
        b"op { attr { type: 'float' name: 'rate' default_value { f: NaN } } name: 'B' }\r\n"
        b"op { summary: 'Add' 's.' name: 'A' input_arg { name: 'x' type: 1 }\r\n"
        b"  input_arg: { name: 'y', type: DT_FLOAT } }"
    )
    assert opwright(CHECK).exit_code == 0


def test_a_binary_file_is_checked_too(opwright):
    assert "ops.pb: error: no such file" in drift(
        opwright, "dump ops.cc -o ops.pb --check"
    )
    opwright("dump ops.cc -o ops.pb")
    assert opwright("dump ops.cc -o ops.pb --check").exit_code == 0
    assert "- summary" in drift(opwright, "dump ops.cc -o ops.pb --check --no-prose")


def test_an_op_that_a_merge_left_twice(opwright):
    Path("ops.pbtxt").write_text(Path("ops.pbtxt").read_text() * 2)
    assert "op 'A' is here twice" in drift(opwright)


def test_what_a_dump_leaves_out_may_change(opwright):
    Path("not.txt").write_text("B\n")
    flags = "dump ops.cc -o ops.pbtxt --no-prose --exclude not.txt"
    assert "op 'B'" in drift(opwright, f"{flags} --check")
    opwright(flags)
    Path("ops.cc").write_text(SOURCE.replace("Adds", "Sums").replace("nan", "1"))
    assert opwright(f"{flags} --check").exit_code == 0


def test_retired_ops(opwright):
    command = f"{CHECK} --retired retired.pbtxt"
    assert opwright(command).exit_code == 0
    Path("retired.pbtxt").write_text('op { name: "Old" }')
    assert opwright(command).exit_code == 0
    Path("retired.pbtxt").write_text('op { name: "B" }')
    assert "op 'B' is retired, but the sources have it" in drift(opwright, command)
    Path("retired.pbtxt").unlink()
    Path("ops.cc").write_text(SOURCE.splitlines()[0])
    assert "op 'B' is here" in drift(opwright, command)


def test_kernels(opwright):
    command = "dump ops.cc now.pbtxt --kernels -o kernels.pbtxt --check"
    Path("now.pbtxt").write_text('kernels { op: "A" cpu: ["T: half float", "any"] }')
    Path("kernels.pbtxt").write_text(
        'kernels { op: "A" cpu: "any" } kernels { op: "A" cpu: "T: float half" }'
    )
    assert opwright(command).exit_code == 0
    Path("now.pbtxt").write_text('kernels { op: "A" cpu: "any" gpu: "any" }')
    assert '+ gpu: ["any"]' in drift(opwright, command)


def test_it_needs_a_file_that_it_can_read(opwright):
    assert "--check needs --output" in opwright("dump ops.cc --check").stderr
    Path("ops.pbtxt").write_text("op {")
    result = opwright(CHECK)
    assert (result.exit_code, result.stderr[:12]) == (1, "ops.pbtxt:1:")

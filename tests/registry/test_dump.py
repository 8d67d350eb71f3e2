from pathlib import Path

import pytest

from opwright_codegen import _bundled
from opwright_codegen.registry import load_registry, retire_ops


@pytest.fixture(autouse=True)
def project(opwright):
    Path("in.pbtxt").write_text('op { name: "B" summary: "Prose." } op { name: "A" }')


def test_the_committed_registry_is_that_of_the_installed_tensorflow(opwright):
    opwright(f"dump tensorflow --no-prose --exclude '{_bundled.EXCLUDED}' -o out.pbtxt")
    fresh, committed = (
        Path("out.pbtxt").read_text(),
        _bundled.TENSORFLOW_OPS.read_text(),
    )
    assert fresh.splitlines() == committed.splitlines(), "run `make registry`"


def test_ops_come_out_sorted_in_either_format(opwright):
    text = 'op {\n  name: "A"\n}\nop {\n  name: "B"\n  summary: "Prose."\n}\n'
    assert opwright("dump in.pbtxt").stdout == text
    assert opwright("dump in.pbtxt -o new/out.pb").exit_code == 0
    assert opwright("dump new/out.pb").stdout == text


def test_a_failure_leaves_the_old_file_whole(opwright):
    before = Path("in.pbtxt").read_text()
    assert opwright("dump absent.pbtxt -o in.pbtxt").exit_code == 1
    assert Path("in.pbtxt").read_text() == before


def test_a_dropped_op_is_retired_until_it_comes_back(opwright):
    retired = Path("retired.pbtxt")
    assert retire_ops(Path("in.pbtxt"), retired, {"A", "B"}, lambda: 99) == []
    assert not retired.exists()
    assert retire_ops(Path("in.pbtxt"), retired, {"A"}, lambda: 99) == ["B"]
    assert load_registry([str(retired)]).entries["B"].op_def.deprecation.version == 99
    assert (
        opwright("dump in.pbtxt -o live.pbtxt --retired retired.pbtxt").exit_code == 0
    )
    entries = load_registry(["live.pbtxt", str(retired)]).entries
    assert not entries["B"].op_def.HasField("deprecation")

"""On a machine with only Python, tests that need more skip; under `.ci/run` they fail."""

import os
import subprocess
import sys

import pytest

from tests.support.paths import ROOT


@pytest.mark.parametrize(("required", "outcome"), [("", "SKIPPED"), ("1", "FAILED")])
def test_a_missing_program_is_named(required, outcome, tmp_path):
    (tmp_path / "test_it.py").write_text(
        "from tests.support.op_library import compile_library\n"
        "from tests.support.servers import run_isolated\n"
        "def test_compiling(): compile_library('')\n"
        "def test_serving(): run_isolated('-c', '')\n"
    )
    environment = {
        **os.environ,
        "PATH": str(tmp_path),
        "PYTHONPATH": str(ROOT),
        "OPWRIGHT_REQUIRE_TOOLS": required,
        "COLUMNS": "200",
    }
    command = [sys.executable, "-m", "pytest", "-ra", "-p", "no:cacheprovider"]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    lines = [line for line in done.stdout.splitlines() if line.startswith(outcome)]
    assert done.returncode == bool(required), done.stdout
    for program in ("g++", "unshare"):
        assert any(f"{program} is not installed" in line for line in lines), done.stdout

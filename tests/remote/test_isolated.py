import sys

import pytest

from tests.support.servers import Servers, run_isolated


def test_against_real_servers(tmp_path, capsys):
    arguments = ["-q", "-p", "no:cacheprovider", f"--basetemp={tmp_path / 'inner'}"]
    run = run_isolated(
        *("-m", "pytest", "tests/remote/isolated", *arguments),
        capture_output=True,
        text=True,
        timeout=800,
    )
    assert run.returncode == 0, run.stdout + run.stderr
    with capsys.disabled():
        print(f"\nOn real servers: {run.stdout.splitlines()[-1]}", file=sys.stderr)


def test_no_server_starts_outside_a_namespace():
    with pytest.raises(RuntimeError, match="run_isolated"):
        Servers()

"""Runs the tests in `isolated/`, and holds their results against `tf.raw_ops`."""

import pickle
import sys

import pytest

from tests.eager.test_differential import expected
from tests.support import op_cases
from tests.support.servers import Servers, run_isolated


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("isolated")


@pytest.fixture(scope="module")
def run(folder):
    arguments = ["-q", "-p", "no:cacheprovider", f"--basetemp={folder}"]
    return run_isolated(
        *("-m", "pytest", "tests/remote/isolated", *arguments),
        capture_output=True,
        text=True,
        timeout=800,
    )


def test_against_real_servers(run, capsys):
    assert run.returncode == 0, run.stdout + run.stderr
    *lines, total = run.stdout.splitlines()
    skips = [line for line in lines if line.startswith("SKIPPED")]
    with capsys.disabled():
        print(f"\nOn real servers: {total}", *skips, sep="\n", file=sys.stderr)


def test_ops_give_what_raw_ops_give(run, folder, capsys):
    cases, differences, names = op_cases.cases(), [], set()
    for index, arrays in pickle.loads((folder / "results").read_bytes()).items():
        _, values = expected()[index]
        if difference := op_cases.difference(arrays, values, cases[index].op):
            differences.append(f"{cases[index].op}: {difference}")
        names |= op_cases.ops_in(cases[index].call)
    assert not differences, "\n".join(differences)
    assert len(names) >= 500
    with capsys.disabled():
        print(f"\nRemote: {len(names)} ops agree with tf.raw_ops", file=sys.stderr)


def test_no_server_starts_outside_a_namespace():
    with pytest.raises(RuntimeError, match="run_isolated"):
        Servers()

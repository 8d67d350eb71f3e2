"""Opwright and its extra `tensorflow` have a solution wherever users have TensorFlow."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.paths import ROOT


def solution(folder, platform, *requirements):
    (folder / "more.txt").write_text("\n".join(requirements))
    command = [Path(sys.executable).with_name("uv"), "pip", "compile", "--quiet"]
    command += ["--only-binary=:all:", "--python-version=3.11", "--extra=tensorflow"]
    command += [f"--python-platform={platform}", ROOT / "pyproject.toml", "more.txt"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return dict(line.split("==") for line in done.stdout.split("\n") if "==" in line)


@pytest.mark.parametrize(
    ("platform", "wheel"),
    [
        ("aarch64-apple-darwin", "tensorflow"),
        ("aarch64-manylinux_2_28", "tensorflow"),
        ("x86_64-manylinux_2_28", "tensorflow-cpu"),
    ],
)
def test_the_extra_installs(platform, wheel, tmp_path):
    assert {"tensorflow", "tensorflow-cpu"} & {*solution(tmp_path, platform)} == {wheel}


@pytest.mark.sweep
@pytest.mark.parametrize("release", [f"2.{minor}" for minor in range(15, 23)])
def test_it_installs_beside_each_release(release, tmp_path):
    found = solution(tmp_path, "x86_64-manylinux_2_28", f"tensorflow-cpu=={release}.*")
    assert found["tensorflow-cpu"].startswith(release)

"""Opwright, and what it generates, go wherever users have TensorFlow."""

import subprocess

import pytest

from tests.install.test_install import UV, make_environment, run
from tests.support.command import OPWRIGHT
from tests.support.paths import ROOT


def solution(folder, platform, *requirements):
    (folder / "more.txt").write_text("\n".join(requirements))
    command = [UV, "pip", "compile", "--quiet"]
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


@pytest.mark.sweep
def test_functions_for_a_tensorflow_on_python_3_9(tmp_path):
    """Opwright itself cannot be installed there."""
    make_environment(tmp_path, "3.9")
    run(UV, "pip", "install", "--python=env", "tensorflow-cpu==2.15.*", cwd=tmp_path)
    flags = [
        "--ops=tensorflow",
        "--api=opwright",
        "--python=env",
        "--target=tensorflow",
    ]
    run(
        OPWRIGHT,
        "generate",
        *flags,
        "--package=raw",
        "--out=.",
        "--no-format",
        cwd=tmp_path,
    )
    program = """if True:
        import raw, tensorflow as tf
        top = lambda: raw.nn.top_k(raw.math.add_n([[1, 5], [2, 0]]), 1).values[0]
        print(int(top()), int(tf.function(top, autograph=False)()))"""
    assert run("env/bin/python", "-c", program, cwd=tmp_path) == "5 5\n"

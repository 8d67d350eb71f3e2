"""examples/custom_op, from its C++ to a wheel that trains where there is no Opwright."""

import os
import shutil
import subprocess
import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.support.needs import need
from tests.support.paths import ROOT

EXAMPLE = ROOT / "examples/custom_op"
BIN = Path(sys.executable).parent


def run(*command, cwd):
    outer = {
        k: v for k, v in os.environ.items() if not k.startswith(("MAKE", "MFLAGS"))
    }
    outer.pop("PYTHONPATH", None)
    outer["PATH"] = f"{BIN}{os.pathsep}{outer['PATH']}"
    done = subprocess.run(command, cwd=cwd, env=outer, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def copy(tmp_path):
    ignored = shutil.ignore_patterns("dist", "gen", "*.so")
    return shutil.copytree(EXAMPLE, tmp_path / "project", ignore=ignored)


def test_it_generates_before_its_library_is_built_and_agrees_with_that(
    copy, twice_library
):
    run("opwright", "generate", cwd=copy)
    assert "all agree" in run("opwright", "check", cwd=copy)
    dumped = run("opwright", "dump", twice_library, cwd=copy)
    assert (copy / "ops.pbtxt").read_text().endswith(dumped)


@pytest.mark.sweep
def test_the_wheel_trains_is_saved_and_is_loaded(copy, tmp_path):
    need("make", "g++")
    run("make", cwd=copy)
    (wheel,) = copy.glob("dist/lab_ops-1.0-py3-none-*_*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {"lab_ops/_kernels.so", "lab_ops/gen/py.typed"} <= {*archive.namelist()}
        assert [name for name in archive.namelist() if "/." in f"/{name}"] == []

    user, python = tmp_path / "user", tmp_path / "user/bin/python"
    run("uv", "venv", "--python", sys.executable, user, cwd=tmp_path)
    tensorflow = f"tensorflow-cpu=={version('tensorflow-cpu')}"
    run("uv", "pip", "install", "--python", python, wheel, tensorflow, cwd=user)
    shutil.rmtree(copy)
    program = "from importlib.util import find_spec; print(find_spec('opwright'))"
    assert run(python, "-c", program, cwd=user) == "None\n"
    run(python, EXAMPLE / "train.py", cwd=user)
    assert run(python, EXAMPLE / "serve.py", cwd=user) == "9.00\n9.00\n"

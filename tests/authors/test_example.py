"""examples/custom_op, from one entry to a wheel that trains where there is no Opwright."""

import os
import re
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
    ignored = shutil.ignore_patterns("dist", "gen", "*.so", "ops.cc")
    return shutil.copytree(EXAMPLE, tmp_path / "project", ignore=ignored)


def test_its_function_passes_before_there_is_a_kernel(copy):
    need("make")
    assert "Lab>Twice: passed" in run("make", "function", cwd=copy)
    assert 'REGISTER_OP("Lab>Twice")' in (copy / "ops.cc").read_text()


def test_its_kernel_is_the_scaffold_with_one_line_filled_in(copy):
    need("make")
    (copy / "twice.cc").unlink()
    run("make", "twice.cc", cwd=copy)
    scaffold, kernel = (
        (folder / "twice.cc").read_text().splitlines() for folder in (copy, EXAMPLE)
    )
    (line,) = [a for a, b in zip(scaffold, kernel, strict=True) if a != b]
    assert "TODO" in line


def test_the_manual_shows_its_files():
    page = (ROOT / "docs/extending.md").read_text()
    section = page.partition("## From the entry to a wheel")[2].partition("\n## ")[0]
    shown = "".join(re.findall(r"(?s)```text\n(.*?)```", section)).splitlines()
    files = ["Makefile", "pyproject.toml", "twice.cc", "src/lab_ops/_functions.py"]
    lines = "".join((EXAMPLE / name).read_text() for name in files).splitlines()
    assert shown and {*map(str.strip, shown)} <= {*map(str.strip, lines)}


@pytest.mark.sweep
def test_the_wheel_trains_is_saved_and_is_loaded(copy, tmp_path):
    need("make", "g++")
    assert "Lab>Twice: passed" in run("make", "function", cwd=copy)
    report = run("make", cwd=copy).rpartition("opwright verify\n")[2]
    assert "Lab>Twice: passed" in report and "function" in report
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
    (next(user.glob("lib/*/site-packages/lab_ops")) / "_kernels.so").unlink()
    program = "import lab_ops; print(lab_ops.twice(3, lambda_=1).numpy())"
    assert run(python, "-c", program, cwd=user) == "7\n"

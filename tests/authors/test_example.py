"""examples/custom_op, from its C++ to its results."""

import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.op_library import compile_library
from tests.support.paths import ROOT

EXAMPLE = ROOT / "examples/custom_op"


def python(*arguments):
    child = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert child.returncode == 0, child.stdout + child.stderr
    return child.stdout


def test_the_example(opwright):
    for name in "pyproject.toml", "main.py":
        shutil.copy(EXAMPLE / name, name)
    shutil.copy(compile_library((EXAMPLE / "twice.cc").read_text()), "twice.so")
    for command in "generate", "check":
        result = opwright(command)
        assert (result.exit_code, result.stderr) == (0, "")
    assert "The offset." in Path("lab_ops/core/lab_twice.py").read_text()

    # Under --strict an ignore that is not needed is an error.
    Path("wrong.py").write_text(
        "import lab_ops, opwright as ow\n"
        "lab = lab_ops.Ops(ow.Graph())\n"
        "lab.lab_twice(lab.constant('a', ow.String))  # type: ignore\n"
    )
    python(
        "-m",
        "mypy",
        "--strict",
        "--cache-dir",
        ROOT / "build/mypy-custom-op",
        "main.py",
        "wrong.py",
    )

    # In a process of its own, since a loaded op stays registered.
    assert python("main.py") == "[-1. -8.]\n[12 14 16]\n"

"""The `tensorflow` target under mypy and pyright, with and without types-tensorflow."""

import json
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.support.command import opwright

BIN = Path(sys.executable).parent
# Between them, every kind of attr, input and result.
SAMPLE = "TopKV2 TopK AsString MirrorPad Assign NoOp Const While ParseExample Cast Roll"
# A checker must flag the lines that say so, and no others.
USE = """\
from typing import assert_type

import numpy as np
import tensorflow as tf  # type: ignore[import-untyped, unused-ignore]

import typed

x = typed.dtypes.cast(np.ones(3), tf.float32)
values, indices = top = typed.nn.top_k(x, 2, sorted=False)
assert_type(top, typed.nn.TopKOutputs)
typed.dtypes.as_string(top.values, precision=2)
typed.mirror_pad([[1.0]], [[0, 0], [0, 0]], "REFLECT")
typed.load_libraries()
typed.mirror_pad(x, [[0, 0]], "REFLECTED")  # wrong
typed.dtypes.as_string(x, precision="2")  # wrong
typed.dtypes.as_string(x, "2")  # wrong
typed.nn.top_k(x)  # wrong
print(top.value)  # wrong
typed.nn.top_k(x, "2")  # wrong with stubs
typed.nn.top_k(x, 2.5)  # wrong with stubs
typed.dtypes.cast(x, "float32")  # wrong with stubs
length: str = top.values  # wrong with stubs
"""


@pytest.fixture(scope="session")
def with_stubs(tmp_path_factory):
    """An interpreter that sees our packages, and types-tensorflow too."""
    folder = tmp_path_factory.mktemp("stubs")
    uv, python = BIN / "uv", folder / "bin/python"
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, folder], check=True)
    install = [uv, "pip", "install", "-q", "--no-deps", "--python", python]
    subprocess.run([*install, "types-tensorflow"], check=True)
    (site,) = folder.glob("lib/*/site-packages")
    (site / "ours.pth").write_text(sysconfig.get_path("purelib"))
    return python


def flagged(checker, python, has_stubs, folder):
    # TensorFlow's own source has too few annotations for pyright's strict mode.
    config = {"typeCheckingMode": "strict" if has_stubs else "standard"}
    (folder / "pyrightconfig.json").write_text(json.dumps(config))
    flags = {"mypy": ["--strict", "--python-executable"], "pyright": ["--pythonpath"]}
    done = subprocess.run(
        [BIN / checker, *flags[checker], python, "typed", "use.py"],
        cwd=folder,
        env={**os.environ, "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"},
        capture_output=True,
        text=True,
    )
    found = re.findall(r"(\w+\.py):(\d+):[\d -]*error: (.*)", done.stdout)
    assert found, done.stdout + done.stderr
    return {(file, int(line)): text for file, line, text in found}


@pytest.mark.parametrize(
    ("checker", "has_stubs", "is_whole"),
    [
        ("mypy", False, False),
        ("pyright", True, False),
        *(
            pytest.param(checker, has_stubs, True, marks=pytest.mark.sweep)
            for checker in ("mypy", "pyright")
            for has_stubs in (False, True)
        ),
    ],
)
def test_it_passes_and_wrong_calls_do_not(
    checker, has_stubs, is_whole, tmp_path, request
):
    only = ["*"] if is_whole else SAMPLE.split()
    flags = ["--target=tensorflow", "--package=typed", "--out=.", "--no-format"]
    done = opwright("generate", *flags, *(f"--only={x}" for x in only), cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    (tmp_path / "use.py").write_text(USE)
    python = request.getfixturevalue("with_stubs") if has_stubs else sys.executable
    found = flagged(checker, python, has_stubs, tmp_path)

    def lines(ending):
        numbered = enumerate(USE.splitlines(), 1)
        return {("use.py", number) for number, x in numbered if x.endswith(ending)}

    wrong, also_wrong = lines("# wrong"), lines("# wrong with stubs")
    assert {k: v for k, v in found.items() if k not in wrong | also_wrong} == {}
    assert found.keys() >= (wrong | also_wrong if has_stubs else wrong)

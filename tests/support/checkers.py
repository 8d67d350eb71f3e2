"""Runs the type checkers on files outside the project, as a user's code."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.paths import ROOT

CHECKERS = ("mypy", "pyright", "ty", "pyrefly")
_BIN = Path(sys.executable).parent


def errors(checker, folder, *, strict=True, flags=()):
    """From (file name, line) to the errors there, a line each, for a folder's Python files."""
    folder = Path(folder)
    files = sorted(str(file) for file in folder.glob("*.py"))
    command = _COMMANDS[checker](folder, strict)
    done = subprocess.run(
        [_BIN / checker, *command, *flags, *files],
        cwd=ROOT if checker == "mypy" else folder,
        env={**os.environ, "PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"},
        capture_output=True,
        text=True,
    )
    found = {}
    for line in done.stdout.splitlines():
        match = re.search(r"([\w.]+\.pyi?):(\d+)", line)
        if match and re.search(r"^ERROR | error[:\[]", line):
            place, text = (match[1], int(match[2])), line[match.end() :].strip(": ")
            found[place] = f"{found[place]}\n{text}" if place in found else text
    if done.returncode not in (0, 1) or bool(found) != bool(done.returncode):
        raise RuntimeError(f"{checker} failed:\n{done.stdout[-2000:]}{done.stderr}")
    return found


def mypy_flags(folder):
    """For a run from the project's top. It starts from the cache that `make lint` left,
    which saves analysing the generated package again."""
    cache = Path(folder) / ".mypy_cache"
    if (ROOT / ".mypy_cache").is_dir() and not cache.exists():
        shutil.copytree(ROOT / ".mypy_cache", cache)
    return ["--cache-dir", str(cache)]


def _pyright(folder, strict):
    config = {"typeCheckingMode": "strict" if strict else "standard"}
    (folder / "pyrightconfig.json").write_text(json.dumps(config))
    return ["--pythonpath", sys.executable]


def _pyrefly(folder, strict):
    preset = ["--preset", "strict" if strict else "default"]
    python = ["--python-interpreter-path", sys.executable]
    return ["check", *preset, *python, "--output-format", "min-text"]


_COMMANDS = {
    "mypy": lambda folder, strict: mypy_flags(folder),
    "pyright": _pyright,
    "ty": lambda folder, strict: [
        *("check", "--python", sys.executable, "--output-format", "concise"),
        "--exit-zero-on-warning",
    ],
    "pyrefly": _pyrefly,
}

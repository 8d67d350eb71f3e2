"""Runs the `opwright` command, and Python programs, as a user would."""

import subprocess
import sys
import textwrap
from pathlib import Path

OPWRIGHT = Path(sys.executable).with_name("opwright")


def opwright(*arguments, cwd):
    return subprocess.run(
        [OPWRIGHT, *arguments], cwd=cwd, capture_output=True, text=True
    )


def python(program, cwd=None):
    """The program's output. It fails the test if the program fails."""
    command = [sys.executable, "-c", textwrap.dedent(program)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout

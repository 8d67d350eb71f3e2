import subprocess
import sys
from importlib import import_module

import pytest

from tests.generator.conftest import generated, project

__all__ = ["generated", "project"]


@pytest.fixture(scope="session")
def raw(tmp_path_factory):
    """The typed `tf.raw_ops`, from the command that the manual gives."""
    folder = tmp_path_factory.mktemp("raw")
    flags = ["--ops=tensorflow", "--api=opwright", "--package=typed_raw", "--out=."]
    command = [sys.executable, "-m", "opwright_codegen", "generate", "--no-format"]
    command += ["--target=tensorflow", *flags]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    sys.path.insert(0, str(folder))
    try:
        return import_module("typed_raw")
    finally:
        sys.path.remove(str(folder))

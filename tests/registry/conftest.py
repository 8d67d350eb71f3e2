import shlex

import pytest
from click.testing import CliRunner

from opwright_codegen.cli import main


@pytest.fixture
def opwright(tmp_path, monkeypatch):
    """Moves to an empty folder, and gives a function that runs the command there."""
    monkeypatch.chdir(tmp_path)
    runner = CliRunner(catch_exceptions=False)
    return lambda arguments: runner.invoke(main, shlex.split(arguments))

"""Dtypes flow through the helpers that take callables, and through variables."""

import shutil
from pathlib import Path

import pytest

from tests.support.checkers import errors


@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_right_programs_pass_and_wrong_ones_fail(checker, tmp_path):
    shutil.copy(Path(__file__).with_name("typing_cases.py"), tmp_path)
    assert errors(checker, tmp_path, strict=False) == {}

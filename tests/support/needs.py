"""Skips a test for which this machine lacks a program. Under `.ci/run` it fails instead."""

import os
import shutil

import pytest


def lacking(reason):
    """Ends the test, or the fixture, that cannot run here."""
    if os.environ.get("OPWRIGHT_REQUIRE_TOOLS"):
        pytest.fail(f"{reason}, and this run may skip nothing", pytrace=False)
    pytest.skip(reason)


def need(*programs):
    for program in programs:
        if shutil.which(program) is None:
            lacking(f"{program} is not installed")

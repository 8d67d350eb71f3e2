"""A session may end right after TensorFlow has failed to set up a called function."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

_PROGRAM = """
import sys

import pytest
import tensorflow as tf

import opwright as ow
from opwright_tf import Ops
from tests.support.missing_kernels import CALLS

def closed(graph, op):
    with ow.Session(graph) as session:
        session.run(op)

def dropped(graph, op):
    ow.Session(graph).run(op)

call, advice = CALLS["in a call"]
for _ in range(200):
    op = call(Ops(graph := ow.Graph())).op
    with pytest.raises(tf.errors.OpError, match=advice):
        globals()[sys.argv[1]](graph, op)
"""


@pytest.mark.sweep
@pytest.mark.parametrize("ending", ["closed", "dropped"])
def test_the_process_survives(ending):
    def run(_):
        return subprocess.run(
            [sys.executable, "-c", _PROGRAM, ending],
            cwd=Path(__file__).parents[2],
            # glibc then overwrites freed memory, so that a use of it is noticed.
            env={**os.environ, "MALLOC_PERTURB_": "165"},
            capture_output=True,
            text=True,
        )

    # The race needs busy cores.
    with ThreadPoolExecutor() as pool:
        for done in pool.map(run, range(4)):
            assert done.returncode == 0, done.stderr

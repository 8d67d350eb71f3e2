"""A session may end right after TensorFlow has failed to set up a called function."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.command import python
from tests.support.paths import ROOT

_PROGRAM = """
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
        {ending}(graph, op)
"""


@pytest.mark.sweep
@pytest.mark.parametrize("ending", ["closed", "dropped"])
def test_the_process_survives(ending, monkeypatch):
    # glibc then overwrites freed memory, so that a use of it is noticed.
    monkeypatch.setenv("MALLOC_PERTURB_", "165")
    program = _PROGRAM.format(ending=ending)
    # The race needs busy cores.
    with ThreadPoolExecutor() as pool:
        for run in [pool.submit(python, program, cwd=ROOT) for _ in range(4)]:
            run.result()  # Raises unless the process exited with 0.

"""The client's half of the differential test. `test_isolated.py` has TensorFlow's."""

import pickle

import opwright as ow
from opwright.remote import RemoteError
from tests.support import op_cases

# The cases that cannot run on a server, each with its reason.
CANNOT_RUN = {}


def test_every_case_runs(ops, tmp_path_factory):
    results, errors = {}, {}
    for index, case in enumerate(op_cases.cases()):
        try:
            results[index] = [x.numpy() for x in op_cases.build(case.call, ops.scope)]
        except (ow.ArgumentError, RemoteError) as error:
            errors[case.op] = str(error)
    (tmp_path_factory.getbasetemp() / "results").write_bytes(pickle.dumps(results))
    assert errors.keys() == CANNOT_RUN.keys(), errors

"""`Remote` gives the bits that `tf.raw_ops` gives, from a client without TensorFlow."""

import pickle
import sys

from tests.eager.test_differential import expected
from tests.support import op_cases
from tests.support.servers import run_isolated

# The cases that cannot run on a server, each with its reason.
CANNOT_RUN = {}

CLIENT = """
import pickle, sys
sys.modules["tensorflow"] = None
import opwright, opwright_tf
from tests.support import op_cases
from tests.support.servers import Servers

results = []
with Servers() as servers, opwright.Remote(servers.start().address) as remote:
    for case in op_cases.cases():
        try:
            operands = op_cases.build(case.call, opwright_tf.Ops(remote).scope)
            results.append([operand.numpy() for operand in operands])
        except (opwright.ArgumentError, opwright.remote.RemoteError) as error:
            results.append(str(error))
with open(sys.argv[1], "wb") as file:
    pickle.dump(results, file)
"""


def test_ops_give_what_raw_ops_give(tmp_path, capsys):
    run_isolated("-c", CLIENT, tmp_path / "results", check=True, timeout=600)
    results = pickle.loads((tmp_path / "results").read_bytes())
    problems, agreeing = {}, set()
    for case, result, (_, values) in zip(
        op_cases.cases(), results, expected(), strict=True
    ):
        if isinstance(result, str):
            problems[case.op] = result
        elif difference := op_cases.difference(result, values):
            problems[case.op] = difference
        else:
            agreeing |= op_cases.ops_in(case.call)
    assert problems.keys() == CANNOT_RUN.keys(), problems
    assert len(agreeing) >= 500
    with capsys.disabled():
        print(f"\nRemote: {len(agreeing)} ops agree with tf.raw_ops", file=sys.stderr)

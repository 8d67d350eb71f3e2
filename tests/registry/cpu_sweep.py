"""Tries what docstrings promise of a CPU, in processes of its own, since some calls crash.

    TF_ENABLE_ONEDNN_OPTS=0 python -m tests.registry.cpu_sweep [OP]...

prints a line for each promise: the calls made, and for each way to run, its error.
"""

import itertools
import json
import os
import platform
import resource
import signal
import subprocess
import sys
import traceback
from collections import defaultdict

from tests.support.forking import messages_from_child
from tests.support.paths import ROOT

# Other builds of TensorFlow have no oneDNN, or one with other kernels.
HAS_ONEDNN = (sys.platform, platform.machine()) == ("linux", "x86_64")
UNTRIED = "untried: "
_SECONDS_FOR_A_CALL = 60
# Graphs are slow, so only the likeliest of the calls that failed eagerly get one.
_SECOND_CHANCES = 4


def sweep(ops=(), *, onednn):
    """By the fields of each `Promise`: how many calls it took, and its errors.

    The errors are by "eager" and "graph". A graph is tried only where no eager call
    runs, and a way that runs has no entry.
    """
    switch = {"TF_ENABLE_ONEDNN_OPTS": str(int(onednn)), "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [sys.executable, "-m", __name__, *ops],
        cwd=ROOT,
        env={**os.environ, **switch},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    lines = map(json.loads, done.stdout.splitlines())
    return {tuple(promise): (count, errors) for promise, count, errors in lines}


def is_broken(errors):
    """Whether the op itself fails, in every way to run it."""
    return "graph" in errors and not errors["graph"].startswith(UNTRIED)


def _errors(promise, cases, crashed, announce):
    """For each way in which no call runs, the first error."""
    from tests.registry import cpu_calls, cpu_trials

    ways = {"eager": cpu_calls.run_eagerly, "graph": cpu_calls.run_in_a_graph}
    errors = {}
    if only_graphs := all(map(cpu_calls.needs_a_graph, cases)):
        del ways["eager"]
        errors["eager"] = UNTRIED + "it needs a graph"
    for way, run in ways.items():
        failures = []
        most = None if way == "eager" or only_graphs else _SECOND_CHANCES
        calls = itertools.islice(cpu_trials.calls(promise, cases), most)
        for index, nodes in enumerate(calls):
            if (promise, way, index) in crashed:
                failures.append("crash")
                continue
            announce((promise, way, index))
            try:
                if (error := run(nodes)) is None:
                    return errors
                failures.append(f"{type(error).__name__}: {error}")
            except cpu_calls.SetupError as error:
                failures.append(f"{UNTRIED}{error}")
        # Only the first call is sure to have the setup that suits it.
        errors[way] = failures[0] if failures else UNTRIED + "no case fits"
    return errors


def _in_child(todo, cases, crashed):
    """Yields each call as it starts and each promise's errors, until the process dies."""

    def run(send):
        def announce(message):
            signal.alarm(_SECONDS_FOR_A_CALL)
            send(message)

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        try:
            for promise in todo:
                announce(_errors(promise, cases[promise.op], crashed, announce))
        except Exception:
            announce(f"{promise}\n{traceback.format_exc()}")

    return messages_from_child(run)


def main(*ops):
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    # These load TensorFlow, but run no op: its threads would not survive a fork.
    from tests.registry import cpu_calls, cpu_cases, cpu_trials

    cases = defaultdict(list)
    for case in cpu_cases.cases():
        if not ops or case.op in ops:
            cases[case.op].append(cpu_calls.nodes_of(case))
    todo = [promise for op in sorted(cases) for promise in cpu_trials.promises(op)]
    crashed, known = set(), set(todo)
    while todo:
        first, started = todo[0], []
        for message in _in_child([*todo], cases, crashed):
            if isinstance(message, str):
                sys.exit(message)
            if isinstance(message, tuple):
                started.append(message)
                continue
            promise = todo.pop(0)
            count = len(started) + sum(call[0] == promise for call in crashed)
            print(json.dumps([promise, count, message]), flush=True)
            started.clear()
            if promise.kind == "dtype" and is_broken(message):
                more = cpu_trials.opaque_promises(promise.op, promise.attr)
                todo += [each for each in more if each not in known]
                known.update(more)
        # An earlier op may have damaged the process, so a crash must recur in a new one.
        if started and todo[0] == first:
            crashed.add(started[-1])


if __name__ == "__main__":
    main(*sys.argv[1:])

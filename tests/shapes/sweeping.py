"""Runs a sweep of `comparisons` in processes of its own, since bad inputs kill some.

    python -m tests.shapes.sweeping blurred,run_at_random [OP]...

prints the count of each verdict for each op, with an example. OPWRIGHT_SHAPE_SEEDS
makes `run_at_random` try longer.
"""

import json
import os
import resource
import signal
import subprocess
import sys
import traceback
from collections import Counter

from tests.support.forking import messages_from_child
from tests.support.paths import ROOT

# Bad inputs also make some kernels loop, or ask for all memory.
_CPU_SECONDS_FOR_A_JOB = 5
_SECONDS_FOR_A_JOB = 120
_MOST_BYTES = 3 * 2**30
_SEEDS = int(os.environ.get("OPWRIGHT_SHAPE_SEEDS", "2"))
_STEPS = 50


def sweep(kinds, ops=()):
    """By kind, and by a pair of op and verdict: how often it came, and an example."""
    command = [sys.executable, "-m", __name__, ",".join(kinds), *ops]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = {kind: {} for kind in kinds}
    for op, verdict, count, example, kind in map(json.loads, done.stdout.splitlines()):
        found[kind][op, verdict] = count, example
    return found


def _jobs(kind, ops):
    import opwright_tf
    from opwright_codegen import _bundled
    from tests.shapes.cases import cases

    if kind == "walked":
        names = ops or sorted(_bundled.op_names())
        return [(name, (opwright_tf.op_class(name)._spec, 2)) for name in names]
    chosen = [case for case in cases() if not ops or case.op in ops]
    if kind == "run_at_random":
        return [(c.op, (c, seed, _STEPS)) for c in chosen for seed in range(_SEEDS)]
    return [(case.op, (case,)) for case in chosen]


def _in_child(work, jobs):
    """Yields None as each job starts, then its findings, until the process may die."""

    def run(send):
        resource.setrlimit(resource.RLIMIT_DATA, (_MOST_BYTES, _MOST_BYTES))
        for _, arguments in jobs:
            signal.alarm(_SECONDS_FOR_A_JOB)
            signal.setitimer(signal.ITIMER_PROF, _CPU_SECONDS_FOR_A_JOB)
            send(None)
            try:
                for finding in work(*arguments):
                    send(tuple(finding))
            except Exception:
                send(("error", traceback.format_exc()))

    if (yield from messages_from_child(run)):
        yield "died", ""


def _report(kind, work, jobs):
    started, counts, examples = 0, Counter(), {}
    while started < len(jobs):
        for finding in _in_child(work, jobs[started:]):
            if finding is None:
                started += 1
            else:
                key = jobs[started - 1][0], finding[0]
                counts[key] += 1
                examples.setdefault(key, finding[1])
    for key, count in sorted(counts.items()):
        print(json.dumps([*key, count, examples[key], kind]), flush=True)


def main(kinds, *ops):
    # oneDNN's kernels differ in what they take, and only some processors get them.
    os.environ.update(TF_ENABLE_ONEDNN_OPTS="0", TF_CPP_MIN_LOG_LEVEL="3")
    # This loads TensorFlow, but runs no op: its threads would not survive a fork.
    from tests.shapes import comparisons

    for kind in kinds.split(","):
        _report(kind, getattr(comparisons, kind), _jobs(kind, ops))


if __name__ == "__main__":
    main(*sys.argv[1:])

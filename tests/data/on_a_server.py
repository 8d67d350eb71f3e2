"""Iterates on a real server. `test_iterators.py` runs this in a network namespace."""

import json
import os
import sys

import opwright as ow
from opwright.remote import RemoteError
from opwright_data import Dataset
from opwright_tf import Ops
from tests.data.reading import lists
from tests.support.servers import Servers


def passes(ops):
    scale = ops.variable(10, ow.Int64)
    data = Dataset.range(ops, 9).shuffle(9, 1)
    data = data.map(lambda ops, n: (ops.range(0, n, 1), n * scale.read()))
    data = data.padded_batch(4)
    return [lists(data), lists(data)]


def pairs(ops):
    data = Dataset.range(ops, 4)
    ahead = iter(data)
    next(ahead)
    return [
        [int(a.numpy()), int(b.numpy())]
        for (b,), (a,) in zip(ahead, data, strict=False)
    ]


def codes(ops):
    empty, data = Dataset.range(ops, 0).iterator(), Dataset.range(ops, 3)
    for each in (
        data.map(lambda ops, n: empty.get_next()),
        data.filter(lambda ops, n: empty.get_next()[0] > 0),
    ):
        try:
            list(each)
        except RemoteError as error:
            yield error.code


def waits(ops):
    """How often building and iterating over ten elements waits for the server."""
    count = 0

    def profile(frame, event, argument):
        nonlocal count
        count += event == "call" and frame.f_code.co_qualname in WAITS

    sys.setprofile(profile)
    list(Dataset.range(ops, 20).map(lambda ops, n: n + 1).batch(2))
    sys.setprofile(None)
    return count


WAITS = ("Worker.ask", "Remote.sync")


def growth(ops, server, keeps):
    """The threads that the server gains from forty iterators, which each prefetch in one."""
    data, threads = Dataset.range(ops, 9).prefetch(1), f"/proc/{server.pid}/task"
    before, kept = len(os.listdir(threads)), []
    for _ in range(40):
        next(iterator := iter(data))
        kept += [iterator] * keeps
    del iterator
    ops.scope.environment.sync()
    return len(os.listdir(threads)) - before


if __name__ == "__main__":
    with Servers() as servers:
        sys.modules["tensorflow"] = None
        server = servers.start()
        # Closing raises any error that the end of some data has left behind.
        with ow.Remote(server.address) as remote:
            ops = Ops(remote)
            found = {f.__name__: f(ops) for f in (passes, pairs, waits)}
            found["codes"] = [*codes(ops)]
            abandoned = growth(ops, server, False)
            found["growth"] = growth(ops, server, True), abandoned
    print(json.dumps(found))

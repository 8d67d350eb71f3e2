"""`Remote` against TensorFlow's own client, and a server's memory under dropped results.

Run it as `python -m benchmarks.remote`. It moves itself into a network namespace.
"""

import os
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import opwright as ow
from benchmarks.harness import at_least, interleave
from opwright_tf import Ops
from tests.support.servers import Server, Servers, is_isolated, run_isolated

ROUNDS = 15
CHAIN = 1000
FETCHES = 100
DROPPED = 100_000
MIB = 2**20

Add = Callable[[Any], Any]


def chain(add_one: Add, zero: Any) -> None:
    value = zero
    for _ in range(CHAIN):
        value = add_one(value)
    assert value.numpy() == CHAIN


def fetches(add_one: Add, zero: Any) -> None:
    for _ in range(FETCHES):
        assert add_one(zero).numpy() == 1


def compare_speed(server: Server) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import tensorflow as tf

    tf.config.experimental_connect_to_host(server.address, job_name="worker")
    with ow.Remote(server.address) as remote, tf.device(remote.devices[0].name):
        ops = Ops(remote)
        # On both sides, the operands are on the server before the clock starts.
        one, their_one = ops.identity(1.0), tf.identity(1.0)
        their_zero = tf.identity(0.0)
        assert their_zero.backing_device == remote.devices[0].name
        clients = {
            "ours": (lambda x: ops.math.add(x, one), ops.identity(0.0)),
            "peer": (lambda x: tf.raw_ops.AddV2(x=x, y=their_one), their_zero),
        }
        for title, work, count, factor in (
            (f"Each op of a chain of {CHAIN:,}", chain, CHAIN, 5),
            ("One op with its fetch", fetches, FETCHES, 2),
        ):
            rivals = {
                name: partial(seconds_for_each, count, partial(work, *client))
                for name, client in clients.items()
            }
            interleave(rivals, 1)  # Warms up.
            (ours,), (peer,) = interleave(rivals, ROUNDS).values()
            at_least(title, ours, peer, factor)


def seconds_for_each(count: int, work: Callable[[], None]) -> list[float]:
    time.sleep(0.05)  # Lets the other client finish freeing its values.
    start = time.perf_counter()
    work()
    return [(time.perf_counter() - start) / count]


def watch_memory(server: Server) -> None:
    with ow.Remote(server.address) as remote:
        ops = Ops(remote)
        vector = ops.ones([1024])
        readings = []
        for _ in range(11):  # The first tenth only warms up.
            for _ in range(DROPPED // 10):
                ops.math.add(vector, vector)
            remote.sync()
            readings.append(server.memory() / MIB)
    print(f"The server's memory over {DROPPED:,} dropped results of 4 KiB, in MiB")
    print("  " + " ".join(f"{reading:.1f}" for reading in readings))
    print(
        f"  It grew by {readings[-1] - readings[0]:.1f}; "
        f"the results would fill {DROPPED * 4096 / MIB:.0f}"
    )


def main() -> int:
    if not is_isolated():
        return int(run_isolated("-m", "benchmarks.remote").returncode)
    with Servers() as servers:
        watch_memory(servers.start())
        compare_speed(servers.start())
    return 0


if __name__ == "__main__":
    sys.exit(main())

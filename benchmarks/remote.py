"""`Remote` against TensorFlow's own client, and a server's memory under dropped results.

Run it as `python -m benchmarks.remote`. It moves itself into a network namespace.
"""

import os
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import grpc

import opwright as ow
from benchmarks.harness import Samples, at_least, interleave
from opwright_proto.eager_service_pb2 import EnqueueRequest
from opwright_tf import Ops
from tests.support.servers import Server, Servers, is_isolated, run_isolated

ROUNDS = 40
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


def bare_calls(channel: grpc.Channel, remote: ow.Remote) -> Callable[[], None]:
    """The least that a client on grpcio can do: send ready bytes, and parse nothing."""
    request = EnqueueRequest(context_id=remote.context_id)
    operation = request.queue.add().operation
    operation.id, operation.name = -1, "AddV2"
    operation.attrs["T"].type = ow.Float32.enum
    for value in (0, 1):
        operation.op_inputs.add(tensor={"dtype": "DT_FLOAT", "float_val": [value]})
    message = request.SerializeToString()
    enqueue: Any = channel.unary_unary("/tensorflow.eager.EagerService/Enqueue")

    def work() -> None:
        for _ in range(FETCHES):
            enqueue(message, timeout=60)

    return work


def compare_speed(server: Server) -> None:
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    import tensorflow as tf

    tf.config.experimental_connect_to_host(server.address, job_name="worker")
    with (
        ow.Remote(server.address) as remote,
        grpc.insecure_channel(server.address, [("grpc.enable_retries", 0)]) as channel,
        tf.device(remote.devices[0].name),
    ):
        ops = Ops(remote)
        # On both sides, the operands are on the server before the clock starts.
        one, their_one = ops.identity(1.0), tf.identity(1.0)
        their_zero = tf.identity(0.0)
        assert their_zero.backing_device == remote.devices[0].name
        clients = [
            (lambda x: ops.math.add(x, one), ops.identity(0.0)),
            (lambda x: tf.raw_ops.AddV2(x=x, y=their_one), their_zero),
        ]
        ours, peer = race(CHAIN, *(partial(chain, *client) for client in clients))
        at_least(f"Each op of a chain of {CHAIN:,}", ours, peer, 5)
        works = [partial(fetches, *client) for client in clients]
        ours, peer, bare = race(FETCHES, *works, bare_calls(channel, remote))
        at_least("One op with its fetch", ours, peer, 2)
        print(f"    a bare gRPC call {bare}: {peer.median / bare.median:.1f}x less")


def race(count: int, *works: Callable[[], None]) -> list[Samples]:
    """For each work, the seconds that one of its `count` steps takes."""
    rivals = {
        str(n): partial(seconds_for_each, count, work) for n, work in enumerate(works)
    }
    interleave(rivals, 1)  # Warms up.
    return [samples for (samples,) in interleave(rivals, ROUNDS).values()]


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

"""Building and serializing graphs. Each run has a process of its own, warmed up."""

import gc
from collections.abc import Callable
from functools import partial
from typing import Any

from benchmarks.harness import at_least, at_most, cost, in_new_process, interleave


def our_chain(nodes: int) -> bytes:
    import opwright as ow
    from opwright_tf import Ops

    graph = ow.Graph()
    ops = Ops(graph)
    x = y = ops.placeholder(ow.Float32)
    for _ in range(nodes - 1):
        y = ops.math.add(y, x)
    return graph.to_graph_def().SerializeToString()


def peer_chain(nodes: int) -> object:
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        x = y = tf.raw_ops.Placeholder(dtype=tf.float32)
        for _ in range(nodes - 1):
            y = tf.raw_ops.AddV2(x=y, y=x)
    return graph.as_graph_def().SerializeToString()


def our_constant(array: Any) -> object:
    import opwright as ow
    from opwright_tf import Ops

    graph = ow.Graph()
    Ops(graph).constant(array)
    return graph.to_graph_def()


def peer_constant(array: Any) -> object:
    import tensorflow as tf

    with tf.Graph().as_default() as graph:
        tf.constant(array)
    return graph  # Not even its GraphDef, which would be further copies.


def chain(is_ours: bool, nodes: int, collects: bool = True) -> tuple[float, float]:
    if not collects:
        gc.disable()
    build = our_chain if is_ours else peer_chain
    build(10)
    return cost(partial(build, nodes))


def constant(is_ours: bool) -> tuple[float, float]:
    import numpy as np

    build: Callable[[Any], object] = our_constant if is_ours else peer_constant
    array = np.arange(25_000_000, dtype=np.float32)
    build(array[:10])
    return cost(partial(build, array))


def main() -> None:
    rivals = {
        "ours": partial(in_new_process, chain, True, 10_000),
        "peer": partial(in_new_process, chain, False, 10_000),
        "large": partial(in_new_process, chain, True, 100_000),
        "ours, no gc": partial(in_new_process, chain, True, 10_000, False),
        "large, no gc": partial(in_new_process, chain, True, 100_000, False),
    }
    ours, peer, large, ours_alone, large_alone = interleave(rivals, 5, "sB").values()
    at_least("A graph of 10,000 nodes, time", ours[0], peer[0], 35)
    at_most("100,000 nodes against 10,000, time", large[0], ours[0], 11)
    at_most("The same with Python's collector off", large_alone[0], ours_alone[0], 11)
    at_most("100,000 nodes against 10,000, memory", large[1], ours[1], 11)

    rivals = {
        str(side): partial(in_new_process, constant, side) for side in (True, False)
    }
    ours, peer = interleave(rivals, 3, "sB").values()
    at_most("A 100 MB constant, time", ours[0], peer[0], 1)
    at_most("A 100 MB constant, memory", ours[1], peer[1], 1)


if __name__ == "__main__":
    main()

"""`opwright freeze` on a large model, and each edit on 10,000 and 100,000 nodes."""

import gc
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import opwright as ow
import opwright_tf
from benchmarks.harness import (
    at_least,
    at_most,
    cost,
    in_new_process,
    interleave,
    process,
)
from benchmarks.weights import PROGRAMS, write_network

THEIR_FREEZE = """
import sys
import tensorflow as tf
from tensorflow.python.framework import convert_to_constants

model = tf.saved_model.load(sys.argv[1])
function = model.signatures["serving_default"]
frozen = convert_to_constants.convert_variables_to_constants_v2(function)
tf.io.write_graph(frozen.graph, *sys.argv[2:], as_text=False)
"""


def write_chain(path: str, nodes: int) -> list[int]:
    """A model in which every hundredth node is a variable."""
    ops = opwright_tf.Ops(graph := ow.Graph())
    x = y = ops.placeholder(ow.Float32, shape=[2], name="x")
    for count in range(nodes):
        y = y * (x if count % 100 else ops.variable([1.0, 2.0]).read())
    signature = ow.Signature({"x": x}, {"y": y})
    graph.export(path, {"serving_default": signature})
    return []


def warm_up() -> None:
    """Loads the code of every edit, in whichever release this is."""
    ops = opwright_tf.Ops(graph := ow.Graph())
    y = ops.constant(1.0) * ops.variable(2.0).read()
    graph.freeze(), graph.prune(y), graph.replace({y: -y})
    graph.copy_into(opwright_tf.Ops(ow.Graph()), {}, [y])


def write_calls(path: str, nodes: int) -> list[int]:
    """A model of calls in a row, each of which reads a variable and has a hundred nodes."""

    def layer(ops: opwright_tf.Ops, y: Any, handle: Any) -> Any:
        weight = ops.read_variable_op(handle, ow.Float32)
        for _ in range(97):
            y = y * weight
        return y

    ops = opwright_tf.Ops(graph := ow.Graph())
    x = y = ops.placeholder(ow.Float32, shape=[2], name="x")
    function = ops.function(layer, (ow.Float32, ow.Resource))
    for _ in range(nodes // 100):
        y = ops.call(function, y, ops.variable([1.0, 2.0]).handle)
    graph.export(path, {"serving_default": ow.Signature({"x": x}, {"y": y})})
    return []


def inline(path: str) -> tuple[float, float]:
    graph = ow.Graph.load(path, opwright_tf)
    ow.Graph().inline()
    return cost(partial(_and_collect, graph.inline))


def edit(path: str, name: str) -> tuple[float, float]:
    graph = ow.Graph.load(path, opwright_tf)
    x, y = graph.signature().inputs["x"], graph.signature().outputs["y"]
    negated, ops = -x, opwright_tf.Ops(ow.Graph())
    edits: dict[str, Callable[[], object]] = {
        "freeze": graph.freeze,
        "prune": lambda: graph.prune(y),
        "replace": lambda: graph.replace({x: negated}),
        "copy_into": lambda: graph.copy_into(ops, {x: [1.0, 2.0]}, [y]),
    }
    warm_up()
    return cost(partial(_and_collect, edits[name]))


def _and_collect(work: Callable[[], object]) -> object:
    """An edit pauses Python's collector, so the collection that it put off counts too."""
    result = work()
    gc.collect(1)
    return result


def main(scratch: Path) -> None:
    # Not here, since a child's peak memory starts from its parent's.
    in_new_process(write_network, "ResNet101", large := str(scratch / "large"))
    command = PROGRAMS / "opwright", "freeze", large, "-o", scratch / "ours.pb"
    script = sys.executable, "-c", THEIR_FREEZE, large, scratch, "theirs.pb"
    rivals = {"ours": partial(process, *command), "peer": partial(process, *script)}
    ours, peer = interleave(rivals, 3, "sB").values()
    at_least("freeze of ResNet101, time", ours[0], peer[0], 8)
    at_least("freeze of ResNet101, memory", ours[1], peer[1], 2)

    paths = {nodes: str(scratch / str(nodes)) for nodes in (10_000, 100_000)}
    for nodes, path in paths.items():
        in_new_process(write_chain, path, nodes)
    for name in "freeze", "prune", "replace", "copy_into":
        runs = {
            path: partial(in_new_process, edit, path, name) for path in paths.values()
        }
        small, big = interleave(runs, 3, "sB").values()
        at_most(f"{name}, 100,000 nodes against 10,000, time", big[0], small[0], 11)

    paths = {nodes: str(scratch / f"calls_{nodes}") for nodes in (10_000, 100_000)}
    for nodes, path in paths.items():
        in_new_process(write_calls, path, nodes)
    runs = {path: partial(in_new_process, inline, path) for path in paths.values()}
    small, big = interleave(runs, 5, "sB").values()
    at_most("inline, 100,000 nodes against 10,000, time", big[0], small[0], 11)
    at_most("inline, 100,000 nodes against 10,000, memory", big[1], small[1], 11)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))

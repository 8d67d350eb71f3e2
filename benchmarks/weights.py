"""Whole models: `inspect`, one weight of a large checkpoint, a `Session` and its snapshot."""

import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import opwright as ow
from benchmarks.harness import (
    Samples,
    at_least,
    at_most,
    cost,
    in_new_process,
    interleave,
    process,
)

PROGRAMS = Path(sys.executable).parent
WEIGHT_BYTES, WEIGHTS = 2**24, 64


def write_network(name: str, path: str) -> list[int]:
    """One of Keras's applications, with random weights. ResNet101 has 170 MiB."""
    import keras

    getattr(keras.applications, name)(weights=None).export(path, verbose=False)
    return []


def write_layer(path: str) -> list[int]:
    import keras

    keras.Sequential([keras.Input((4,)), keras.layers.Dense(2)]).export(
        path, verbose=False
    )
    return []


def write_gibibyte(prefix: str) -> list[int]:
    import numpy as np

    weight = np.ones(WEIGHT_BYTES, np.uint8)
    ow.write_checkpoint(prefix, {f"w{n}": weight for n in range(WEIGHTS)})
    return []


def read_one_weight(prefix: str) -> tuple[float, float]:
    ow.write_checkpoint(f"{prefix}-small", {"w": 1.0})
    ow.read_checkpoint(f"{prefix}-small")["w"]  # Imports all that reading needs.
    return cost(lambda: ow.read_checkpoint(prefix)["w40"])


def take_snapshot(count: int) -> tuple[float, float]:
    """Of a session with 1 GiB in so many variables, all of which it has changed."""
    from opwright_tf import Ops

    ops, size = Ops(graph := ow.Graph()), WEIGHT_BYTES * WEIGHTS // 4 // count
    length = ops.placeholder(ow.Int32, shape=[1])  # Grappler would keep a constant.
    variables = [ops.variable(ops.zeros(length)) for _ in range(count)]
    with ow.Session(graph) as session:
        session.run(
            [v.assign_add(ops.ones(length)) for v in variables], {length: [size]}
        )
        return cost(session.snapshot)


def our_session(path: str) -> Callable[[object], object]:
    import opwright_tf

    graph = ow.Graph.load(path, opwright_tf)
    signature, session = graph.signature(), ow.Session(graph)
    (x,), (y,) = signature.inputs.values(), signature.outputs.values()
    return lambda images: session.run(y, {x: images})  # type: ignore[dict-item]


def their_session(path: str) -> Callable[[object], object]:
    import tensorflow as tf

    with tf.Graph().as_default():
        session = tf.compat.v1.Session()
        model = tf.compat.v1.saved_model.load(session, ["serve"], path)
    signature = model.signature_def["serving_default"]
    (x,), (y,) = signature.inputs.values(), signature.outputs.values()
    return lambda images: session.run(y.name, {x.name: images})


def compare_sessions(name: str, path: str, shape: tuple[int, ...]) -> None:
    import numpy as np

    images = np.ones(shape, np.float32)
    makers = {"ours": our_session, "peer": their_session}
    runs = {name: make(path) for name, make in makers.items()}

    def timed(work: Callable[[], object]) -> list[float]:
        start = time.perf_counter()
        work()
        return [time.perf_counter() - start]

    def first_result(make: Callable[[str], Callable[[object], object]]) -> None:
        make(path)(images)

    for run in runs.values():
        run(images)
    rivals = {k: partial(timed, partial(run, images)) for k, run in runs.items()}
    (ours,), (peer,) = interleave(rivals, 200).values()
    at_most(f"Session, one run of {name}", ours, peer, 1.05)
    rivals = {k: partial(timed, partial(first_result, x)) for k, x in makers.items()}
    (ours,), (peer,) = interleave(rivals, 3).values()
    at_most(f"Session, loading {name} and its first run", ours, peer, 1.05)


def main(scratch: Path) -> None:
    # Not here, since a child's peak memory starts from its parent's.
    in_new_process(write_network, "ResNet101", large := str(scratch / "large"))
    theirs = PROGRAMS / "saved_model_cli", "show", "--all", "--dir", large
    rivals = {
        "ours": partial(process, PROGRAMS / "opwright", "inspect", large),
        "peer": partial(process, *theirs),
    }
    ours, peer = interleave(rivals, 3, "sB").values()
    at_least("inspect of ResNet101, against saved_model_cli", ours[0], peer[0], 10)

    in_new_process(write_gibibyte, prefix := str(scratch / "gibibyte"))
    reading = {"ours": partial(in_new_process, read_one_weight, prefix)}
    _, memory = interleave(reading, 3, "sB")["ours"]
    itself = Samples([WEIGHT_BYTES], "B")
    at_most("one weight of 1 GiB, memory against its size", memory, itself, 1.1)

    whole = Samples([WEIGHT_BYTES * WEIGHTS], "B")
    for count in 1, WEIGHTS:
        taking = {"ours": partial(in_new_process, take_snapshot, count)}
        _, memory = interleave(taking, 3, "sB")["ours"]
        label = f"snapshot of 1 GiB in {count} variable(s), memory against its size"
        at_most(label, memory, whole, 1.1)

    in_new_process(write_network, "MobileNet", small := str(scratch / "small"))
    compare_sessions("MobileNet", small, (1, 224, 224, 3))
    in_new_process(write_layer, tiny := str(scratch / "tiny"))
    compare_sessions("one dense layer", tiny, (1, 4))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))

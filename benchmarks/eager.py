"""One eager op on scalars, and memory over a million of them."""

from collections.abc import Callable
from timeit import timeit

import tensorflow as tf

import opwright as ow
from benchmarks.harness import Samples, at_least, at_most, interleave, memory
from opwright_tf import Ops

CALLS = 2000


def main() -> None:
    ops = Ops(ow.Eager())
    names = {"ops": ops, "tf": tf, "x": ops.constant(1.0), "t": tf.constant(1.0)}

    def timer(call: str) -> Callable[[], list[float]]:
        return lambda: [timeit(call, number=CALLS, globals=names) / CALLS]

    calls = ("ops.math.add(x, x)", "tf.add(t, t)", "tf.raw_ops.AddV2(x=t, y=t)")
    rivals = {call: timer(call) for call in calls}
    interleave(rivals, 1)
    (ours,), (add,), (raw,) = interleave(rivals, 41).values()
    at_least("An eager op against tf.add", ours, add, 1.5)
    at_most("An eager op against tf.raw_ops", ours, raw, 1.25)

    total, sizes = ops.constant(0), []
    for count in (100_000, 900_000):
        for _ in range(count):
            total = ops.math.add(total, 1)
        sizes.append(Samples([memory()], "B"))
    at_most(
        "Memory after 1,000,000 eager calls against 100,000", sizes[1], sizes[0], 1.01
    )


if __name__ == "__main__":
    main()

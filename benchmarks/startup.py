"""A new process that imports the library and builds its first op."""

import sys
from functools import partial

from benchmarks.harness import at_least, interleave, process

OURS = """
import opwright as ow
from opwright_tf import Ops
ops = Ops(ow.Graph())
x = ops.placeholder(ow.Float32)
ops.math.add(x, {})
"""
PEER = """
import tensorflow as tf
with tf.Graph().as_default():
    x = tf.raw_ops.Placeholder(dtype=tf.float32)
    tf.raw_ops.AddV2(x=x, y={})
"""


def main() -> None:
    for title, second in (("first op", "x"), ("first op, with a literal", "1.0")):
        rivals = {
            name: partial(process, sys.executable, "-c", program.format(second))
            for name, program in (("ours", OURS), ("peer", PEER))
        }
        interleave(rivals, 1)  # Writes the bytecode.
        ours, peer = interleave(rivals, 5, "sB").values()
        at_least(f"Import and {title}, time", ours[0], peer[0], 25)
        at_least(f"Import and {title}, memory", ours[1], peer[1], 10)


if __name__ == "__main__":
    main()

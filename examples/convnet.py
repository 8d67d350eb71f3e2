"""A small convolutional network that tells vertical stripes from horizontal ones."""

import numpy as np

import opwright as ow
from opwright_tf import Ops

Floats = ow.Operand[ow.Float32]

LABELS = ["vertical", "horizontal"]
# Height, width, input channel, output channel: an edge detector for each direction.
FILTERS = [
    [[[1.0, 1.0]], [[-1.0, 1.0]]],
    [[[1.0, -1.0]], [[-1.0, -1.0]]],
]


def network(ops: Ops, images: Floats) -> Floats:
    """From a batch of 8x8 grey images to a probability for each label."""
    edges = ops.nn.conv2d(images[..., None], FILTERS, [1, 1, 1, 1], "VALID")
    pooled = ops.nn.max_pool(ops.nn.relu(edges), [1, 2, 2, 1], [1, 2, 2, 1], "SAME")
    features = ops.math.mean(pooled, [1, 2])
    return ops.nn.softmax(features @ [[2.0, -2.0], [-2.0, 2.0]])


def main() -> None:
    graph = ow.Graph()
    ops = Ops(graph)
    images = ops.placeholder(ow.Float32, shape=[None, 8, 8], name="images")
    best = ops.math.arg_max(network(ops.with_sub_scope("network"), images), 1)

    stripes = np.array([[0.0, 1.0] * 4] * 8)
    with ow.Session(graph) as session:
        found = session.run(best, {images: np.array([stripes, stripes.T, 1 - stripes])})
    print([LABELS[int(label)] for label in found])


if __name__ == "__main__":
    main()

"""Runs the custom op among TensorFlow's own, eagerly and in a graph."""

from typing import assert_type

import lab_ops

import opwright as ow
from opwright_tf import Ops


def eagerly() -> None:
    lab = lab_ops.Ops(ow.Eager())
    doubled = lab.lab_twice(in_=lab.constant([1, 2, 3], ow.Int32), lambda_=10)
    assert_type(doubled, ow.Operand[ow.Int32])
    print(doubled.numpy())


def in_a_graph() -> None:
    graph = ow.Graph()
    ops = Ops(graph)
    lab = lab_ops.Ops(ops.scope)
    x = ops.placeholder(ow.Float32, shape=[None])
    y = ops.math.neg(lab.lab_twice(x))
    assert_type(y, ow.Operand[ow.Float32])
    print(ow.Session(graph).run(y, {x: [0.5, 4.0]}))


if __name__ == "__main__":
    in_a_graph()
    eagerly()

"""Runs one program in each kind of environment, for tests that must hold in all.

A program takes an `Ops`, and returns a list of operands.
"""

import numpy as np

import opwright as ow
from opwright_tf import Ops


def values(operands):
    return [np.asarray(operand).tolist() for operand in operands]


def in_a_graph(program):
    results = program(Ops(graph := ow.Graph()))
    with ow.Session(graph) as session:
        return values(session.run(results))


def eagerly(program):
    return values(program(Ops(ow.Eager())))


def in_a_function(program):
    return eagerly(lambda ops: ops.call(ops.function(lambda inner: program(inner))))


def in_a_trace(program):
    import tensorflow as tf

    return values(tf.function(lambda: program(Ops(ow.Eager())))())


LOCAL = [in_a_graph, eagerly, in_a_function, in_a_trace]

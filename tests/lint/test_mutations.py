"""Holds lint against TensorFlow's importer, on models with one thing changed."""

import copy
import os
import random
import re

import pytest
import tensorflow as tf

from opwright_codegen.model_tools import read_model
from opwright_proto.graph_pb2 import GraphDef
from tests.support.linting import findings
from tests.support.models import EXPORTED_MODELS, SOME_MODELS, model_path
from tests.support.mutations import MUTATIONS, mutate
from tests.support.paths import needs_reference

# Raise it for a longer hunt.
ROUNDS = int(os.environ.get("LINT_MUTATION_ROUNDS", "1"))

# The words of shape functions, which are C++. Each such error quotes the node.
SHAPE_ERROR = re.compile(r"with input shapes:|_output_shapes")
# The importer has no opinion on these. Missing functions are also those that the tests
# leave out to save time.
IGNORED = {"unknown-attr", "missing-function"}
# What the importer lets through at times, and why lint does not.
STRICTER = {"bad-device": "placing the node fails"}
STRICTER_IN_FUNCTIONS = STRICTER | dict.fromkeys(
    ("bad-attr", "missing-attr", "removed-op"), "making the node's kernel fails"
)
WITH_FUNCTIONS = [
    pytest.param("guesslang", marks=needs_reference),
    pytest.param("keras_lstm", marks=needs_reference),
    *(name for name in EXPORTED_MODELS if name != "frozen_convolution"),
]


def refusal(graph):
    """Why TensorFlow does not import a graph, if it does not."""
    theirs = tf.compat.v1.GraphDef.FromString(graph.SerializeToString())
    try:
        with tf.Graph().as_default():
            tf.import_graph_def(theirs, name="")
    except (ValueError, TypeError, tf.errors.OpError) as error:
        return str(error)
    return None


def caller_of(function, versions):
    """A graph that calls a function as an op, which makes the importer look inside."""
    graph = GraphDef(versions=versions)
    graph.library.function.append(function)
    inputs = [f"input_{index}" for index in range(len(function.signature.input_arg))]
    for name, arg in zip(inputs, function.signature.input_arg, strict=True):
        graph.node.add(name=name, op="Placeholder").attr["dtype"].type = arg.type
    graph.node.add(name="call", op=function.signature.name, input=inputs)
    return graph


def disagreement(graph, tolerated):
    """None if lint and the importer agree; and whether the importer refuses."""
    error = refusal(graph)
    found = [each for each in findings(graph) if each["kind"] not in IGNORED]
    if error and not found and not SHAPE_ERROR.search(error):
        return f"missed: {error}", True
    alarms = [each for each in found if each["kind"] not in tolerated]
    return (f"false alarm: {alarms[0]}" if alarms and not error else None), bool(error)


def check_mutants(name, originals, nodes_of, tolerated):
    rng = random.Random(name)
    wrong, refused = [], 0
    for mutation in MUTATIONS * ROUNDS:
        graph = copy.deepcopy(rng.choice(originals))
        if mutate(rng, mutation, nodes_of(graph)):
            problem, is_refused = disagreement(graph, tolerated)
            refused += is_refused
            if problem:
                wrong.append(f"{mutation.__name__}: {problem}")
    assert not wrong, "\n".join(wrong)
    assert refused >= len(MUTATIONS) * ROUNDS // 4


@pytest.mark.parametrize("name", SOME_MODELS)
def test_mutated_graphs(name, tmp_path_factory):
    [graph] = read_model(model_path(name, tmp_path_factory)).graphs
    graph.ClearField("library")
    assert refusal(graph) is None
    check_mutants(name, [graph], lambda each: each.node, STRICTER)


@pytest.mark.parametrize("name", WITH_FUNCTIONS)
def test_mutated_functions(name, tmp_path_factory):
    [graph] = read_model(model_path(name, tmp_path_factory)).graphs
    callers = [
        caller_of(function, graph.versions)
        for function in graph.library.function
        if 3 < len(function.node_def) < 150
    ]
    assert refusal(callers[0]) is None
    check_mutants(
        name,
        callers,
        lambda each: each.library.function[0].node_def,
        STRICTER_IN_FUNCTIONS,
    )

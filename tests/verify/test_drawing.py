"""Drawn calls fit their op, whatever the op and the seed."""

from functools import cache
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import opwright as ow
import opwright_tf
from opwright.wrapper import build
from opwright_codegen import _bundled
from opwright_codegen.op_model import package_of
from opwright_codegen.verify._drawing import Drawer, obstacle


@cache
def drawable():
    ops = package_of(_bundled.SETTINGS).ops
    return {op.graph_name: op for op in ops if not obstacle(op)}


def draw(name, seed, count):
    drawer = Drawer(drawable()[name], Random(seed))
    return [call for _ in range(count) if (call := drawer.draw())]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@given(st.data(), st.integers(0, 1000))
def test_a_strict_graph_takes_every_drawn_call(data, seed):
    name = data.draw(st.sampled_from(sorted(drawable())))
    op_class = opwright_tf.op_class(name)
    spec = op_class._spec
    for call in draw(name, seed, 2):
        ops = opwright_tf.Ops(ow.Graph())
        constants = [
            (
                ops.constant(x.values.tolist(), x.dtype)
                if x.values.size
                else ops.zeros(x.values.shape, x.dtype)
            )
            for x in call.inputs
        ]
        attrs = {x: y for x, y in call.attrs.items() if x not in spec.inferred}
        if spec.guard is None:  # A guard refuses more than the OpDef does.
            build(op_class, ops.scope, call.grouped(spec, constants), attrs)


def test_scalars_empty_tensors_and_every_dtype_are_drawn():
    inputs = [call.inputs[0] for call in draw("Relu", 0, 150)]
    assert {x.dtype for x in inputs} == set(drawable()["Relu"].spec.attrs["T"].allowed)
    assert any(x.values.shape == () for x in inputs)
    assert any(x.values.size == 0 for x in inputs)


@pytest.mark.parametrize("name", ["Conv2D", "MatMul", "Transpose", "Reshape", "Cross"])
def test_the_rule_steers_to_calls_that_chance_would_miss(name):
    assert len(draw(name, 0, 10)) >= 5


def test_a_seed_gives_the_same_calls():
    assert repr(draw("ConcatV2", 1, 5)) == repr(draw("ConcatV2", 1, 5))
    assert repr(draw("ConcatV2", 1, 5)) != repr(draw("ConcatV2", 2, 5))

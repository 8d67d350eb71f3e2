"""Aliases: TensorFlow's Python names for what is one op."""

import functools
import warnings

import numpy as np
import pytest
import tensorflow as tf

from opwright_codegen import _bundled
from opwright_codegen.op_model import resolve, snake_case
from opwright_codegen.registry import load_registry
from tests.eager.test_differential import as_array, expected, to_tensorflow
from tests.support import op_cases
from tests.support.command import python


@pytest.fixture(scope="module")
def aliases():
    """Each alias's op, by its path from `Ops`."""
    found = {}
    for op in resolve(load_registry(_bundled.SETTINGS.ops, _bundled.SETTINGS.api)).ops:
        for alias in op.entry.api_def.alias:
            group, dot, name = alias.rpartition(".")
            found[group + dot + snake_case(name)] = op
    return found


def in_tensorflow(path):
    return functools.reduce(lambda x, name: getattr(x, name, None), path.split("."), tf)


def test_each_alias_is_a_method_and_a_name_of_tensorflows(aliases, ops):
    assert {"reduce_mean", "cast", "transpose", "math.argmax"} < aliases.keys()
    for path, op in aliases.items():
        assert path in [endpoint.method_path for endpoint in op.endpoints[1:]]
        method = functools.reduce(getattr, path.split("."), ops)
        assert f"`{op.graph_name}`" in method.__doc__
    assert [path for path in aliases if not in_tensorflow(path)] == [
        "linalg.batch_mat_mul"  # The op behind `@`.
    ]


def test_a_call_that_both_take_gives_the_same(aliases):
    """An alias must not take TensorFlow's call, and mean something else by it."""
    cases = {}
    for case, (_, values) in zip(op_cases.cases(), expected(), strict=True):
        cases.setdefault(case.op, (case.call, values))
    compared, different = 0, []
    for path, op in aliases.items():
        call, values = cases.get(op.graph_name, (None, None))
        if not call or call.op != op.graph_name or op.entry.op_def.is_stateful:
            continue
        given = [call.inputs[arg.spec.name] for arg in op.inputs]
        given += [call.attrs[attr.spec.name] for attr in op.required]
        if len(call.attrs) > len(op.required):
            continue
        try:
            with warnings.catch_warnings(action="ignore"):
                results = in_tensorflow(path)(*map(to_tensorflow, given))
        except (AttributeError, TypeError, ValueError, tf.errors.OpError):
            continue  # Its parameters are others.
        arrays = [as_array(x) for x in tf.nest.flatten(results, expand_composites=True)]
        compared += 1
        if op_cases.difference(arrays, [np.asarray(value) for value in values]):
            different.append(path)
    assert different == []
    assert compared >= 80


def test_a_users_op_or_group_wins_over_an_alias(project):
    project.ops.write_text(project.ops.read_text() + 'op { name: "ReduceMean" }')
    project.api.write_text(project.api.read_text() + """
        op { graph_op_name: "Scale" alias: ["ReduceMean", "Reducemean", "Parts", "Zeros",
             "parts.Halves", "nowhere.Scale", "Stretch", "parts.Stretch"] }""")
    assert "warning" not in project.run("generate")
    project.run("check")
    program = """
        import opwright as ow, my_ops
        ops = my_ops.Ops(ow.Graph())
        print(*(n for n in vars(my_ops.Ops) if n[0] != "_"))
        built = ops.reduce_mean(), ops.parts.halves(1.0), ops.parts.stretch(1, 2)
        print(*(each.op.type for each in built))"""
    assert python(program, cwd="out").splitlines() == [
        "parts reduce_mean scale stretch",
        "ReduceMean Halves Scale",
    ]

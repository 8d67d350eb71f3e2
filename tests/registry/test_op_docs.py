"""Our op docs are complete, their examples run, and the manual's figures are true."""

import doctest
import re

import numpy as np
import pytest
import tensorflow as tf

import opwright as ow
from opwright_codegen import _bundled
from opwright_codegen.op_model import resolve
from opwright_codegen.registry import load_registry
from opwright_tf import Ops
from tests.support import op_docs
from tests.support.paths import ROOT, needs_reference

ENTRIES = op_docs.ours()
CURRENT = op_docs.current_ops()
WITH_EXAMPLES = [name for name, e in ENTRIES.items() if ">>>" in e.api_def.description]
MANUAL = ROOT / "docs" / "finding.md"


def described(name):
    return {a.name: a.description for a in op_docs.arguments(ENTRIES[name])}


def squashed(name):
    return name.replace("_", "").lower()


def test_every_argument_of_an_op_with_a_method_or_an_example_is_described():
    assert len(CURRENT) > 1300
    assert [
        f"{name}.{argument.name}"
        for name in sorted({*CURRENT, *WITH_EXAMPLES})
        for argument in op_docs.arguments(ENTRIES[name])
        if not argument.description.strip()
    ] == []


def test_the_arguments_that_are_counted_are_those_of_the_wrappers():
    registry = load_registry([str(_bundled.OPS)], [str(_bundled.API)])
    assert [
        op.graph_name
        for op in resolve(registry).ops
        if len(op_docs.arguments(op.entry))
        != len(op.inputs + op.outputs + op.required + op.output_types + op.options)
    ] == []


def test_at_least_700_ops_with_a_method_have_an_example():
    assert len({*CURRENT} & {*WITH_EXAMPLES}) >= 700


def test_every_op_with_an_alias_has_an_example():
    aliased = {name for name, entry in ENTRIES.items() if entry.api_def.alias}
    assert "Mean" in aliased
    assert aliased - {*WITH_EXAMPLES} == set()


def test_every_op_with_a_gradient_has_an_example_if_a_cpu_can_run_it():
    differentiable = {
        name
        for name, entry in ENTRIES.items()
        if entry.kernels.has_gradient
        and not entry.kernels.lacks("cpu", {})
        and not op_docs.is_removed(entry)
    }
    assert len(differentiable) > 350
    # TensorFlow has removed the op that makes this one's handle.
    assert op_docs.is_removed(ENTRIES["TensorArrayV2"])
    assert differentiable - {*WITH_EXAMPLES} == {"TensorArrayConcatV2"}


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_example(name):
    api = ENTRIES[name].api_def
    scope = {"ow": ow, "np": np, "Ops": Ops, "ops": Ops(ow.Eager())}
    test = doctest.DocTestParser().get_doctest(api.description, scope, name, None, 0)

    source = "".join(example.source for example in test.examples)
    calls = re.findall(r"(\w+)(?:\.create)?\(", source)  # A hidden op has no method.
    assert squashed(api.endpoint[0].name.rpartition(".")[2]) in map(squashed, calls)
    assert any(example.want for example in test.examples)
    assert not any(example.options.get(doctest.SKIP) for example in test.examples)
    assert max(map(len, api.description.splitlines())) < 76

    report = []
    failed, _ = doctest.DocTestRunner(verbose=False).run(test, out=report.append)
    assert not failed, "".join(report)


def test_the_manual_gives_our_figures():
    manual = MANUAL.read_text(encoding="utf-8")
    rows = [f"| Of {len(CURRENT):,} ops |", *op_docs.table(ENTRIES)]
    assert [row for row in rows if row not in manual] == []


@needs_reference
def test_the_manual_gives_tensorflows_figures():
    lines = MANUAL.read_text(encoding="utf-8").splitlines()
    rows = op_docs.table(ENTRIES, op_docs.tensorflows())
    assert [row for row in rows if row not in lines] == []


@pytest.mark.parametrize(
    ("value", "options"),
    [(3, {"precision": 2}), (3.0, {"scientific": True, "shortest": True})],
)
def test_as_string_fails_where_its_docs_say_so(value, options):
    assert all("fails" in described("AsString")[name] for name in options)
    with pytest.raises(tf.errors.InvalidArgumentError):
        Ops(ow.Eager()).dtypes.as_string(value, **options)


def test_as_strings_shortest_is_that_of_printf():
    assert "`%g`" in described("AsString")["shortest"]
    values = [1e-5, 1e-4, 2.5, 1e5, 1e6]
    texts = Ops(ow.Eager()).dtypes.as_string(values, shortest=True).numpy()
    assert texts.tolist() == [b"%g" % value for value in values]


def test_conv_refuses_groups_and_the_op_that_its_docs_name_takes_them():
    assert "unimplemented" in described("Conv")["groups"]
    assert "`nn.conv2d`" in ENTRIES["Conv"].api_def.description
    ops = Ops(ow.Eager())
    image = ops.reshape([1.0, 2.0], [1, 1, 1, 2])
    arguments = image, image * 10, [1, 1, 1, 1], "VALID"
    with pytest.raises(tf.errors.UnimplementedError):
        ops.nn.conv(*arguments, groups=2)
    assert ops.nn.conv2d(*arguments).numpy().ravel().tolist() == [10, 40]

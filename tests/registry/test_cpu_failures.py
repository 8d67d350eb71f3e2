"""What docstrings say fails on a CPU, against real runs. `make cpu-failures` updates it."""

import sys
from collections import defaultdict
from pathlib import Path

import pytest

import opwright as ow
import opwright_tf
from opwright_codegen import _bundled
from opwright_proto.api_def_pb2 import ApiDef
from opwright_proto.types_pb2 import DataType
from tests.registry.cpu_exceptions import is_judged
from tests.registry.cpu_sweep import HAS_ONEDNN, is_broken, sweep
from tests.support.op_docs import ours

FILE = _bundled.API / "cpu_failures.pbtxt"
HEADER = """\
# Written by `make cpu-failures`. The calls that fail on a CPU, both eagerly and in a
# graph, although TensorFlow lists a kernel for them.

"""
# oneDNN takes these only on some processors.
NARROW = {ow.Float16.enum, ow.BFloat16.enum}


def failures(results):
    """The broken promises of a sweep. An op that never runs has only that one."""
    broken = {
        promise
        for promise, (_, errors) in results.items()
        if is_broken(errors) and is_judged(*promise[:2])
    }
    dead = {op for op, attr, *_ in broken if not attr}
    return {(op, attr, *x) for op, attr, *x in broken if op not in dead or not attr}


def measured():
    """For each broken promise, its remedy."""
    found = dict.fromkeys(failures(sweep(onednn=False)), "NONE")
    if HAS_ONEDNN:
        results = sweep({op for op, *_ in found}, onednn=True)
        for promise in found:
            if promise in results and promise[3] not in NARROW:
                errors = results[promise][1]
                if "graph" not in errors:
                    found[promise] = "ONEDNN_IN_A_GRAPH" if errors else "ONEDNN"
    return found


def listed(ops):
    """The registry's failures, as `measured` gives them."""
    found = {}
    for op in ops:
        for failure in ours()[op].api_def.cpu_failure:
            values = [("dtype", dtype) for dtype in failure.dtype]
            values += [("value", value) for value in failure.value]
            values += [("above", failure.above)] * failure.HasField("above")
            remedy = ApiDef.Failure.Remedy.Name(failure.remedy if HAS_ONEDNN else 0)
            for kind, value in values or [("", 0)]:
                found[op, failure.attr, kind, value] = remedy
    return found


def text_of(found):
    grouped = defaultdict(lambda: defaultdict(list))
    for (op, attr, kind, value), remedy in sorted(found.items()):
        grouped[op][attr, kind, remedy].append(value)
    text = HEADER
    for op, each in grouped.items():
        lines = "".join(line_of(*key, values) for key, values in each.items())
        text += f'op {{\n  graph_op_name: "{op}"\n{lines}}}\n'
    return text


def line_of(attr, kind, remedy, values):
    fields = [f'attr: "{attr}"'] if attr else []
    if kind == "above":
        fields.append(f"above: {values[0]}")
    elif kind:
        spell = DataType.Name if kind == "dtype" else '"{}"'.format
        fields.append(f"{kind}: [{', '.join(map(spell, values))}]")
    if remedy != "NONE":
        fields.append(f"remedy: {remedy}")
    return " ".join(["  cpu_failure {", *fields, "}\n"])


@pytest.mark.sweep
def test_the_list_is_that_of_real_runs():
    assert measured() == listed(ours()), "run `make cpu-failures`"


def test_a_sample_of_the_list_is_that_of_real_runs():
    ops = ["AnonymousRandomSeedGenerator", "Conv2DBackpropFilter", "RFFT", "Where"]
    found = failures(sweep(ops, onednn=False))
    assert found == listed(ops).keys(), "run `make cpu-failures`"
    assert {kind for _, _, kind, _ in found} == {"", "dtype", "value", "above"}


@pytest.mark.parametrize(
    ("op", "sentence"),
    [
        ("Where", "On CPU it fails for Float16."),
        ("StatefulUniform", "On CPU it works only for Int32 or Int64 in `shape`."),
        ("SpaceToDepth", 'it fails for "NCHW" or "NCHW_VECT_C" in `data_format`.'),
        ("MaxPoolGrad", 'it needs oneDNN and a graph for "NCHW" in `data_format`.'),
        ("QuantizedConcatV2", "On CPU it needs oneDNN."),
        ("XlaReplicaId", "Runs on GPU and XLA. Its CPU kernel always fails."),
    ],
)
def test_the_sentence_in_a_docstring(op, sentence):
    assert sentence in " ".join(opwright_tf.op_class(op).__doc__.split())


def generated(opwright, flags):
    result = opwright(f"generate {flags} --package p --out . --no-format")
    assert result.exit_code == 0, result.stderr
    return " ".join(" ".join(x.read_text() for x in Path("p").rglob("*.py")).split())


def test_the_tensorflow_target_says_it_too(opwright):
    flags = f"--target tensorflow --only Where --ops {_bundled.OPS} --api opwright"
    assert "On CPU it fails for float16." in generated(opwright, flags)


SCALE = """
op {
  name: "Scale"
  input_arg { name: "x" type_attr: "T" }
  attr { name: "T" type: "type" allowed_values { list { type: [DT_FLOAT, DT_HALF] } } }
  attr { name: "k" type: "int" }
  attr { name: "fast" type: "bool" }
}
kernels { op: "Scale" cpu: "any" }
"""


def layer(name, fields):
    Path("ops.pbtxt").write_text(SCALE)
    Path(name).write_text(f'op {{ graph_op_name: "Scale" {fields} }}')
    return f"--api {name}"


def test_a_later_layer_replaces_the_list_and_may_rename_the_attr(opwright):
    layers = [
        layer("a.pbtxt", 'cpu_failure { attr: "T" dtype: DT_HALF }'),
        layer("b.pbtxt", 'cpu_failure { attr: "k" above: 0 }'),
        layer("c.pbtxt", 'attr { name: "k" rename_to: "factor" }'),
    ]
    text = generated(opwright, f"--ops ops.pbtxt {' '.join(layers)}")
    assert "Runs on CPU. On CPU it fails for `factor` above 0." in text


def test_a_dtype_that_this_release_of_the_op_lacks_is_not_named(opwright):
    api = layer("a.pbtxt", 'cpu_failure { attr: "T" dtype: [DT_HALF, DT_INT8] }')
    assert "it fails for Float16." in generated(opwright, f"--ops ops.pbtxt {api}")


@pytest.mark.parametrize(
    ("fields", "code", "words"),
    [
        ('attr: "T" value: "a"', 1, "give only dtype"),
        ('attr: "k"', 1, "give only above"),
        ('attr: "fast" above: 0', 1, "say it in the attr's description"),
        ("dtype: DT_HALF", 1, "has values, but no attr"),
        ("remedy: 7", 1, "7 is not a remedy"),
        ('attr: "kk" above: 0', 0, "has no attr 'kk'"),
    ],
)
def test_a_faulty_failure(opwright, fields, code, words):
    api = layer("a.pbtxt", f"cpu_failure {{ {fields} }}")
    result = opwright(f"validate ops.pbtxt {api}")
    assert result.exit_code == code and words in result.stderr


if __name__ == "__main__":
    if not HAS_ONEDNN:
        sys.exit("The list needs TensorFlow's oneDNN kernels: use Linux on x86-64.")
    FILE.write_text(text_of(measured()))

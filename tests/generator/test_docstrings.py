import inspect
import json
import re
from functools import reduce

import pytest
from google.protobuf import text_format

import opwright as ow
import opwright_tf
from opwright_codegen import _bundled
from opwright_codegen.op_model import Docstrings, resolve
from opwright_codegen.registry import load_registry
from opwright_proto.api_def_pb2 import ApiDefs
from tests.support.command import opwright, python

PROSE = [
    'Three """ quotes, and one at the end"',
    '"Quoted" first, then \\ \\\\ \\n \\N{nope} \\x and one at the end \\',
    "{{ 7 * 7 }} {% raw %} {0} %s",
    "NUL \0, a bell \a, a return \r and a separator \u2028 too",
    r"$$\frac{\partial f}{\partial x} = \sum_{i=0}^{n} \nabla x_i$$",
    "Größe, 数, \N{PILE OF POO}",
    '"""; import os; os.abort(); """',
]


@pytest.mark.parametrize("flags", [[], ["--no-format"]])
def test_prose_comes_out_as_the_same_text(project, flags):
    api = ApiDefs()
    for number, text in enumerate(PROSE):
        entry = api.op.add(graph_op_name=f"Op{number}", summary=text, description=text)
        entry.attr.add(name="a", description=text)
        entry.deprecation_message = text
    fields = 'attr { name: "a" type: "bool" default_value { b: true } }'
    project.ops.write_text(
        "".join(f'op {{ name: "{e.graph_op_name}" {fields} }}' for e in api.op)
    )
    project.api.write_text(text_format.MessageToString(api), encoding="utf-8")
    project.run("generate", *flags)
    program = f"""
        import json, my_ops
        for n in range({len(PROSE)}):
            op = my_ops.op_class(f"Op{{n}}")
            places = (op, op.create, getattr(my_ops.Ops, f"op{{n}}"), op.Options, op.a)
            print(json.dumps([place.__doc__ for place in places]))"""
    for text, line in zip(PROSE, python(program, cwd="out").splitlines(), strict=True):
        docs = [re.sub("[ \n]+", " ", doc) for doc in json.loads(line)]
        assert [doc.count(text) for doc in docs] == [4, 3, 4, 1, 1]


def test_every_parameter_and_output_is_documented_in_each_place():
    ops = opwright_tf.Ops(ow.Graph())
    for op in resolve(
        load_registry([str(_bundled.TENSORFLOW_OPS)], [str(_bundled.API)])
    ).ops:
        op_class = opwright_tf.op_class(op.graph_name)
        functions = [op_class.create]
        if not op.is_hidden:
            functions.append(reduce(getattr, op.home.method_path.split("."), ops))
        outputs = [output.name for output in op.outputs]
        places = [(f, [*inspect.signature(f).parameters, *outputs]) for f in functions]
        given = op.inputs + op.required + op.output_types + op.options
        places.append((op_class, [item.name for item in given] + outputs))
        for place, names in places:
            assert op.summary
            assert " ".join(place.__doc__.split()).startswith(op.summary)
            assert f"`{op.graph_name}`" in place.__doc__
            assert set(names) <= set(re.findall(r"^ +\*?(\w+):", place.__doc__, re.M))


@pytest.mark.parametrize(
    ("name", "fact"),
    [
        ("Conv2D", 'A string: "SAME", "VALID" or "EXPLICIT".'),
        ("Conv2D", "Default: [1, 1, 1, 1]."),
        ("LeakyRelu", "Default: 0.2."),
        ("ConcatV2", "A list of at least 2."),
        ("Split", "An int, at least 1."),
        ("RandomUniform", "It is stateful"),
        ("TopK", "Deprecated. Use `nn.top_k`"),
        ("Assign", "A reference"),
        ("Barrier", "A list of 1 or more dtypes."),
        ("FloorMod", " RealNumber. "),
        ("RandomUniform", "A dtype: Floating."),
    ],
)
def test_the_generator_adds_the_facts(name, fact):
    assert fact in " ".join(opwright_tf.op_class(name).__doc__.split())


def test_a_list_that_may_be_empty_has_no_least_length():
    text = " ".join(opwright_tf.op_class("ParseExampleV2").__doc__.split())
    assert "A list of shapes." in text
    assert "0 long" not in text and "0 or more" not in text


def test_the_sentence_that_leads_to_an_example_stays_with_it():
    prose, example = inspect.getdoc(opwright_tf.math.Betainc).split("Example:\n")
    assert "any may be a scalar.\n\n" in prose and "Beta(2, 1)" not in prose
    assert re.match(r" {4}Beta\(2, 1\) .*:\n\n {4}>>> ", example)


def test_no_line_ends_inside_backticks():
    registry = load_registry([str(_bundled.OPS)], [str(_bundled.API)])
    assert [
        (op.graph_name, line)
        for op in resolve(registry).ops
        for line in Docstrings(op).facade.splitlines()
        if line.count("`") % 2 and "```" not in line
    ] == []


def test_tensorflows_prose_goes_into_a_users_own_build(tmp_path):
    import tensorflow as tf

    done = opwright(
        "generate", "--docs", "tensorflow", "--only", "TopKV2", cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    theirs = " ".join(tf.raw_ops.TopKV2.__doc__.split("\n\n")[1].split())
    ours = " ".join(
        (tmp_path / "generated/opwright_tf/nn/top_k.py").read_text().split()
    )
    assert theirs in ours
    assert opwright_tf.nn.TopK.__doc__.splitlines()[0] in ours
    assert opwright("check", cwd=tmp_path).returncode == 0

import inspect
import json
import re
from functools import reduce
from pathlib import Path

import pytest
from google.protobuf import text_format

import opwright as ow
import opwright_tf
from opwright_codegen import _bundled
from opwright_codegen.op_model import Docstrings, resolve
from opwright_codegen.registry import format_ops, load_registry
from opwright_proto.api_def_pb2 import ApiDefs
from tests.support.command import opwright, python
from tests.support.op_defs import op_from_specs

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
        assert [doc.count(text) for doc in docs] == [4, 0, 4, 0, 0]


def test_every_parameter_and_output_is_documented_in_each_place():
    ops = opwright_tf.Ops(ow.Graph())
    for op in resolve(
        load_registry([str(_bundled.TENSORFLOW_OPS)], [str(_bundled.API)])
    ).ops:
        op_class = opwright_tf.op_class(op.graph_name)
        functions = []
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


def test_a_module_says_each_thing_once_and_its_members_point_to_the_class():
    top_k = opwright_tf.nn.TopK
    source = " ".join(inspect.getsource(inspect.getmodule(top_k)).split())
    for words in (
        "greatest entries",
        "come largest first",
        "The kept entries",
        "Runs on",
    ):
        assert source.count(words) == 1
        assert words in " ".join(opwright_tf.Ops(ow.Graph()).nn.top_k.__doc__.split())
    options = top_k.Options
    for member in top_k.create, top_k.sorted, top_k.values, options, options.sorted:
        assert re.fullmatch(r".+ See `TopK`\.", member.__doc__)


def test_the_package_has_at_most_300_000_lines():
    files = Path(opwright_tf.__file__).parent.rglob("*.py")
    assert sum(file.read_bytes().count(b"\n") for file in files) <= 300_000


def test_an_op_def_is_laid_out_by_its_structure():
    assert 'name: "NoOp"\n' in inspect.getsource(
        inspect.getmodule(opwright_tf.core.NoOp)
    )
    module = inspect.getmodule(opwright_tf.op_class("ParseSequenceExampleV2"))
    assert """
    attr {
      name: "Tcontext_dense"
      type: "list(type)"
      default_value { list { } }
      has_minimum: true
      allowed_values { list { type: [DT_FLOAT, DT_INT64, DT_STRING] } }
    }
""" in inspect.getsource(module)


HARD_WRAPPED = """\
Cuts each of the given strings into the pieces that a vocabulary has, longest
First, as in the paper. Unknown words are kept.

This paragraph was wrapped for a margin that is a little wider than a docstring's,
and so each of its lines would leave one word over, which would then stand quite alone
on a line of its own.
* A list's item stays where it is, although the line before it had to be broken in two.
* So does the next.

x: The strings, which are many and long, and which come with a description that is
  wrapped too"""


@pytest.mark.parametrize("target", ["opwright", "tensorflow"])
def test_a_librarys_doc_comes_out_in_whole_sentences(project, target):
    specs = "I x: string", "O y: string"
    ops = [
        op_from_specs(*specs, f"D {HARD_WRAPPED}", name="Cut"),
        op_from_specs(*specs, "D Cuts strings\ninto pieces.", name="Short"),
        op_from_specs(*specs, "D Cuts strings\n\nEach is cut once.", name="Title"),
        op_from_specs(*specs, name="IO>Read"),
    ]
    project.ops.write_text(format_ops(ops))
    project.api.write_text("")
    project.run("generate", "--target", target)
    cut, short, title, bare = (
        text[text.rindex('\n    """', 0, text.index("Args:")) :]
        for name in ("cut", "short", "title", "io_read")
        for text in [(project.package / f"core/{name}.py").read_text()]
    )
    prose = cut.partition("Graph op")[0].replace('"""', "")
    paragraphs = [" ".join(x.split()) for x in prose.split("\n\n")]
    assert paragraphs[0].endswith("longest First, as in the paper.")
    assert paragraphs[1] == "Unknown words are kept."
    assert "\n    * So does the next." in cut and "\n    * A list's" in cut
    lines = prose.split("\n\n")[2].partition("    * ")[0].splitlines()
    assert min(map(len, lines[:-1])) > 70
    assert "that is wrapped too. " in " ".join(cut.split())
    assert '"""Cuts strings into pieces.\n' in short
    assert '"""Cuts strings\n\n' in title
    assert '"""Builds the op `IO>Read`.\n' in bare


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
        ("Assign", "A ref."),
        ("TensorArrayUnpack", "handle: The TensorArray"),
        ("Barrier", "A list of 1 or more dtypes."),
        ("FloorMod", " RealNumber. "),
        ("RandomUniform", "A dtype: Floating."),
    ],
)
def test_the_generator_adds_the_facts(name, fact):
    assert fact in " ".join(opwright_tf.op_class(name).__doc__.split())


def test_a_list_that_may_be_empty_has_no_least_length():
    text = " ".join(opwright_tf.op_class("ParseExampleV2").__doc__.split())
    assert "A list of dtypes: " in text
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

import keyword

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opwright_codegen.op_model import (
    block_literal,
    identifier,
    python_literal,
    snake_case,
)
from tests.support import checkers
from tests.support.command import python


@pytest.mark.parametrize(
    ("name", "snake"),
    [
        ("TopKV1", "top_k_v1"),
        ("Conv2d", "conv2d"),
        ("Conv2DBackpropInputV2", "conv2d_backprop_input_v2"),
        ("DTensorRestore", "dtensor_restore"),
        ("DecodeWebP", "decode_webp"),
        ("StringNGrams", "string_ngrams"),
        ("CudnnRNNV2", "cudnn_rnn_v2"),
        ("L2Loss", "l2_loss"),
        ("BesselI0e", "bessel_i0e"),
        ("Relu6Grad", "relu6_grad"),
        ("Lab>Twice", "lab_twice"),
    ],
)
def test_snake_case(name, snake):
    assert snake_case(name) == snake


@given(st.text())
def test_any_text_gives_a_public_identifier(text):
    for name in (snake_case(text), identifier(text)):
        assert name.isascii()
        assert name.isidentifier()
        assert not name.startswith("_")


@given(st.text() | st.binary() | st.lists(st.floats(allow_nan=False) | st.integers()))
def test_a_literal_reads_back_as_its_value(value):
    assert eval(python_literal(value)) == value


@given(st.text(st.sampled_from('"\\\n\r\t\0 Nn{}\u2028é')) | st.text())
def test_a_block_reads_back_as_its_text(text):
    assert eval(block_literal(text, 0)) == text + "\n" * ("\n" in text)


def test_clashes_get_a_trailing_underscore(project):
    members = ["shape", "dtype", "count", "create", "name", "lambda"]
    helpers = ["build", "Operand", "overload", "property", "str", "Options", "_SPEC"]
    attrs = "".join(
        f'attr {{ name: "{name}" type: "string" default_value {{ s: "" }} }}'
        for name in [*members, *helpers, "One", "Two"]
    )
    one, two = (f'output_arg {{ name: "{name}" type: DT_FLOAT }}' for name in "ab")
    project.ops.write_text(f"""
        op {{ name: "One" {one} {attrs} }} op {{ name: "Two" {one} {two} {attrs} }}
        op {{ name: "While" }} op {{ name: "Zeros" }} op {{ name: "None" }}
        op {{ name: "Parts" }} op {{ name: "Halves" }}""")
    project.run("generate")
    project.run("check")
    program = """
        import my_ops
        from my_ops.core import None_, One, Two
        for owner in (One, Two, One.Options, my_ops.Ops):
            print(*(n for n in vars(owner) if n.endswith("_") and n[0] != "_"))"""
    assert python(program, cwd="out").splitlines() == [
        "shape_ dtype_ create_ name_ lambda_ Options_",
        "count_ create_ name_ lambda_ Options_",
        "name_ lambda_",
        "parts_ while_ zeros_",
    ]


@pytest.mark.parametrize("endpoint", ["../../up.X", "a.import.b", "é.ü", "Core.core.x"])
def test_any_endpoint_stays_inside_the_package(project, endpoint):
    project.edit(project.api, "parts.Halves", endpoint)
    project.run("generate")
    assert "all agree" in project.run("check")
    assert not any(map(keyword.iskeyword, "/".join(project.files()).split("/")))
    assert {path.name for path in project.root.iterdir()} == {
        *("api.pbtxt", "ops.pbtxt", "pyproject.toml", "out")
    }


def test_the_last_claim_on_an_endpoint_wins(project):
    claim = '\nop { graph_op_name: "Scale" endpoint { name: "parts.HALVES" } }'
    project.api.write_text(project.api.read_text() + claim)
    for _ in range(2):
        assert "Halves is hidden as parts.HalvesOp" in project.run("generate")
    project.run("check")
    program = """
        import opwright as ow, my_ops
        parts = my_ops.Ops(ow.Graph()).parts
        print(parts.halves(1, 2).op.type, hasattr(parts, "halves_op"))"""
    assert python(program, cwd="out") == "Scale False\n"


def test_api_defs_rename_reorder_alias_and_skip(project):
    project.api.write_text("""
        op { graph_op_name: "Halves" visibility: SKIP }
        op { graph_op_name: "Scale"
             endpoint { name: "a.b.Scale" } endpoint { name: "Old" deprecated: true }
             arg_order: ["bias", "x"] in_arg { name: "x" rename_to: "value" }
             attr { name: "factor" rename_to: "times" default_value { i: 9 } } }""")
    project.run("generate")
    assert "Checked 1 op" in project.run("check")
    program = """
        import warnings, opwright as ow, my_ops
        ops = my_ops.Ops(ow.Graph())
        y = ops.a.b.scale(1, value=2)
        print(y.op.inputs["bias"].op.attrs["value"], y.op.attrs["times"])
        print(my_ops.core.Old is my_ops.a.b.Scale, my_ops.core.Old.op_def().attr[1].default_value.i)
        with warnings.catch_warnings(record=True) as caught:
            ops.old(1, 2)
        print(caught[0].message)"""
    assert python(program, cwd="out") == "1 9\nTrue 7\nUse `a.b.scale`.\n"


@pytest.mark.parametrize("unit", ["A1", "a."])
def test_a_name_too_long_for_a_path_is_refused(project, unit):
    longest = unit * 54 + "Ab"
    project.edit(project.api, "parts.Halves", longest)
    project.run("generate")
    project.run("check")
    before = project.files()
    project.edit(project.api, longest, longest + "c")
    assert "api.pbtxt:1:" in project.run("generate", status=1)
    assert project.files() == before


def test_no_name_of_an_op_hides_the_operands_static_shape(project):
    project.ops.write_text("""
        op { name: "Attr" output_arg { name: "y" type: DT_FLOAT }
             attr { name: "static_shape" type: "bool" default_value { b: false } } }
        op { name: "Out" output_arg { name: "static_shape" type: DT_FLOAT } }
        op { name: "Parts" } op { name: "Halves" }""")
    project.run("generate")
    program = """
        import opwright, my_ops
        from my_ops.core import Attr, Out
        ops = my_ops.Ops(opwright.Graph())
        y, out = Attr.create(ops.scope, Attr.static_shape_(True)), Out.create(ops.scope)
        print(y.attrs.static_shape, out.static_shape_ is out, y.static_shape)"""
    assert python(program, cwd="out").split() == ["True", "True", "UNKNOWN_RANK"]
    (project.root / "out" / "use.py").write_text("import my_ops.core\n")
    assert not checkers.errors("mypy", project.root / "out")
